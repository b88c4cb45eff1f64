#include "conformance/targets/tflite/cmsis_nn.h"

#include <gmock/gmock.h>

#include "base/testing/files.h"
#include "base/text.h"

namespace bittrue::checks {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// The rules read only shapes, types and options.
struct ShapedLayer {
  std::string op;
  Shape input, weights, output;
  graph::Options options;
  bool int4 = false;
};

// Of the last layer.
std::vector<Finding> FindingsOfShapes(const std::vector<ShapedLayer>& layers) {
  graph::Model model;
  graph::Subgraph& main = model.subgraphs.emplace_back();
  for (const ShapedLayer& layer : layers) {
    const int first = static_cast<int>(main.tensors.size());
    for (const Shape& shape : {layer.input, layer.weights, layer.output})
      main.tensors.push_back({{"", ElementType::kInt8, shape, {{Affine{0.5F, 0}}}}});
    main.tensors[first + 1].was_int4 = layer.int4;
    const std::vector inputs = layer.op == "TRANSPOSE_CONV" ? std::vector{-1, first + 1, first}
                                                            : std::vector{first, first + 1};
    main.operators.push_back(
        {.name = layer.op, .inputs = inputs, .outputs = {first + 2}, .options = layer.options});
  }
  return CmsisFindings({model, 0, static_cast<int>(layers.size()) - 1});
}

std::vector<std::string> IdsOfShapes(const std::vector<ShapedLayer>& layers) {
  std::vector<std::string> ids;
  for (const Finding& finding : FindingsOfShapes(layers)) ids.push_back(finding.id);
  return ids;
}

// As firmware showed each of them.
TEST(CmsisFindings, RanksAndFlatScores) {
  EXPECT_THAT(IdsOfShapes({{"FULLY_CONNECTED", {7}, {3, 7}, {3}}}), ElementsAre("cmsis-nn-rank"));
  const Shape five = {1, 2, 2, 3, 3};
  EXPECT_THAT(IdsOfShapes({{"BATCH_MATMUL", five, five, five}}), ElementsAre("cmsis-nn-rank"));
  EXPECT_THAT(IdsOfShapes({{"SOFTMAX", {1, 1000}, {}, {1, 1000}}}),
              ElementsAre("cmsis-nn-softmax"));
  EXPECT_THAT(IdsOfShapes({{"SOFTMAX", {1, 511}, {}, {1, 511}}}), IsEmpty());
}

TEST(CmsisFindings, AStridedRowIsRightWhereItsWindowsEndWithIt) {
  const auto ids = [](int width) {
    const graph::Options options{.valid_padding = true, .stride = {1, 2}};
    return IdsOfShapes({{"CONV_2D", {1, 1, width, 4}, {5, 1, 3, 4}, {1, 1, 4, 5}, options}});
  };
  EXPECT_THAT(ids(9), IsEmpty());
  EXPECT_THAT(ids(10), ElementsAre("cmsis-nn-strided-1d"));
}

TEST(CmsisFindings, ATransposedLayerOfManyChannelsTakesTheKernelThatIsRight) {
  const auto ids = [](int channels, int taps) {
    const Shape weights = {5, taps, taps, channels};
    return IdsOfShapes(
        {{"TRANSPOSE_CONV", {1, 4, 4, channels}, weights, {1, 8, 8, 5}, {.stride = {2, 2}}}});
  };
  EXPECT_THAT(ids(16, 4), ElementsAre("cmsis-nn-transpose-conv"));
  EXPECT_THAT(ids(17, 4), IsEmpty());
  EXPECT_THAT(ids(16, 3), IsEmpty());
}

TEST(CmsisFindings, FourEarlierScratchBuffersSatisfyTheAssertion) {
  const ShapedLayer dense{"FULLY_CONNECTED", {1, 2, 8}, {8, 8}, {1, 2, 8}};
  const ShapedLayer lstm{"UNIDIRECTIONAL_SEQUENCE_LSTM", {1, 2, 8}, {8, 8}, {1, 2, 8}};
  EXPECT_THAT(IdsOfShapes({lstm, dense}), ElementsAre("cmsis-nn-scratch-index"));
  EXPECT_THAT(IdsOfShapes({lstm, lstm, dense}), IsEmpty());
}

class CmsisSweep : public testing::DataTest {
 protected:
  // How many layers that each build got wrong have no finding, and how many that it got right have.
  struct Score {
    int layers = 0, missed = 0, needless = 0;
  };

  // The numbers of a description such as "input [1, 1, 20, 4], kernel (1, 5), output channels 5,
  // stride (1, 3), dilation (1, 1), same". A transposed layer has its output second.
  static ShapedLayer Parse(const std::string& op, const std::string& text) {
    std::vector<int> n;
    for (const std::string_view word : SplitAt(text, " ,[]()")) {
      if (const auto number = ParseInteger(word)) n.push_back(static_cast<int>(*number));
    }
    ShapedLayer layer{op, {n.at(0), n.at(1), n.at(2), n.at(3)}};
    layer.int4 = text.find("int4") != std::string::npos;
    graph::Options& options = layer.options;
    options.valid_padding = text.find("valid") != std::string::npos;
    if (op == "TRANSPOSE_CONV") {
      options.stride = {n.at(10), n.at(11)};
      layer.output = {n[4], n[5], n[6], n[7]};
      layer.weights = {n[7], n[8], n[9], n[3]};
      return layer;
    }
    options.dilation = {n.at(9), n.at(10)};
    options.stride = {n[7], n[8]};
    const auto side = [&](int axis) {
      const int reach = options.valid_padding ? (n[4 + axis] - 1) * options.dilation[axis] : 0;
      return (n[1 + axis] - reach - 1) / options.stride[axis] + 1;
    };
    layer.output = {n[0], side(0), side(1), n[6]};
    layer.weights = op == "CONV_2D" ? Shape{n[6], n[4], n[5], n[3]} : Shape{1, n[4], n[5], n[6]};
    return layer;
  }

  // Over the columns of DSP, DSP with the fix, Helium with GCC and Helium with Clang.
  static Score ScoreOf(const std::string& op, const std::string& file) {
    Score score;
    for (const auto& row : testing::ReadTable(DataPath("devices/cortex-m/sweeps") / file)) {
      const std::vector<Finding> findings = FindingsOfShapes({Parse(op, row[0])});
      for (int build = 2; build <= 5; ++build) {
        const bool foretold = std::ranges::any_of(findings, [&](const Finding& finding) {
          const auto says = [&](const char* words) {
            return finding.message.find(words) != std::string::npos;
          };
          return (build >= 4 || !says("on Helium")) && (build == 4 || !says("GCC")) &&
                 (build != 3 || !says("4a8f5b5d")) && says("aborts") == (row[build] == "abort");
        });
        score.missed += !foretold && row.at(build) != "equal" ? 1 : 0;
        score.needless += foretold && build == 5 && row[build] == "equal" ? 1 : 0;
      }
      ++score.layers;
    }
    return score;
  }
};

TEST_F(CmsisSweep, EveryWrongLayerIsForetoldForItsBuild) {
  using ::testing::FieldsAre;
  EXPECT_THAT(ScoreOf("DEPTHWISE_CONV_2D", "depthwise_int4.tsv"), FieldsAre(200, 0, 0));
  // One reads past its input and four write past their buffer, which happened to do no harm.
  EXPECT_THAT(ScoreOf("CONV_2D", "conv_1xn.tsv"), FieldsAre(260, 0, 1));
  EXPECT_THAT(ScoreOf("TRANSPOSE_CONV", "transpose_conv.tsv"), FieldsAre(160, 0, 4));
}

}  // namespace
}  // namespace bittrue::checks
