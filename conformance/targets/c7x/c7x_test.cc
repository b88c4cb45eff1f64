// The rules that need no files. tools/tests/cli_c7x_test.py has those that do.
#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/tflite_text.h"
#include "conformance/targets/c7x/check.h"
#include "formats/c7x/traces.h"
#include "sim/c7x/arithmetic.h"
#include "sim/load/load.h"
#include "sim/session.h"

namespace bittrue::c7x {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(Arithmetic, MultipliersHaveEightBits) {
  EXPECT_EQ(Shorten(1), (ShortMultiplier{128, 7}));
  EXPECT_EQ(Shorten(0.003F), (ShortMultiplier{197, 16}));
  EXPECT_EQ(Shorten(0.0123F), (ShortMultiplier{202, 14}));
  EXPECT_EQ(Shorten(0.0001F), (ShortMultiplier{210, 21}));
  EXPECT_THAT(testing::ErrorOf([] { Shorten(256); }), HasSubstr("unsupported"));
  for (int shift = 0; shift <= 62; ++shift) {
    for (const int64_t value : {-8388608, -12345, -1, 0, 1, 3, 8388607}) {
      EXPECT_EQ(Rescale(value, ShortMultiplier{255, shift}.Widened(), Rounding::kSingle),
                ShiftRightTiesUp(value * 255, shift));
    }
  }
}

TEST(Arithmetic, BiasesAreCoarse) {
  EXPECT_EQ(SymmetricBias(-7, 0.5F, 127, false), -3);
  EXPECT_EQ(SymmetricBias(10, 12.9F, 127, false), 120);
  EXPECT_EQ(SymmetricBias(10, 200, 127, false), 127 * 15);
  EXPECT_EQ(SymmetricBias(10, 200, 255, false), 2000);
  EXPECT_EQ(SymmetricBias(-1000, 300, 255, false), 255 * -128);
  EXPECT_EQ(SymmetricBias(-1000, 300, 65535, true), -300000);
  EXPECT_THAT(testing::ErrorOf([] { SymmetricBias(128, 2, 127, false); }),
              HasSubstr("unsupported"));
}

std::string Parsed(std::string_view file) {
  const std::optional<TraceName> name = ParseTraceName(file);
  return name ? fmt::format("{} {} {} {}", name->core, name->base, name->id, ToString(name->shape))
              : "none";
}

TEST(TraceNames, AreReadFromTheRight) {
  EXPECT_EQ(Parsed("tidl_trace0072_00001_00256_00010x00014.y"), "0 tidl_trace 72 1x1x1x256x14x10");
  EXPECT_EQ(Parsed("C7X_2_tidl_trace_subgraph_0_0017_0001_0002_00003_00256_100080x00025_float.bin"),
            "2 tidl_trace_subgraph_0_ 17 1x2x3x256x25x100080");
  EXPECT_EQ(Parsed("tidl_trace_177_0003_00001_00004_00002x00001.y"),
            "0 tidl_trace_177_ 3 1x1x1x4x1x2");
  EXPECT_EQ(Parsed("tidl_trace00072_00001_00001_00001x00001.y"), "0 tidl_trace 72 1x1x1x1x1x1");
  EXPECT_EQ(Parsed("trace_dump_2_3x4.y"), "none");
}

std::string Int8(const std::string& shape, const std::string& scales,
                 const std::string& zero_points) {
  return fmt::format("type: INT8, shape: [{}], quantization: {{scales: [{}], zero_points: [{}]}}",
                     shape, scales, zero_points);
}

std::vector<int> RunOnC7x(const Bytes& file, const std::vector<int8_t>& input) {
  Session session(ParseModel(file, "m")->Compile({.arithmetic = "tidl-c7x"}));
  std::copy(input.begin(), input.end(), session.Input(0).begin());
  session.Run();
  std::vector<int> output;
  for (const uint8_t byte : session.Output(0)) output.push_back(static_cast<int8_t>(byte));
  return output;
}

// Each case is worked out in its comment, and differs from TFLite's result.
TEST(Profile, FullyConnectedTakesTheFirstScale) {
  // (m, s) = (197, 16). B = round(-128 / 0.003 - 2 * 127) = -42921; with x w = 127 x.
  const Bytes file = testing::OneOperatorModel(
      "FULLY_CONNECTED",
      {Int8("1, 1", "1", "2"), Int8("2, 1", "0.003, 1", "0, 0") + ", buffer: 1",
       Int8("1, 2", "1", "-128")},
      "", "{data: [127, 127]}");
  EXPECT_THAT(RunOnC7x(file, {100}), ElementsAre(-91, -91));
}

TEST(Profile, AddGivesTheLargerInputTheWeight127) {
  // (m, s) = (129, 14), the other weight is floor(0.3 / f) = 38, and B = round((5 - 3.6) / f) =
  // 178.
  const Bytes file = testing::OneOperatorModel(
      "ADD", {Int8("2", "1", "3"), Int8("1", "0.3", "2") + ", buffer: 1", Int8("2", "1", "5")}, "",
      "{data: [127]}");
  EXPECT_THAT(RunOnC7x(file, {-100, 100}), ElementsAre(-61, 127));
}

TEST(Profile, MultiplyHasTheZeroPointInItsBias) {
  // (m, s) = (202, 14), and B = round(-100 / 0.0123) = -8130.
  const Bytes file = testing::OneOperatorModel(
      "MUL",
      {Int8("2", "0.0123", "-1"), Int8("1", "1", "7") + ", buffer: 1", Int8("2", "1", "-100")}, "",
      "{data: [107]}");
  EXPECT_THAT(RunOnC7x(file, {1, 127}), ElementsAre(-98, 58));
}

TEST(Profile, MeanRoundsOnce) {
  // r = 1/3, so (m, s) = (171, 9); B = round(-120 * 3 - 4 * 3) = -372.
  const Bytes file =
      testing::OneOperatorModel("MEAN",
                                {Int8("1, 1, 3, 1", "1", "4"), "type: INT32, shape: [2], buffer: 1",
                                 Int8("1, 1", "1", "-120")},
                                "", "{data: [1, 0, 0, 0, 2, 0, 0, 0]}");
  EXPECT_THAT(RunOnC7x(file, {1, 3, 7}), ElementsAre(-121));
}

class Graph {
 public:
  int Tensor(Shape shape, const std::vector<int32_t>& constant = {}) {
    graph::Tensor tensor{
        {"", constant.empty() ? ElementType::kFloat32 : ElementType::kInt32, std::move(shape)}};
    if (!constant.empty()) tensor.data = model_.storage.emplace_back(ToBytes(AsBytes(constant)));
    model_.subgraphs[0].tensors.push_back(tensor);
    return static_cast<int>(model_.subgraphs[0].tensors.size() - 1);
  }

  int Add(const std::string& name, const std::vector<int>& inputs,
          const graph::Options& options = {}) {
    const int output = Tensor({1, 16, 16, 8});
    model_.subgraphs[0].operators.push_back({name, 1, inputs, {output}, {}, options});
    return output;
  }

  CheckReport Check(const CheckRequest& options = {}, const Soc* soc = nullptr) const {
    CheckReport report;
    checks::EstimateC7xPartition({.tflite = std::make_shared<graph::Model>(model_)}, soc, options,
                                 report);
    return report;
  }

 private:
  graph::Model model_{{{}}};
};

std::string Reason(const std::string& name, const Shape& operand,
                   const std::vector<int32_t>& values, const graph::Options& options = {},
                   const Shape& input = {1, 16, 16, 8}, const Soc* soc = nullptr) {
  Graph graph;
  graph.Add(name, {graph.Tensor(input), graph.Tensor(operand, values)}, options);
  return graph.Check({}, soc).placement[0].reason;
}

TEST(Partition, KernelsAndStrides) {
  EXPECT_THAT(Reason("CONV_2D", {8, 4, 4, 8}, {1}, {.stride = {4, 4}}), IsEmpty());
  EXPECT_THAT(Reason("CONV_2D", {8, 3, 3, 8}, {1}, {.stride = {4, 4}}), HasSubstr("stride 4"));
  EXPECT_THAT(Reason("CONV_2D", {8, 3, 3, 8}, {1}, {.stride = {1, 2}}), HasSubstr("unequal"));
  EXPECT_THAT(Reason("CONV_2D", {8, 9, 9, 8}, {1}, {.stride = {2, 2}}), HasSubstr("at most 7"));
  EXPECT_THAT(Reason("CONV_2D", {8, 3, 3, 8}, {}, {.stride = {1, 1}}), HasSubstr("not constant"));
  EXPECT_THAT(Reason("CONV_2D", {8, 3, 3, 8}, {1}, {.stride = {3, 3}}), IsEmpty());
  EXPECT_THAT(
      Reason("CONV_2D", {8, 3, 3, 8}, {1}, {.stride = {3, 3}}, {1, 16, 16, 8}, Socs().data()),
      HasSubstr("stride 3"));
  EXPECT_THAT(Reason("DEPTHWISE_CONV_2D", {1, 3, 1, 8}, {1}, {.stride = {1, 1}}), HasSubstr("3x1"));
  EXPECT_THAT(Reason("DEPTHWISE_CONV_2D", {1, 3, 1, 16}, {1}, {.stride = {1, 1}}), IsEmpty());
  EXPECT_THAT(Reason("MAX_POOL_2D", {}, {}, {.stride = {2, 1}, .taps = {2, 1}}), IsEmpty());
  EXPECT_THAT(Reason("AVERAGE_POOL_2D", {}, {}, {.stride = {2, 1}, .taps = {2, 1}}),
              HasSubstr("2x1"));
}

TEST(Partition, AxesAndRanks) {
  EXPECT_THAT(Reason("PAD", {4, 2}, {0, 0, 1, 1, 2, 2, 0, 0}), IsEmpty());
  EXPECT_THAT(Reason("PAD", {4, 2}, {0, 0, 1, 1, 2, 2, 0, 1}), HasSubstr("channels"));
  EXPECT_THAT(Reason("PAD", {3, 2}, {1, 1, 2, 2, 0, 0}, {}, {4, 4, 3}), HasSubstr("rank 3"));
  EXPECT_THAT(Reason("MEAN", {2}, {1, 2}, {}, {1, 32, 32, 8}), IsEmpty());
  EXPECT_THAT(Reason("MEAN", {2}, {1, 2}, {}, {1, 32, 33, 8}), HasSubstr("1056"));
  EXPECT_THAT(Reason("CONCATENATION", {}, {}, {.axis = -3}), IsEmpty());
  EXPECT_THAT(Reason("CONCATENATION", {}, {}, {.axis = 0}), HasSubstr("axis 0"));
  EXPECT_THAT(Reason("ARG_MAX", {1}, {2}), HasSubstr("channels"));
  EXPECT_THAT(Reason("PRELU", {16, 1, 8}, {1}), HasSubstr("slope"));
  EXPECT_THAT(Reason("RELU", {}, {}, {}, {1, 1, 1, 1, 1, 1, 2}), HasSubstr("rank 7"));
  EXPECT_THAT(Reason("RELU6", {}, {}), HasSubstr("does not have"));
}

TEST(Partition, ABranchOnTheCpuCutsOnlyWhatDependsOnIt) {
  Graph graph;
  const int input = graph.Tensor({1, 16, 16, 8});
  const int first = graph.Add("RELU", {input});
  const int on_cpu = graph.Add("SQRT", {first});
  graph.Add("ADD", {graph.Add("TANH", {first}), on_cpu});
  std::vector<int> subgraphs;
  for (const Placement& placed : graph.Check().placement)
    subgraphs.push_back(placed.subgraph.value_or(-1));
  EXPECT_THAT(subgraphs, ElementsAre(0, -1, 0, 1));
  EXPECT_EQ(graph.Check({.deny = {"add"}}).subgraphs, 1);
  EXPECT_THAT(graph.Check({.max_subgraphs = 1}).placement[3].reason, HasSubstr("limit"));
  graph.Add("CUSTOM:TFLite_Detection_PostProcess", {first});
  EXPECT_THAT(graph.Check().unchecked, ElementsAre(HasSubstr("not predicted")));
}

}  // namespace
}  // namespace bittrue::c7x
