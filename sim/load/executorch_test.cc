// Whole ExecuTorch programs against their oracles, and programs written from them.
#include <gmock/gmock.h>

#include "base/lists.h"
#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "base/text.h"
#include "formats/executorch/writer.h"
#include "sim/load/load.h"
#include "sim/session.h"

namespace bittrue::executorch {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

Path ProgramIn(const Path& folder) {
  return folder / (exists(folder / "model.pte") ? "model.pte" : "model.bpte");
}

std::vector<Bytes> FilesIn(const Path& folder, const char* stem) {
  return Mapped(testing::NumberedFiles(folder, stem),
                [](const Path& path) { return ReadFile(path); });
}

std::vector<Bytes> OutputsOf(const Model& model, const Path& folder,
                             const CompileOptions& options) {
  return Simulate(model.Compile(options),
                  Inputs::Open(testing::NumberedFiles(folder, "input"), model.inputs()));
}

void ExpectProgram(const Path& folder, const std::string& arithmetic = "") {
  const std::unique_ptr<Model> model = LoadModel(ProgramIn(folder));
  const std::vector<Bytes> expected = FilesIn(folder, "expected");
  for (const InstructionSet kernels : AvailableInstructionSets())
    EXPECT_TRUE(OutputsOf(*model, folder, {arithmetic, kernels}) == expected)
        << folder << Name(kernels);
  const std::unique_ptr<Model> copy = ParseModel(WriteProgram(*model->stored_graph()), "copy.pte");
  EXPECT_TRUE(OutputsOf(*copy, folder, {arithmetic}) == expected) << folder << ", written anew";
}

TEST(ExecuTorchVectors, AllMatchAlsoWhenWrittenAnew) {
  const std::vector<Path> folders = testing::Subfolders(testing::SourcePath("vectors/executorch"));
  ASSERT_GE(folders.size(), 14);
  for (const Path& folder : folders) ExpectProgram(folder);
}

using ExecuTorchData = testing::DataTest;

TEST_F(ExecuTorchData, AllMatchButTheMiscompiled) {
  const std::vector<Path> folders = testing::Subfolders(DataPath("executorch"));
  ASSERT_GE(folders.size(), 23);
  for (const Path& folder : folders) {
    const std::string description = testing::ReadText(folder / "case.json");
    if (Contains(description, "MISCOMPILED")) {
      EXPECT_EQ(LoadModel(ProgramIn(folder))->Compile({})->hazards.at(0).kind, "lost_output");
    } else {
      ExpectProgram(folder, Contains(description, "Python stand-ins") ? "executorch-python" : "");
    }
  }
}

TEST_F(ExecuTorchData, OldBackendsTransposeImages) {
  const Path folder = DataPath("problems/executorch/other_releases");
  for (const char* name : {"v0_6.pte", "v0_7_nchw.pte"}) {
    const std::unique_ptr<Model> model = LoadModel(folder / name);
    const Inputs inputs = Inputs::Open({folder / "input_nchw.bin"}, model->inputs());
    const std::vector<Bytes> expected = {ReadFile(folder / "output_nchw.bin")};
    EXPECT_EQ(Simulate(model->Compile({}), inputs), expected);
    EXPECT_EQ(Simulate(ParseModel(WriteProgram(*model->stored_graph()), name)->Compile({}), inputs),
              expected);
  }
}

TEST_F(ExecuTorchData, VelaMayTransferOneByte) {
  EXPECT_THAT(
      LoadModel(DataPath("problems/executorch/arm_example_b/model.pte"))->Compile({})->hazards,
      ::testing::IsEmpty());
}

// A method whose input is value 0, and whose output is value 1.
struct MethodText {
  std::vector<std::string> values;
  std::string operators, instructions;

  static std::string Tensor(int type, const std::string& sizes, int offset) {
    return fmt::format(
        "{{content_type: Tensor, content: {{type: {}, sizes: [{}], planned: {{buffer: 1, offset: "
        "{}}}}}}}",
        type, sizes, offset);
  }
  static std::string Number(const char* kind, const std::string& value) {
    return fmt::format("{{content_type: {}, content: {{value: {}}}}}", kind, value);
  }
  MethodText& Call(const std::string& name, const std::string& arguments) {
    instructions += fmt::format("{{action_type: Kernel, action: {{index: {}, arguments: [{}]}}}},",
                                std::ranges::count(operators, '{'), arguments);
    operators += fmt::format(R"({{name: "{}", overload: "out"}},)", name);
    return *this;
  }
  std::shared_ptr<const Program> Compile(const CompileOptions& options = {}) const {
    const std::string text = fmt::format(
        R"({{methods: [{{name: "forward", values: [{}], inputs: [0], outputs: [1], buffer_sizes: [0, 256],
             chains: [{{instructions: [{}]}}], operators: [{}]}}]}})",
        Join(values, ","), instructions, operators);
    return ParseModel(testing::FlatBufferFromText("formats/executorch/program.fbs", text), "m.pte")
        ->Compile(options);
  }
  std::string Error(const CompileOptions& options = {}) const {
    return testing::ErrorOf([&] { Compile(options); });
  }
};

MethodText Floats(const std::vector<int>& offsets) {
  return {Mapped(offsets, [](int offset) { return MethodText::Tensor(6, "4", offset); })};
}

TEST(ExecuTorchFile, ABrokenMemoryPlanIsNamed) {
  const auto sum = [](int offset) {
    return Floats({0, 64, offset}).Call("aten::relu", "0, 2, 2").Call("aten::mul", "0, 2, 1, 1");
  };
  EXPECT_EQ(sum(16).Error(), "no error");
  EXPECT_THAT(sum(12).Error(),
              HasSubstr("instruction 1: it reads value 0 after another has taken"));
  EXPECT_THAT(sum(244).Error(), HasSubstr("value 2 lies outside planned buffer 1"));
  EXPECT_THAT(Floats({0, 64, 32}).Call("aten::relu", "2, 1, 1").Error(),
              HasSubstr("nothing has written"));
}

TEST(ExecuTorchFile, WhatIsNotModelledIsRefusedByName) {
  const auto refusal = [](const std::string& why) {
    return AllOf(StartsWith("unsupported"), HasSubstr(why));
  };
  EXPECT_THAT(Floats({0, 64}).Call("aten::erf", "0, 1, 1").Error(), refusal("aten::erf"));
  EXPECT_THAT(Floats({0, 64}).Call("aten::relu", "0, 0, 1, 1").Error(),
              refusal("with 2 arguments"));
  MethodText jumping = Floats({0, 64});
  jumping.instructions = "{action_type: Jump, action: {}}";
  EXPECT_THAT(jumping.Error(), refusal("branches and loops"));
  EXPECT_THAT(Floats({0, 64}).Call("aten::relu", "0, 1, 1").Error({"xnnpack"}),
              HasSubstr("(cmsis-nn, "));
}

TEST(ExecuTorchKernels, NoMarginIsNegative) {
  const auto padded = [](const char* before, const char* after) {
    MethodText method{{MethodText::Tensor(1, "4", 0), MethodText::Tensor(1, "5", 64)}};
    for (const char* number : {"0", before, after})
      method.values.push_back(MethodText::Number("Integer", number));
    for (const int last : {3, 4}) {
      method.values.push_back(
          fmt::format("{{content_type: Integers, content: {{values: [2, 2, 2, {}]}}}}", last));
    }
    return method.Call("cortex_m::pad", "0, 5, 6, 2, 1, 1").Error();
  };
  EXPECT_EQ(padded("1", "0"), "no error");
  EXPECT_THAT(padded("-1", "2"), HasSubstr("found -1"));
  EXPECT_THAT(padded("2", "-1"), HasSubstr("found -1"));
}

// 1 / 3 is a little more in float32, so the exact product with 7.5 lies above the tie.
TEST(ExecuTorchKernels, HeliumRoundsWholeVectorsOnce) {
  MethodText method{{MethodText::Tensor(6, "17", 0), MethodText::Tensor(1, "17", 128),
                     MethodText::Number("Real", "3")}};
  for (const char* number : {"0", "-100", "100", "1"})
    method.values.push_back(MethodText::Number("Integer", number));
  method.Call("cortex_m::quantize_per_tensor", "0, 2, 3, 4, 5, 6, 1, 1");
  for (const auto& [arithmetic, in_vector] :
       {std::pair{"cmsis-nn", 2}, std::pair{"cmsis-nn-helium", 3}}) {
    Session session(method.Compile({arithmetic}));
    std::vector<float> input(17, 7.5F);
    input[1] = 400;
    std::ranges::copy(AsBytes(input), session.Input(0).begin());
    session.Run();
    EXPECT_EQ(session.Output(0)[0], in_vector);
    EXPECT_EQ(session.Output(0)[1], 100);
    EXPECT_EQ(session.Output(0)[16], 2);
  }
}

}  // namespace
}  // namespace bittrue::executorch
