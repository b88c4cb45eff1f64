#include "layers/planar.h"

#include <gmock/gmock.h>

#include <random>

#include "base/bytes.h"
#include "layers/planar_convolution.h"
#include "layers/ssd.h"
#include "layers/workers.h"

namespace bittrue {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::Pointwise;

// Sums by the definition, straight from the planes.
int64_t PlainSum(const ConvolutionGeometry& geometry, const std::vector<int16_t>& weights,
                 ByteView input, int64_t output) {
  const Window& window = geometry.window;
  const int64_t channel = output / window.output_pixels();
  const int64_t pixel = output % window.output_pixels();
  const int64_t inputs = geometry.group_inputs();
  const int64_t first = channel / geometry.group_outputs() * inputs;
  int64_t sum = 0;
  window.ForEachTap(0, pixel / window.x.output, pixel % window.x.output, [&](int tap, int64_t at) {
    for (int64_t k = 0; k < inputs; ++k) {
      sum += int64_t{weights[channel * geometry.depth() + tap * inputs + k]} *
             input[(first + k) * window.y.input * window.x.input + at];
    }
  });
  return sum;
}

TEST(PlanarConvolution, EveryInstructionSetGivesThePlainSums) {
  for (int seed = 0; seed < 120; ++seed) {
    std::mt19937 random(seed);
    const auto pick = [&](int min, int max) {
      return std::uniform_int_distribution(min, max)(random);
    };
    const auto axis = [&] {
      return WindowAxis{pick(1, 14), pick(1, 12), pick(1, 3), pick(1, 2), pick(1, 2), pick(-1, 2)};
    };
    const bool wide = seed % 10 == 0;  // Sums beyond 32 bits.
    const bool depthwise = seed % 4 == 1;
    const int groups = wide ? 1 : pick(1, depthwise ? 35 : 3);
    const ConvolutionGeometry geometry{{1, axis(), axis()},
                                       groups * (depthwise ? 1
                                                 : wide    ? 600
                                                           : pick(1, 11)),
                                       groups * (depthwise || wide ? 1 : pick(1, 21)),
                                       groups};
    std::vector<int16_t> weights(geometry.depth() * geometry.output_channels);
    for (int16_t& weight : weights) weight = wide ? pick(30000, 32767) : pick(-2048, 2047);
    Bytes input(geometry.input_channels * geometry.window.y.input * geometry.window.x.input);
    for (uint8_t& value : input) value = pick(0, 255);
    std::vector<int64_t> bias(geometry.output_channels);
    for (int64_t& value : bias) value = int64_t{pick(-99999, 99999)} << (seed % 7 == 0 ? 16 : 0);
    const auto type = [&] { return pick(0, 1) == 0 ? ElementType::kInt8 : ElementType::kUint8; };
    const ElementType input_type = type();
    const MeasuredStage stage{type(), seed % 3 == 0 ? Range{0, 400000} : kAnySum,
                              seed % 11 == 0 ? 255 << 16 : pick(0, 40)};

    const int64_t pixels = geometry.window.output_pixels();
    Bytes expected(pixels * geometry.output_channels);
    const Range range = stage.Store(expected, [&](int64_t i) {
      return bias[i / pixels] + PlainSum(geometry, weights, {input.data(), input_type}, i);
    });
    for (const InstructionSet set : AvailableInstructionSets()) {
      SCOPED_TRACE(::testing::Message() << "seed " << seed << ", " << Name(set));
      const PlanarConvolution layer(geometry, input_type, weights, set);
      Bytes scratch(layer.scratch_bytes(), 0xA5);
      Bytes actual(expected.size());
      const Range measured = layer.Run(input.data(), bias, stage, actual.data(), scratch.data());
      ASSERT_EQ(actual, expected);
      ASSERT_EQ(std::pair(measured.min, measured.max), std::pair(range.min, range.max));
    }
  }
}

TEST(MeasuredStage, TiesGoUpAndHugeSumsSaturate) {
  const std::vector<int64_t> sums = {-3, -1, 1, 3, INT64_MIN, INT64_MAX};
  Bytes output(sums.size());
  MeasuredStage{ElementType::kInt8, kAnySum, 1 << 15}.Store(output,
                                                            [&](size_t i) { return sums[i]; });
  EXPECT_THAT(output, ElementsAre(0xFF, 0, 1, 2, 0x80, 0x7F));
}

TEST(StoreByTable, MeasuresOnlyTheValuesThatOccur) {
  const Bytes input = {0xFE, 5, 0xFE};
  Bytes output(input.size());
  const Range measured = StoreByTable({ElementType::kUint8, kAnySum, 1 << 16}, ElementType::kInt8,
                                      input.data(), output, [](int x) { return x * x; });
  EXPECT_THAT(output, ElementsAre(4, 25, 4));
  EXPECT_EQ(std::pair(measured.min, measured.max), (std::pair<int64_t, int64_t>(4, 25)));
}

TEST(Detect, SuppressesOverlapsWithinAClassAndEndsItsList) {
  SsdDetection layer{{}, 2, 0, 0.4F, 0.45F, 1, 10, 3};
  for (const float x : {0.25F, 0.26F, 0.9F}) {
    const int64_t first = std::ssize(layer.priors);
    layer.priors.push_back({x, 0.5F, 0.4F, 0.2F, {0.1F, 0.1F, 0.2F, 0.2F}, first, first, 3});
  }
  const std::vector<int8_t> offsets = {0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0};
  const std::vector<int8_t> scores = {0, 0, 0, 2, 1, 0};
  std::vector<float> records(21, 9);
  Detect(layer, {{offsets.data(), ElementType::kInt8}, 1}, {{scores.data(), ElementType::kInt8}, 1},
         records.data());
  const std::vector<std::vector<float>> expected = {{0, 1, 0.8808F, 0.05F, 0.42F, 0.45F, 0.62F},
                                                    {1, 1, 0.5F, 0.7F, 0.4F, 1, 0.6F},
                                                    {-1, 0, 0, 0, 0, 0, 0}};
  for (size_t k = 0; k < expected.size(); ++k) {
    EXPECT_THAT(std::vector(records.begin() + 7 * k, records.begin() + 7 * k + 7),
                Pointwise(FloatNear(1e-4F), expected[k]));
  }
}

TEST(PlanarEnlargement, RepeatsEdgesAndRoundsDown) {
  const std::vector<int8_t> input = {10, 13, -10, -13};
  std::vector<int8_t> output(16);
  RunOnce(ReferenceKernel(PlanarEnlargement{ElementType::kInt8, 2, 1, 2, 2}), {input.data()},
          {output.data()});
  EXPECT_THAT(output,
              ElementsAre(10, 10, 12, 13, 10, 10, 12, 13, -10, -11, -13, -13, -10, -11, -13, -13));
}

TEST(OnPlanes, TheCoreSeesChannelsLastAndGetsTheWorkers) {
  Workers workers(1);
  // From the channels (a, b, c) of each of two pixels to (a, c).
  const auto core = [&](const Operands& operands) {
    EXPECT_EQ(operands.workers, &workers);
    for (int i = 0; i < 4; ++i)
      operands.Output<uint8_t>()[i] = operands.Input<uint8_t>()[i / 2 * 3 + i % 2 * 2];
  };
  const Kernel kernel = OnPlanes({core}, 2, {3, 2}, {2, 2});
  const Bytes input = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  Bytes output(8), scratch(kernel.scratch_bytes);
  const void* from = input.data();
  void* to = output.data();
  kernel.run({{&from, 1}, {&to, 1}, scratch.data(), &workers});
  EXPECT_THAT(output, ElementsAre(1, 2, 5, 6, 7, 8, 11, 12));
}

}  // namespace
}  // namespace bittrue
