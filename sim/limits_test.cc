// Small files that ask for too much.
#include "base/limits.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "base/text.h"
#include "sim/load/load.h"
#include "sim/session.h"

namespace bittrue {
namespace {

using ::testing::HasSubstr;

class Limits : public ::testing::Test {
 protected:
  // With every byte of its inputs set to 1.
  static std::string ErrorRunning(const Bytes& file) {
    return testing::ErrorOf([&] {
      const auto program = ParseModel(file, "m")->Compile({});
      Session session(program);
      for (size_t k = 0; k < program->inputs.size(); ++k)
        std::fill_n(session.Input(k).begin(), session.Input(k).size(), 1);
      session.Run();
    });
  }

  static std::string ErrorUnder(const std::string& limit, const char* value, const char* path) {
    limits::Set(limit + "=" + value);
    std::string error = testing::ErrorOf([&] {
      const Path file = testing::SourcePath(path);
      api::ModelOptions options;
      if (file.extension() == ".txt") options.tidl.root = file.parent_path();
      LoadModel(file, options)->Compile({});
    });
    limits::Set(limit + "=default");
    return error;
  }

  static std::string Relu(const std::string& shape) {
    const std::string tensor = "type: FLOAT32, shape: [" + shape + "]";
    return ErrorRunning(testing::OneOperatorModel("RELU", {tensor, tensor}));
  }
};

TEST_F(Limits, ARefusalSaysHowToRaiseTheLimit) {
  const std::string rank9 = "1, 1, 1, 1, 1, 1, 1, 1, 2";
  EXPECT_EQ(Relu(rank9),
            "bad input: m: tensor 0: a rank of 9 exceeds the limit of 8 axes; raise it with "
            "--limit rank=N or BITTRUE_LIMITS=rank=N");
  limits::Set("Rank = 9, tensor_elements=1KiB");
  EXPECT_EQ(Relu(rank9), "no error");
  EXPECT_THAT(Relu("1025"), HasSubstr("a tensor of 1025 exceeds the limit of 1024 elements"));
  limits::Set("rank=default,tensor-elements=default");
  EXPECT_EQ(Relu("1025"), "no error");
}

TEST_F(Limits, WrongSettingsAreRefused) {
  for (const char* setting : {"rank=17", "rank=0", "memory=", "memory=1x", "work=99999999T"}) {
    EXPECT_THAT(testing::ErrorOf([&] { limits::Set(setting); }), HasSubstr("expected a number"));
  }
  EXPECT_THAT(testing::ErrorOf([] { limits::Set("size=1"); }), HasSubstr("frames, loop-it"));
}

TEST_F(Limits, AHugeWindowIsTooMuchWork) {
  const std::string image = "type: FLOAT32, shape: [1, 4096, 4096, 1]";
  EXPECT_THAT(ErrorRunning(testing::OneOperatorModel(
                  "MAX_POOL_2D", {image, image},
                  "options_type: Pool, options: {stride_x: 1, stride_y: 1, taps_x: 4096, "
                  "taps_y: 4096}")),
              HasSubstr("--limit work="));
}

TEST_F(Limits, HugeOperandsAreTooMuchWorkOrMemory) {
  const std::string matrix = "type: FLOAT32, shape: [16384, 16384]";
  const auto model = [&](const std::string& builtin, int operators) {
    std::vector<std::string> steps, outputs;
    for (int k = 1; k <= operators; ++k) {
      steps.push_back(fmt::format("{{inputs: [0, 0], outputs: [{}]}}", k));
      outputs.push_back(std::to_string(k));
    }
    return testing::TfliteFromText(fmt::format(
        "codes: [{{builtin: {}}}], subgraphs: [{{tensors: [{{{}}}], inputs: [0], outputs: [{}], "
        "operators: [{}]}}]",
        builtin, Join(std::vector(operators + 1, matrix), "}, {"), Join(outputs, ", "),
        Join(steps, ", ")));
  };
  EXPECT_THAT(ErrorRunning(model("BATCH_MATMUL", 1)), HasSubstr("--limit work="));
  EXPECT_THAT(ErrorRunning(model("ADD", 9)), HasSubstr("--limit memory="));
}

TEST_F(Limits, AnEndlessLoopStopsByItsWork) {
  const std::string tensors = "{type: BOOL}, {type: FLOAT32, shape: [100000]}";
  limits::Set("loop-work=100M");
  EXPECT_THAT(ErrorRunning(testing::TfliteFromText(fmt::format(
                  R"(codes: [{{builtin: WHILE}}], subgraphs: [
        {{tensors: [{0}, {0}], inputs: [0, 1], outputs: [3], operators: [
          {{inputs: [0, 1], outputs: [2, 3], options_type: While, options: {{first: 1, second: 2}}}}]}},
        {{tensors: [{0}], inputs: [0, 1], outputs: [0]}},
        {{tensors: [{0}], inputs: [0, 1], outputs: [0, 1]}}])",
                  tensors))),
              HasSubstr("--limit loop-work="));
  limits::Set("loop-work=default");
}

TEST_F(Limits, CallsThatMultiplyAreCountedBeforeTheyAreLowered) {
  std::vector<std::string> graphs;
  for (int next = 1; next <= 15; ++next) {
    const std::string call =
        fmt::format("{{options_type: CallOnce, options: {{value: {}}}}}", next);
    graphs.push_back("{operators: [" + Join(std::vector(9, call), ", ") + "]}");
  }
  EXPECT_THAT(ErrorRunning(testing::TfliteFromText("codes: [{builtin: CALL_ONCE}], subgraphs: [" +
                                                   Join(graphs, ", ") + ", {}]")),
              HasSubstr("--limit operators="));
}

TEST_F(Limits, EveryTargetCountsItsWorkAndMemory) {
  for (const char* model : {"vectors/tflite/network_int8/model.tflite",
                            "vectors/ethosu/network_u55-128_size/model.tflite",
                            "vectors/tidl/every_layer/config.txt"}) {
    EXPECT_THAT(ErrorUnder("work", "10K", model), HasSubstr("--limit work=")) << model;
    EXPECT_THAT(ErrorUnder("memory", "1K", model), HasSubstr("--limit memory=")) << model;
  }
  for (const std::string limit : {"npu-commands", "npu-elements", "npu-memory"}) {
    EXPECT_THAT(ErrorUnder(limit, "100", "vectors/ethosu/network_u85-128_size/model.tflite"),
                HasSubstr("--limit " + limit));
  }
}

}  // namespace
}  // namespace bittrue
