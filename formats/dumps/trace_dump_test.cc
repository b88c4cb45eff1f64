#include "formats/dumps/trace_dump.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"

namespace bittrue {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(TraceName, TakesAnyPrefixAndLetterCase) {
  const TraceName name = ParseTraceName("a/EVE1_Dump_12_512X1.Y").value_or(TraceName());
  EXPECT_EQ(std::tuple(name.kind, name.id, name.plane),
            std::tuple(TraceName::Kind::kImporter, 12, "512x1"));
  for (const char* other : {"trace_dump_3.bin", "dump_4x4.bin", "dump_1_4x4.txt", "x.bin"}) {
    EXPECT_FALSE(ParseTraceName(other)) << other;
  }
}

TEST(TraceInfo, NeedsEachValueOnce) {
  const auto read = [](std::string_view text) { return ReadTraceInfo(AsBytes(text)); };
  EXPECT_EQ(WriteTraceInfo(read("\xEF\xBB\xBFMAXVALUE = 9\r\n\r\ndataQ:274\r\nminValue: -5")),
            "dataQ: 274\nminValue: -5\nmaxValue: 9\n");
  EXPECT_THAT(testing::ErrorOf([&] { read("dataQ: 1\nminValue: 2"); }),
              HasSubstr("maxValue is missing"));
  EXPECT_THAT(testing::ErrorOf([&] { read("dataQ: 1\ndataQ: 2"); }), HasSubstr("twice"));
  EXPECT_THAT(testing::ErrorOf([&] { read("dataQ: 1,024"); }), HasSubstr("line 1: expected"));
}

TEST(PackedFrames, AreSplitByTensor) {
  const testing::ScratchFolder scratch;
  const Path path = scratch.Write("frames.y", Bytes{1, 2, 3, 4, 5, 6, 7});
  const std::vector<TensorInfo> tensors = {{.shape = {1}}, {.shape = {2}}};
  EXPECT_THAT(OpenPackedFrames(path, tensors, 2)[1].Read(0, 2), ElementsAre(2, 3, 5, 6));
  EXPECT_THAT(testing::ErrorOf([&] { OpenPackedFrames(path, tensors); }),
              HasSubstr("whole frames of 3 bytes"));
}

}  // namespace
}  // namespace bittrue
