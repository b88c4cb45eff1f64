#include "formats/dumps/hex_records.h"

#include <gmock/gmock.h>

#include <numeric>

#include "base/files.h"
#include "base/testing/errors.h"
#include "base/text.h"

namespace bittrue {
namespace {

using ::testing::HasSubstr;
using RecordLines = std::vector<std::string>;

// What GNU objcopy makes of the bytes 1 to 20, at the addresses 0, 0x1FFF8 and 0x2000FFF8.
const RecordLines kIntel16 = {":100000000102030405060708090A0B0C0D0E0F1068", ":0400100011121314A2",
                              ":00000001FF"};
const RecordLines kIntel20 = {":020000021000EC",     ":08FFF8000102030405060708DD",
                              ":020000022000DC",     ":0C000000090A0B0C0D0E0F101112131446",
                              ":040000031000FFF8F2", ":00000001FF"};
const RecordLines kIntel32 = {":020000042000DA",     ":08FFF8000102030405060708DD",
                              ":020000042001D9",     ":0C000000090A0B0C0D0E0F101112131446",
                              ":040000052000FFF8E0", ":00000001FF"};
const RecordLines kS19 = {"S00900002F746D702F6FD8", "S11300000102030405060708090A0B0C0D0E0F1064",
                          "S1070010111213149E", "S9030000FC"};
const RecordLines kS28 = {"S21401FFF80102030405060708090A0B0C0D0E0F106B", "S20802000811121314A3",
                          "S80401FFF803"};
const RecordLines kS37 = {"S3152000FFF80102030405060708090A0B0C0D0E0F104B",
                          "S309200100081112131483", "S7052000FFF8E3"};

Bytes OneToTwenty() {
  Bytes bytes(20);
  std::iota(bytes.begin(), bytes.end(), 1);
  return bytes;
}

std::string RecordError(const RecordLines& lines) {
  return testing::ErrorOf([&] { ReadHexRecords(Join(lines, "\n")); });
}

TEST(HexRecords, ReadsEveryAddressWidthHoweverItWasSaved) {
  for (const RecordLines& lines : {kIntel16, kIntel20, kIntel32, kS19, kS28, kS37}) {
    for (const std::string& text :
         {Join(lines, "\n"), "\xEF\xBB\xBF" + Join(lines, " \r\n\r\n") + "\r\n\x1A",
          "; saved by a debugger\r" + Lowercase(Join(lines, "\r"))}) {
      EXPECT_TRUE(HasHexRecords(AsBytes(text))) << text;
      EXPECT_EQ(ReadHexRecords(text), OneToTwenty()) << text;
    }
  }
}

TEST(HexRecords, TakesAnyOrderAndACountForTheEnd) {
  EXPECT_EQ(ReadHexRecords(Join({kIntel16[1], kIntel16[0], kIntel16[2]}, "\n")), OneToTwenty());
  EXPECT_EQ(ReadHexRecords(Join({kS19[2], kS19[1], "S5030002FA"}, "\n")), OneToTwenty());
}

TEST(HexRecords, NamesTheLineAtFault) {
  EXPECT_THAT(RecordError({kIntel16[0], ":0400100011121315A2", kIntel16[2]}),
              HasSubstr("line 2: expected the checksum A1, found A2"));
  EXPECT_THAT(RecordError({kIntel16[0], ":04001000111213A2"}),
              HasSubstr("line 2: expected a record of 9 bytes, as its count says, found 8"));
  EXPECT_THAT(RecordError({kIntel16[0], kIntel16[1]}), HasSubstr("line 2: expected an end record"));
  EXPECT_THAT(RecordError({kIntel16[0], kIntel16[1], kIntel16[1], kIntel16[2]}),
              HasSubstr("line 3: address 0x10 is also given on line 2"));
  EXPECT_THAT(RecordError({kIntel16[0], ":01001300FFED", kIntel16[2]}),
              HasSubstr("line 2: no record holds 0x10 to 0x12"));
  EXPECT_THAT(RecordError({kIntel16[0], kIntel16[2], kIntel16[1]}),
              HasSubstr("line 3: expected nothing after the end record"));
  EXPECT_THAT(RecordError({kS19[1], "S5030002FA", kS19[3]}),
              HasSubstr("line 2: it counts 2 records of data, but 1 precede it"));
  EXPECT_THAT(RecordError({kIntel16[0], kS19[2]}), HasSubstr("line 2: Intel HEX and S-records"));
  EXPECT_THAT(RecordError({kIntel16[2]}), HasSubstr("found none"));
}

TEST(HexRecords, NoChangedOrLostCharacterGivesOtherBytes) {
  for (const RecordLines& lines : {kIntel32, kS19}) {
    const std::string text = Join(lines, "\n");
    for (size_t at = 0; at < text.size(); ++at) {
      for (const char* with : {"", "0", "1", "F", "x"}) {
        const std::string damaged = std::string(text).replace(at, 1, with);
        // The type of an S-record lies outside its checksum. As a title, its data is left out.
        if (at > 0 && text[at - 1] == 'S') continue;
        EXPECT_TRUE(HasHexRecords(AsBytes(damaged))) << damaged;
        testing::ErrorOf([&] { EXPECT_EQ(ReadHexRecords(damaged), OneToTwenty()) << damaged; });
      }
    }
  }
}

TEST(HexRecords, OtherTextIsNotTakenForThem) {
  for (const char* text : {"", ":1234567890\n", "S1 ready\n", "2f65144655b98eccc85f\n"})
    EXPECT_FALSE(HasHexRecords(AsBytes(std::string_view(text)))) << text;
}

}  // namespace
}  // namespace bittrue
