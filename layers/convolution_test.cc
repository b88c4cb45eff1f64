#include <cmath>
#include <numeric>

#include "layers/prepare_testing.h"
#include "layers/simd/folding.h"

namespace bittrue::trials {
namespace {

using enum ElementType;

Trial<Convolution> ConvolutionTrial(LayerDice& dice, const ConvolutionGeometry& geometry,
                                    ElementType type, int weight_bits) {
  Convolution layer{geometry, type};
  layer.input_zero_point = dice.ZeroPoint(layer.input_type);
  const Range weights{-(1 << (weight_bits - 1)) + (weight_bits == 16 ? 1 : 0),
                      (1 << (weight_bits - 1)) - 1};
  const bool worst_case = dice.OneIn(10);
  layer.weights.resize(geometry.output_channels * geometry.depth());
  for (int16_t& weight : layer.weights)
    weight = static_cast<int16_t>(worst_case ? weights.min : dice.Value(weights));
  const int bits = weight_bits + 8 * static_cast<int>(SizeOf(layer.input_type)) + 1;
  const int64_t bias =
      dice.OneIn(10) ? dice.Pick<int64_t>({INT32_MAX, int64_t{1} << 40}) : int64_t{1} << (bits - 2);
  layer.bias.resize(geometry.output_channels);
  for (int64_t& value : layer.bias) value = dice.Value({-bias, bias});
  layer.stage = dice.Stage(dice.OneIn(10) ? kInt32 : dice.Type(), bits,
                           dice.Pick({1, geometry.output_channels}));
  const Window& window = geometry.window;
  const Bytes input = dice.Data(layer.input_type,
                                window.InputPixel(window.batches, 0, 0) * geometry.input_channels);
  return {layer, {input}, layer.stage.type, window.output_pixels() * geometry.output_channels};
}

Trial<Convolution> ConvolutionTrial(LayerDice& dice, const ConvolutionGeometry& geometry) {
  const ElementType type = dice.Type();
  return ConvolutionTrial(dice, geometry, type, dice.Pick({4, 8, 8, 8, 9, 12, 16}));
}

TEST(Simd, Convolution) {
  CompareWithReference(600, [](LayerDice& dice) {
    const int groups = dice.Pick({1, 1, 1, 2, 3});
    return ConvolutionTrial(dice, {RandomWindow(dice, false), groups * dice.Int(1, 19),
                                   groups * dice.Int(1, 35), groups});
  });
}

TEST(Simd, UnsignedWordsAndSaturatingStages) {
  CompareWithReference(600, [](LayerDice& dice) {
    const int channels = dice.Int(1, 20), groups = dice.Pick({1, channels});
    Trial<Convolution> trial =
        ConvolutionTrial(dice, {RandomWindow(dice, false), channels, channels, groups});
    Convolution& layer = trial.layer;
    layer.input_type = dice.Pick({kUint16, kUint16, kInt16, kInt8});
    layer.input_zero_point = static_cast<int32_t>(dice.Value(RangeOf(layer.input_type)));
    trial.inputs = {dice.Data(
        layer.input_type,
        layer.geometry.window.InputPixel(layer.geometry.window.batches, 0, 0) * channels)};
    trial.output_type = dice.Pick({kUint16, kInt16, kUint8});
    layer.stage = {.type = trial.output_type,
                   .multipliers = {{dice.Int(1, 255) << 23, -dice.Int(0, 24)}},
                   .rounding = Rounding::kSingle,
                   .range = RangeOf(trial.output_type),
                   .saturates = true,
                   .dropped_bits = dice.Pick({0, 0, 8}),
                   .slope_shift = 8};
    if (dice.OneIn(3)) {
      for (int k = 0; k < channels; ++k) layer.stage.slopes.push_back(dice.Int(-300, 300));
    }
    return trial;
  });
}

TEST(Simd, Depthwise) {
  CompareWithReference(600, [](LayerDice& dice) {
    const int channels = dice.Int(1, 50);
    return ConvolutionTrial(
        dice, {RandomWindow(dice, false), channels, channels * dice.Pick({1, 1, 1, 2}), channels});
  });
}

TEST(Simd, FewChannelsInLongRows) {
  int folded = 0;
  CompareWithReference(600, [&](LayerDice& dice) {
    Window window = RandomWindow(dice, dice.OneIn(2));
    window.x.output = dice.Pick({8, 12, 24, 35, 40});
    window.x.input =
        std::max(window.x.output * window.x.stride / window.x.spacing - dice.Int(0, 3), 1);
    const int channels = dice.Pick({1, 2, 4, 8, 16, dice.Int(1, 40)});
    const bool depthwise = dice.OneIn(2);
    Trial<Convolution> trial = ConvolutionTrial(
        dice, {window, depthwise ? channels : dice.Int(1, 9), channels, depthwise ? channels : 1});
    folded += simd::PixelsToFold(trial.layer, {.block = 16}) > 1 ? 1 : 0;
    return trial;
  });
  EXPECT_GT(folded, 100);
}

TEST(Simd, FullyConnected) {
  CompareWithReference(300, [](LayerDice& dice) {
    return ConvolutionTrial(
        dice, MatrixGeometry(dice.Int(1, 14), dice.Int(1, dice.Pick({40, 1500})), dice.Int(1, 35)));
  });
}

TEST(Simd, ConvolutionOverSeveralBands) {
  CompareWithReference(12, [](LayerDice& dice) {
    const int taps = dice.Pick({1, 3});
    const int stride = dice.Int(1, 2);
    const WindowAxis axis{61, DivideUp(61, stride), taps, stride, 1, taps / 2};
    const bool depthwise = dice.OneIn(2);
    return ConvolutionTrial(dice, {{2, axis, axis}, 24, depthwise ? 24 : 5, depthwise ? 24 : 1});
  });
}

TEST(Simd, ThreadsShareBandsOrChannels) {
  Workers workers(3);
  const auto make = [](LayerDice& dice) {
    const WindowAxis axis{48, 48, 3, 1, 1, 1};
    return ConvolutionTrial(dice, dice.OneIn(2) ? MatrixGeometry(dice.Int(16, 24), 700, 300)
                                                : ConvolutionGeometry{{1, axis, axis}, 16, 12});
  };
  CompareWithReference(8, make, &workers);
}

// For the U85, Vela splits a dilated kernel into parts, of which some read only padding.
TEST(Simd, AnInputMayBeAllPadding) {
  CompareWithReference(200, [](LayerDice& dice) {
    Window window = RandomWindow(dice, false);
    WindowAxis& axis = dice.OneIn(2) ? window.x : window.y;
    dice.OneIn(3) ? axis.input = 0 : axis.padding = 100;
    const int channels = dice.Int(1, 40);
    return ConvolutionTrial(dice, {window, channels, channels, dice.Pick({1, channels})});
  });
}

TEST(Simd, BytesLessAZeroPointAsWeights) {
  CompareWithReference(400, [](LayerDice& dice) {
    const int channels = dice.Int(1, 70), inputs = dice.Pick({channels, 8, 16, 24});
    const int groups = inputs == channels ? dice.Pick({1, channels}) : 1;
    Trial<Convolution> trial =
        ConvolutionTrial(dice, {RandomWindow(dice, false), inputs, channels, groups}, kUint8, 8);
    const int rarity = dice.Pick({1, 30, 1000});
    for (int16_t& weight : trial.layer.weights) {
      if (dice.OneIn(rarity))
        weight = static_cast<int16_t>(dice.Pick({-255, -129, 128, 254, 255, dice.Int(-255, 255)}));
    }
    return trial;
  });
}

// Each channel's 256 sums cross a step of its staircase, as nearly on a tie as a multiplier can be.
// Where a step is far wider than they reach, the channel is nearly dead, or wholly.
TEST(Simd, SumsBesideEachStep) {
  CompareWithReference(600, [](LayerDice& dice) {
    const int channels = dice.Int(1, 40), bits = dice.Int(0, 24);
    const ElementType type = dice.Pick({kInt8, kInt8, kUint8, kInt16});
    Convolution layer{MatrixGeometry(256, 1, channels), kInt8, 0,
                      std::vector<int16_t>(channels, 1)};
    layer.stage = dice.Stage(type, 0, 0);
    for (int channel = 0; channel < channels; ++channel) {
      const int exponent = -dice.Int(std::max(bits - 2, 0), bits);
      const auto step =
          static_cast<double>(dice.Between(layer.stage.range.min - 2, layer.stage.range.max + 2) -
                              layer.stage.zero_point);
      const double tie = step + 0.5 + dice.Int(-1, 1) * std::ldexp(0.25, exponent + 1);
      const int64_t sum = Range{-(1 << 30), 1 << 30}.Clamp(
          std::llround(std::ldexp(tie, -exponent) * dice.Int(1024, 2048) / 1024));
      const int64_t fraction = std::llround(std::ldexp(tie, 31 - exponent) /
                                            static_cast<double>(sum | (sum == 0 ? 1 : 0)));
      layer.stage.multipliers.push_back(
          {static_cast<int32_t>(Range{1 << 30, INT32_MAX}.Clamp(fraction + dice.Int(-1, 1))),
           exponent});
      layer.bias.push_back(sum + (dice.OneIn(8) ? dice.Int(-140, 140) : 0));
    }
    Bytes input(256);
    std::iota(input.begin(), input.end(), 0);
    return Trial<Convolution>{layer, {input}, type, 256 * channels};
  });
}

}  // namespace
}  // namespace bittrue::trials
