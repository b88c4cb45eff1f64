// What a TOSA file may get wrong, and what the specification leaves unpredictable.
#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "base/text.h"
#include "sim/load/load.h"
#include "sim/model_editor.h"
#include "sim/session.h"

namespace bittrue::tosa {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// Its input is x, and its output y.
struct Sketch {
  std::vector<std::string> tensors, operators;
  std::string version = "first: 1, second: 0, third: 0";

  Sketch& Tensor(const std::string& name, const std::string& type, const std::string& shape,
                 const std::string& more = "") {
    tensors.push_back(
        fmt::format(R"({{name: "{}", type: {}, shape: [{}], {}}})", name, type, shape, more));
    return *this;
  }
  // Of one value, unless it has a shape.
  Sketch& Constant(const std::string& name, const std::string& type, const std::string& bytes,
                   const std::string& shape = "1") {
    return Tensor(name, type, shape, "data: [" + bytes + "]").Add("CONST", "", name);
  }
  Sketch& Add(const std::string& code, const std::string& inputs, const std::string& output,
              const std::string& settings = "", const std::string& more = "") {
    std::string names;
    for (const std::string_view name : SplitAt(inputs, " ")) names += fmt::format("\"{}\",", name);
    operators.push_back(fmt::format(
        R"({{code: {}, inputs: [{}], outputs: ["{}"], {}{}}})", code, names, output,
        settings.empty() ? "" : fmt::format("settings_type: {}, settings: {{{}}},", code, settings),
        more));
    return *this;
  }

  Bytes File() const {
    return testing::FlatBufferFromText(
        "formats/tosa/schema.fbs",
        fmt::format(R"({{version: {{{}}}, regions: [{{blocks: [{{tensors: [{}], operators: [{}],
                        inputs: ["x"], outputs: ["y"]}}]}}]}})",
                    version, Join(tensors, ","), Join(operators, ",")));
  }
  std::shared_ptr<const Program> Compile(const CompileOptions& options = {},
                                         const api::ModelOptions& how = {}) const {
    return ParseModel(File(), "m.tosa", how)->Compile(options);
  }
  std::string LoadError(const CompileOptions& options = {},
                        const api::ModelOptions& how = {}) const {
    return testing::ErrorOf([&] { Compile(options, how); });
  }
  // With this in each element of x.
  std::string RunError(int64_t value, bool unfolded = false) const {
    Session session(Compile({.unfolded = unfolded}));
    const TensorInfo& info = session.program().info(session.program().inputs[0]);
    for (int64_t i = 0; i < info.elements(); ++i)
      StoreInteger(info.type, session.Input(0).data(), i, value);
    return testing::ErrorOf([&] { session.Run(); });
  }
};

Sketch Ends(const std::string& from, const std::string& to, const std::string& shape = "1") {
  return Sketch().Tensor("x", from, shape).Tensor("y", to, shape);
}

Sketch Absolute() { return Ends("INT32", "INT32").Add("ABS", "x", "y"); }

// From int32 to int8, by 2^30 / 2^shift.
Sketch Rescaled(Sketch sketch, const std::string& input, int shift, int rounding = 1) {
  return sketch.Constant("m", "INT32", "0, 0, 0, 64")
      .Constant("s", "INT8", std::to_string(shift))
      .Constant("z32", "INT32", "0, 0, 0, 0")
      .Constant("z8", "INT8", "0")
      .Add("RESCALE", input + " m s z32 z8", "y",
           fmt::format("scale32: true, rounding: {}", rounding));
}

// x * 100 + bias
Sketch OneProduct(Sketch sketch, const std::string& output, const std::string& bias) {
  return sketch.Constant("w", "INT8", "100", "1, 1, 1, 1")
      .Constant("b", "INT32", bias)
      .Constant("z", "INT8", "0")
      .Add("CONV2D", "x w b z z", output,
           "pad: [0, 0, 0, 0], stride: [1, 1], dilation: [1, 1], sums: INT32");
}

auto IsUnpredictable(const std::string& why) {
  return AllOf(StartsWith("unsupported: m.tosa"), HasSubstr("unpredictable"), HasSubstr(why));
}

TEST(TosaFile, OtherVersionsAreRefusedByName) {
  Sketch sketch = Absolute();
  EXPECT_EQ(sketch.LoadError(), "no error");
  sketch.version = "first: 0, second: 80, third: 1";
  EXPECT_THAT(sketch.LoadError(), StartsWith("unsupported: m.tosa: this is TOSA 0.80.1"));
  sketch.version = "first: 1, second: 1, third: 0";
  EXPECT_THAT(sketch.LoadError(), StartsWith("unsupported: m.tosa: this is TOSA 1.1.0"));
}

TEST(TosaFile, DamageIsNamed) {
  const Bytes file = Absolute().File();
  EXPECT_THAT(testing::ErrorOf([&] { ParseModel(ByteSpan(file).first(60), "m.tosa"); }),
              StartsWith("bad input: m.tosa: expected a TOSA model, found a damaged"));
  EXPECT_EQ(Ends("INT32", "INT32").Add("ABS", "q", "y").LoadError(),
            "bad input: m.tosa: operator 0 (ABS): there is no tensor 'q'");
  EXPECT_THAT(Absolute().Add("ABS", "x", "y").LoadError(), HasSubstr("'y' gets its value twice"));
  EXPECT_THAT(Absolute().Tensor("x", "INT8", "1").LoadError(), HasSubstr("'x' is used twice"));
  EXPECT_THAT(Absolute().Constant("c", "INT32", "1, 2, 3").LoadError(),
              HasSubstr("tensor 2: expected 4 bytes for 'c'"));
  EXPECT_THAT(Absolute().Tensor("c", "INT8", "1", "offset: 8, size: 99999").LoadError(),
              HasSubstr("lie outside the file"));
  EXPECT_THAT(Ends("INT32", "INT32").Add("ABS", "y", "y").LoadError(), HasSubstr("a cycle"));
  EXPECT_THAT(Ends("INT8", "INT8").Add("CLAMP", "x", "y").LoadError(),
              HasSubstr("its attributes are missing"));
  EXPECT_THAT(
      Sketch().Tensor("x", "INT32", "2").Tensor("y", "INT32", "3").Add("ABS", "x", "y").LoadError(),
      HasSubstr("expected an output of 2, found 3"));
}

TEST(TosaFile, OnlyInt8HasAZeroPoint) {
  const auto product = [](const std::string& zero_point) {
    return Ends("INT16", "INT48", "1, 1, 1")
        .Constant("z", "INT16", zero_point)
        .Add("MATMUL", "x x z z", "y");
  };
  EXPECT_EQ(product("0, 0").LoadError(), "no error");
  EXPECT_THAT(product("1, 0").LoadError(), HasSubstr("expected the zero point 0 in input 2"));
}

TEST(TosaFile, OperatorsMayComeInAnyOrder) {
  const auto program = Ends("INT32", "INT32")
                           .Tensor("t", "INT32", "1")
                           .Add("CLZ", "t", "y")
                           .Add("ABS", "x", "t")
                           .Compile();
  EXPECT_EQ(Describe(program->layers.at(0)), "layer 1 (ABS)");
  EXPECT_EQ(Describe(program->layers.at(1)), "layer 0 (CLZ)");
}

TEST(TosaFile, WhatIsNotModelledIsRefusedByName) {
  const auto refusal = [](const std::string& why) {
    return AllOf(StartsWith("unsupported"), HasSubstr(why));
  };
  EXPECT_THAT(Ends("INT8", "INT8").Add("CUSTOM", "x", "y").LoadError(), refusal("tosa::CUSTOM"));
  EXPECT_THAT(Ends("INT8", "INT8").Add("WHILE_LOOP", "x", "y").LoadError(),
              refusal("control flow"));
  EXPECT_THAT(Ends("INT8", "INT8").Add("TANH", "x", "y").LoadError(), refusal("integer profile"));
  EXPECT_THAT(Ends("INT8", "FP16").Add("CAST", "x", "y").LoadError(), refusal("type fp16"));
  EXPECT_THAT(Ends("INT8", "INT8").Add("ADD", "x x", "y").LoadError(), refusal("(int8, int8)"));
  EXPECT_THAT(Rescaled(Ends("INT32", "INT8"), "x", 30, 2).LoadError(), refusal("INEXACT_ROUND"));
  EXPECT_THAT(Absolute().LoadError({"tflm"}), HasSubstr("(tosa), found 'tflm'"));
  EXPECT_THAT(testing::ErrorOf([] { ParseModel(Absolute().File(), "m.tosa")->MakeEditor({}); }),
              refusal("cannot be probed"));
}

TEST(TosaRequirements, AValueJustPastOneIsRefused) {
  EXPECT_EQ(Absolute().RunError(INT32_MIN + 1), "no error");
  EXPECT_THAT(Absolute().RunError(INT32_MIN), IsUnpredictable("does not fit int32"));
  const Sketch sum = Ends("INT32", "INT32").Add("ADD", "x x", "y");
  EXPECT_EQ(sum.RunError(-(1 << 30)), "no error");
  EXPECT_THAT(sum.RunError(1 << 30), IsUnpredictable("would be 2147483648"));
  EXPECT_THAT(Ends("INT32", "INT32").Add("INTDIV", "x x", "y").RunError(0),
              IsUnpredictable("by zero"));
  const Sketch shift = Ends("INT8", "INT8").Add("LOGICAL_LEFT_SHIFT", "x x", "y");
  EXPECT_EQ(shift.RunError(7), "no error");
  EXPECT_THAT(shift.RunError(8), IsUnpredictable("a shift from 0 to 7"));
  const Sketch total = Sketch()
                           .Tensor("x", "INT32", "2")
                           .Tensor("y", "INT32", "1")
                           .Add("REDUCE_SUM", "x", "y", "axis: 0");
  EXPECT_EQ(total.RunError((1 << 30) - 1), "no error");
  EXPECT_THAT(total.RunError(1 << 30), IsUnpredictable("leaves int32"));
  const Sketch rescale = Rescaled(Ends("INT32", "INT8"), "x", 10);
  EXPECT_EQ(rescale.RunError(-512), "no error");
  EXPECT_THAT(rescale.RunError(512), IsUnpredictable("only -512 to 511"));
  EXPECT_THAT(Rescaled(Ends("INT32", "INT8"), "x", 63).LoadError(),
              IsUnpredictable("from 2 to 62"));
  const Sketch biased = OneProduct(Ends("INT8", "INT32", "1, 1, 1, 1"), "y", "155, 255, 255, 127");
  EXPECT_EQ(biased.RunError(1), "no error");
  EXPECT_THAT(biased.RunError(2), IsUnpredictable("leaves the accumulator"));
}

TEST(TosaRequirements, IndicesMustBeInRangeAndNotRepeat) {
  const auto indexed = [](const std::string& rows) {
    return Sketch()
        .Tensor("x", "INT32", "1, 2")
        .Constant("v", "INT8", "1, 2, 3", "1, 3, 1")
        .Tensor("y", "INT8", "1, " + rows + ", 1");
  };
  const Sketch gather = indexed("2").Add("GATHER", "v x", "y");
  EXPECT_EQ(gather.RunError(2), "no error");
  EXPECT_THAT(gather.RunError(3), IsUnpredictable("an index from 0 to 2"));
  EXPECT_THAT(indexed("3")
                  .Constant("n", "INT8", "4, 5", "1, 2, 1")
                  .Add("SCATTER", "v x n", "y")
                  .RunError(1),
              IsUnpredictable("comes twice"));
}

TEST(TosaRequirements, FoldingHidesNone) {
  const Sketch ends = Ends("INT8", "INT8", "1, 1, 1, 1").Tensor("t", "INT32", "1, 1, 1, 1");
  const Sketch sketch = Rescaled(OneProduct(ends, "t", "0, 0, 0, 0"), "t", 10);
  EXPECT_EQ(sketch.Compile()->layers.size(), 1);
  for (const bool unfolded : {false, true}) {
    EXPECT_EQ(sketch.RunError(5, unfolded), "no error");
    EXPECT_THAT(sketch.RunError(6, unfolded), IsUnpredictable("is 600"));
  }
}

TEST(TosaModules, ComeFromALocationOrFromTheRightFile) {
  const Sketch located =
      Ends("INT32", "INT32")
          .Add(
              "ABS", "x", "y", "",
              R"(location: {text: '{"torch_info": {"nn_module_stack": {"z": ["f", "F"], "a": ["f.1", "G"]}}}'})");
  EXPECT_EQ(Describe(located.Compile()->layers.at(0)), "layer 0 (ABS in f.1)");

  const testing::ScratchFolder folder;
  const auto with = [&](const std::string& tensor) -> api::ModelOptions {
    const std::string text = R"([{"tosa_info": {"node_name": ")" + tensor +
                             R"(", "operator_name": "Op.ABS"},
                             "torch_info": {"nn_module_stack": {"k": ["head", "H"]}}}])";
    return {.modules = folder.Write("debug.json", AsBytes(text))};
  };
  EXPECT_EQ(Absolute().Compile({}, with("y"))->layers.at(0).module, "head");
  EXPECT_THAT(Absolute().LoadError({}, with("other")),
              HasSubstr("debug.json: it belongs to another graph"));
  EXPECT_THAT(testing::ErrorOf([&] {
                LoadModel(testing::SourcePath("examples/xnnpack_divergence/model.tflite"),
                          with("y"));
              }),
              HasSubstr("--modules is for a TOSA model"));
}

}  // namespace
}  // namespace bittrue::tosa
