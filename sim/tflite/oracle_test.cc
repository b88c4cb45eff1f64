// Whole models against the values of TensorFlow's reference kernels, on every instruction set.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/testing/files.h"
#include "sim/load/load.h"
#include "sim/runner.h"

namespace bittrue {
namespace {

using testing::NumberedFiles;

struct Outcome {
  std::shared_ptr<const Program> program;
  RunResult result;
};

// Runs a case folder and compares all frames of its outputs with the expected files.
Outcome RunCase(const Path& folder, InstructionSet kernels, float tolerance) {
  const auto model = LoadModel(folder / "model.tflite");
  const Inputs inputs = Inputs::Open(NumberedFiles(folder, "input"), model->inputs());
  const auto program = model->Compile({.kernels = kernels, .first_frame = inputs.Read(0, 1)});
  const testing::ScratchFolder scratch;
  Outcome outcome{program, RunFrames(program, inputs, {.folder = scratch.path(), .layers = true})};

  const std::vector<Path> expected = NumberedFiles(folder, "expected");
  const std::vector<Path> actual = NumberedFiles(scratch.path(), "output");
  EXPECT_EQ(expected.size(), actual.size());
  for (size_t k = 0; k < std::min(expected.size(), actual.size()); ++k) {
    const Bytes want = ReadFile(expected[k]);
    const Bytes have = ReadFile(actual[k]);
    EXPECT_EQ(want.size(), have.size()) << "output " << k;
    if (tolerance == 0 || want.size() != have.size()) {
      const auto at = std::mismatch(want.begin(), want.end(), have.begin(), have.end()).first;
      EXPECT_TRUE(want == have) << "output " << k << " differs from byte " << at - want.begin();
      continue;
    }
    for (size_t i = 0; i < want.size() / sizeof(float); ++i) {
      EXPECT_NEAR(LoadAt<float>(want.data(), i), LoadAt<float>(have.data(), i), tolerance);
    }
  }
  return outcome;
}

template <class Check>
void ForEachCaseAndInstructionSet(const std::vector<Path>& folders, Check check) {
  for (const Path& folder : folders) {
    for (const InstructionSet kernels : AvailableInstructionSets()) {
      SCOPED_TRACE(folder.filename().string() + " on " + std::string(Name(kernels)));
      EXPECT_NO_THROW(check(folder, kernels));
    }
  }
}

TEST(Vectors, AllMatch) {
  const std::vector<Path> folders = testing::Subfolders(testing::SourcePath("vectors/tflite"));
  ASSERT_GT(folders.size(), 400);
  ForEachCaseAndInstructionSet(folders, [](const Path& folder, InstructionSet kernels) {
    const auto description = nlohmann::json::parse(testing::ReadText(folder / "case.json"));
    const Outcome outcome = RunCase(folder, kernels, description.value("tolerance", 0.0F));
    EXPECT_EQ(outcome.result.frames, description["frames"]);
  });
}

using Corpus = testing::DataTest;

// The sums of each frame's output are TFLite Micro's, whose gates saturate each of their terms.
TEST_F(Corpus, MicroLstmSaturatesItsRecurrence) {
  Session session(LoadModel(DataPath("tflite/corpus/dtln_lstm_i8/model.tflite"))
                      ->Compile({.arithmetic = "tflm"}));
  std::vector<int> sums;
  for (size_t frame = 0; frame < 4; ++frame) {
    for (size_t i = 0; i < session.Input(0).size(); ++i)
      session.Input(0)[i] = static_cast<uint8_t>(i * (37 + 22 * frame));
    session.Run();
    int& sum = sums.emplace_back();
    for (const uint8_t value : session.Output(0)) sum += static_cast<int8_t>(value);
  }
  EXPECT_THAT(sums, ::testing::ElementsAre(-26743, -30937, -30775, -30499));
}

TEST_F(Corpus, EveryLayerAndOutputMatches) {
  const std::vector<Path> folders = testing::Subfolders(DataPath("tflite/corpus"));
  ASSERT_GE(folders.size(), 36);
  ForEachCaseAndInstructionSet(folders, [](const Path& folder, InstructionSet kernels) {
    enum Column { kIndex, kOp, kTensor, kType, kShape, kHash };
    auto rows = testing::ReadTable(folder / "layers.tsv");
    std::erase_if(rows, [](const auto& row) { return row[kHash] == "-"; });
    const auto is_detection = [](const auto& row) { return row[kOp].ends_with("PostProcess"); };
    const Outcome outcome = RunCase(folder, kernels, is_detection(rows.back()) ? 1e-5F : 0);

    EXPECT_EQ(rows.size(), outcome.result.layer_hashes.size());
    for (const auto& row : rows) {
      const TensorId id = std::stoi(row[kTensor]);
      ASSERT_EQ(outcome.program->layers.at(std::stoi(row[kIndex])).op, row[kOp]);
      ASSERT_EQ(Describe(outcome.program->info(id)), row[kType] + " " + row[kShape]);
      if (is_detection(row)) continue;
      ASSERT_EQ(outcome.result.layer_hashes.at(id), row[kHash])
          << "layer " << row[kIndex] << " " << row[kOp];
    }
  });
}

}  // namespace
}  // namespace bittrue
