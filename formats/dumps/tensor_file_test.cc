#include "formats/dumps/tensor_file.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "formats/dumps/npy.h"

namespace bittrue {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class TensorFile : public ::testing::Test {
 protected:
  Path Npy(const std::string& type, const std::string& order, const std::string& shape,
           const Bytes& data) {
    const std::string text =
        fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': ({}), }}\n", type, order, shape);
    Bytes file =
        ToBytes(AsBytes(fmt::format("\x93NUMPY\1{}{:c}{}{}", '\0', text.size(), '\0', text)));
    file.insert(file.end(), data.begin(), data.end());
    return folder.Write("t.npy", file);
  }
  Path Int8(const std::string& shape, size_t bytes) {
    return Npy("'|i1'", "False", shape, Bytes(bytes));
  }
  std::string ErrorOpening(const Path& path) {
    return testing::ErrorOf([&] { Frames::Open(path, tensor); });
  }

  testing::ScratchFolder folder;
  TensorInfo tensor{"", ElementType::kInt8, {1, 2, 3}};
};

TEST_F(TensorFile, RawHoldsWholeFrames) {
  const Frames frames =
      Frames::Open(folder.Write("t.bin", Bytes{0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6}), tensor);
  EXPECT_EQ(frames.count(), 2);
  EXPECT_THAT(frames.Read(1), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(
      ErrorOpening(folder.Write("t.bin", Bytes(7))),
      HasSubstr("t.bin: expected 6 bytes (int8 1x2x3), or whole frames of that size, found 7"));
  EXPECT_THAT(ErrorOpening(folder.Write("t.bin", {})), HasSubstr("found 0 bytes"));
}

TEST_F(TensorFile, NpyMayBeFlatSqueezedOrStacked) {
  for (const char* shape : {"1, 2, 3", "6,", "2, 3", "2L, 3L, 1L"})
    EXPECT_EQ(Frames::Open(Int8(shape, 6), tensor).count(), 1);
  for (const char* shape : {"4, 1, 2, 3", "4, 2, 3", "4, 6", "24,"})
    EXPECT_EQ(Frames::Open(Int8(shape, 24), tensor).count(), 4);
}

TEST_F(TensorFile, NpyMustHaveTheTypeAndTheAxes) {
  EXPECT_THAT(ErrorOpening(Int8("1, 3, 2", 6)),
              HasSubstr("expected int8 1x2x3, or whole frames of it, found int8 1x3x2"));
  EXPECT_THAT(ErrorOpening(Int8("1, 2, 3", 5)),
              HasSubstr("expected 6 bytes of data for its own header"));
  EXPECT_THAT(ErrorOpening(Npy("'|u1'", "False", "6,", Bytes(6))), HasSubstr("found uint8 6"));
  EXPECT_THAT(ErrorOpening(Npy("'<f8'", "False", "6,", Bytes(48))), HasSubstr("found float64 6"));
  EXPECT_THAT(ErrorOpening(Npy("[('a', '|i1')]", "False", "6,", Bytes(6))),
              HasSubstr("expected a plain array"));
  EXPECT_THAT(ErrorOpening(folder.Write("t.npy", Bytes(6))), HasSubstr("expected a .npy file"));
}

TEST_F(TensorFile, NpyInFortranOrderOrBigEndian) {
  EXPECT_THAT(Frames::Open(Npy("'|i1'", "True", "2, 3", {1, 4, 2, 5, 3, 6}), tensor).Read(0),
              ElementsAre(1, 2, 3, 4, 5, 6));
  tensor = {"", ElementType::kInt16, {2}};
  EXPECT_THAT(Frames::Open(Npy("'>i2'", "False", "2,", {1, 2, 3, 4}), tensor).Read(0),
              ElementsAre(2, 1, 4, 3));
}

TEST_F(TensorFile, NpyHeadersOfOtherWriters) {
  tensor = {"", ElementType::kInt16, {2}};
  for (const char* type : {"\"<h\"", "'int16'", "\n\t'=i2'"}) {
    EXPECT_THAT(Frames::Open(Npy(type, "False", " 1 ,\n2 ", {1, 2, 3, 4}), tensor).Read(0),
                ElementsAre(1, 2, 3, 4));
  }
  EXPECT_THAT(ErrorOpening(Npy("'<i2'", "1", "2,", Bytes(4))), HasSubstr("expected True or False"));
  Bytes file = ReadFile(Npy("'<i2'", "False", "2,", Bytes(4)));
  file[7] = 1;
  EXPECT_THAT(ErrorOpening(folder.Write("t.npy", file)), HasSubstr("3.0, found 1.1"));
}

TEST(Npy, WritesAnAlignedHeader) {
  const Bytes header = npy::WriteHeader(ElementType::kFloat32, {7});
  EXPECT_EQ(header.size() % 64, 0);
  EXPECT_THAT(std::string(AsText(header)),
              HasSubstr("{'descr': '<f4', 'fortran_order': False, 'shape': (7,)}"));
  EXPECT_EQ(npy::ReadHeader(header).data_offset, header.size());
}

}  // namespace
}  // namespace bittrue
