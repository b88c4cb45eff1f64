#include "conformance/compare/expected.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "conformance/compare/compare.h"
#include "formats/dumps/npy.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

class ArenaDump : public ::testing::TestWithParam<const char*> {
 protected:
  ArenaDump() {
    Session session(program_);
    for (int64_t frame = 0; frame < inputs_.frames(); ++frame) {
      inputs_.Feed(frame, session);
      session.Run();
    }
    arena_ = ToBytes(session.Read(map_.tensor).first(map_.bytes));
  }

  ComparisonReport CompareWith(const Bytes& arena) const {
    return Compare(program_, inputs_, {.arenas = {scratch_.Write("ram.bin", arena)}},
                   {.partial = true});
  }

  Path folder_ = testing::SourcePath("vectors/ethosu") / GetParam();
  std::unique_ptr<Model> model_ =
      LoadModel(folder_ / "model.tflite", {.source = folder_ / "source.tflite"});
  std::shared_ptr<const Program> program_ = model_->Compile({});
  const MemoryMap& map_ = program_->memory_map.value();
  Inputs inputs_ = Inputs::Open(testing::NumberedFiles(folder_, "input"), model_->inputs());
  testing::ScratchFolder scratch_;
  Bytes arena_;
};

TEST_P(ArenaDump, BytesThatNoLayerWroteAreIgnored) {
  Bytes dump(arena_.size() + 64, 0xA5);
  for (const MemoryMap::Extent& extent : map_.extents())
    std::copy_n(&arena_[extent.offset], extent.bytes, &dump[extent.offset]);
  EXPECT_EQ(CompareWith(dump).verdict(), Verdict::kMatch);
}

TEST_P(ArenaDump, AWrongByteIsLaidAtItsLastWriter) {
  const std::vector<MemoryMap::Extent> extents = map_.extents();
  ASSERT_FALSE(extents.empty());
  for (size_t i = 0; i < extents.size(); i += 1 + extents.size() / 20) {
    Bytes dump = arena_;
    dump[extents[i].offset + extents[i].bytes - 1] ^= 1;
    const ComparisonReport report = CompareWith(dump);
    EXPECT_EQ(report.verdict(), Verdict::kMismatch);
    for (const TensorComparison& row : report.arena)
      EXPECT_EQ(row.cumulative.errors, row.layer == &program_->layers[extents[i].layer] ? 1 : 0);
  }
}

TEST_P(ArenaDump, AnArrayOfBigEndianWordsHoldsTheSameBytes) {
  arena_.resize(RoundUp<size_t>(arena_.size(), 2));
  Bytes file = npy::WriteHeader(ElementType::kUint16, {std::ssize(arena_) / 2});
  file[AsText(file).find("<u2")] = '>';
  for (size_t i = 0; i < arena_.size(); ++i) file.push_back(arena_[i ^ 1]);
  EXPECT_EQ(CompareWith(file).verdict(), Verdict::kMatch);
}

TEST_P(ArenaDump, AShortDumpIsRefused) {
  arena_.pop_back();
  EXPECT_THAT(testing::ErrorOf([&] { CompareWith(arena_); }),
              ::testing::HasSubstr("ram.bin: expected an arena of at least"));
}

INSTANTIATE_TEST_SUITE_P(Networks, ArenaDump,
                         ::testing::Values("network_u55-128_size", "network_u65-512_size",
                                           "network_u85-256_size"));

}  // namespace
}  // namespace bittrue
