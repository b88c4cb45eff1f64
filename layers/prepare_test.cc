// One body holds every instruction set to the reference kernels, with no tolerance.
#include "layers/prepare.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/testing/dice.h"
#include "layers/movement.h"
#include "layers/reduction.h"
#include "layers/resize.h"
#include "layers/simd/drivers.h"
#include "layers/simd/folding.h"
#include "layers/transposition.h"
#include "layers/workers.h"

namespace bittrue {
namespace {

using enum ElementType;

// Ends at a page that faults, and has a pattern before it that must survive.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(size_t size)
      : page_(sysconf(_SC_PAGESIZE)), usable_(RoundUp(size + kMargin, page_)), size_(size) {
    start_ = static_cast<uint8_t*>(
        mmap(nullptr, usable_ + page_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(start_ + usable_, page_, PROT_NONE);
    std::fill_n(start_, usable_, kPattern);
  }
  ~GuardedBuffer() {
    EXPECT_EQ(std::count(data() - kMargin, data(), kPattern), kMargin)
        << "written before its start";
    munmap(start_, usable_ + page_);
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;

  uint8_t* data() const { return start_ + usable_ - size_; }

 private:
  static constexpr int kMargin = 64;
  static constexpr uint8_t kPattern = 0xA5;
  size_t page_, usable_, size_;
  uint8_t* start_;
};

Bytes RunGuarded(const Kernel& kernel, const std::vector<Bytes>& inputs, size_t output_bytes,
                 Workers* workers = nullptr) {
  std::vector<std::unique_ptr<GuardedBuffer>> buffers;
  std::vector<const void*> pointers;
  for (const Bytes& input : inputs) {
    buffers.push_back(std::make_unique<GuardedBuffer>(input.size()));
    std::copy(input.begin(), input.end(), buffers.back()->data());
    pointers.push_back(buffers.back()->data());
  }
  const GuardedBuffer output(output_bytes);
  const GuardedBuffer scratch(kernel.scratch_bytes);
  kernel.run({pointers, std::array<void*, 1>{output.data()}, scratch.data(), workers});
  return ToBytes({output.data(), output_bytes});
}

class LayerDice : public testing::Dice {
 public:
  using Dice::Dice;

  // Powers of two make ties common. `exponent` is where results stay inside the output's range.
  Multiplier Scale(int exponent) {
    const auto fraction =
        static_cast<int32_t>(Pick<int64_t>({1 << 30, INT32_MAX, Between(1 << 30, INT32_MAX)}));
    if (OneIn(40)) return Pick<Multiplier>({{0, 0}, {-fraction, -3}, {fraction, Int(-31, 30)}});
    return {fraction, std::clamp(exponent + Int(-2, 2), -31, 30),
            OneIn(2) ? 0 : Int(-(1 << 22), 1 << 22)};
  }
  Rounding Rule() {
    return Pick({Rounding::kDouble, Rounding::kDouble, Rounding::kDoubleTiesUp, Rounding::kSingle,
                 Rounding::kQ15, Rounding::kDoubleTruncate, Rounding::kTruncate, Rounding::kFloat32,
                 Rounding::kFloat64, Rounding::kShiftFirst});
  }

  // For sums of about `bits` bits.
  OutputStage Stage(ElementType type, int bits, int multipliers) {
    OutputStage stage{type, {}, Rule(), ZeroPoint(type), RangeOf(type)};
    while (std::ssize(stage.multipliers) < multipliers) {
      stage.multipliers.push_back(Scale(std::min(8 * static_cast<int>(SizeOf(type)) - bits, 8)));
    }
    if (OneIn(6)) stage.first_tail_channel = Int(0, 20);
    if (OneIn(3)) stage.range.min = stage.zero_point;
    if (OneIn(3)) stage.range.max = Between(stage.range.min, stage.range.max);
    return stage;
  }

  WindowAxis Axis(bool plain) {
    WindowAxis axis{Int(1, 11), 0, Pick({1, 1, 2, 3, 3, 5}), Pick({1, 1, 2, 3})};
    axis.padding = Int(0, axis.taps - 1);
    axis.output = Int(1, (axis.input + axis.padding - 1) / axis.stride + 1);
    if (plain) return axis;
    axis.dilation = Pick({1, 1, 1, 2, 3});
    axis.spacing = Pick({1, 1, 1, 1, 2, 3});
    axis.padding += Pick({0, 0, 0, -1, 3});
    axis.output += Pick({0, 0, 2});
    return axis;
  }
};

template <class Description>
struct Trial {
  Description layer;
  std::vector<Bytes> inputs;
  ElementType output_type;
  int64_t outputs;
};

template <class Make>
void HoldToReference(int trials, Make make, Workers* workers = nullptr) {
  if (AvailableInstructionSets().size() == 1) GTEST_SKIP() << "this processor has no SIMD kernels";
  int vectorized = 0;
  for (int seed = 0; seed < trials; ++seed) {
    LayerDice dice(seed);
    const auto [layer, inputs, type, count] = make(dice);
    const size_t bytes = count * SizeOf(type);
    const Bytes expected = RunGuarded(ReferenceKernel(layer), inputs, bytes);
    for (const InstructionSet set : AvailableInstructionSets()) {
      if (set == InstructionSet::kReference) continue;
      const Bytes actual = RunGuarded(Prepare(layer, set), inputs, bytes, workers);
      const size_t at =
          (std::mismatch(actual.begin(), actual.end(), expected.begin()).first - actual.begin()) /
          SizeOf(type);
      ASSERT_TRUE(actual == expected) << Name(set) << ", seed " << seed << ", element " << at
                                      << ": expected " << LoadInteger(type, expected.data(), at)
                                      << ", found " << LoadInteger(type, actual.data(), at);
    }
    vectorized +=
        simd::Vectorize(layer, *simd::MicrokernelsFor(AvailableInstructionSets().back())) ? 1 : 0;
  }
  EXPECT_GT(vectorized, trials / 2)
      << "most trials fell back to the reference, so little was tested";
}

Trial<Convolution> ConvolutionTrial(LayerDice& dice, const ConvolutionGeometry& geometry) {
  Convolution layer{geometry, dice.Type()};
  layer.input_zero_point = dice.ZeroPoint(layer.input_type);
  const int weight_bits = dice.Pick({4, 8, 8, 8, 9, 12, 16});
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

Window RandomWindow(LayerDice& dice, bool plain) {
  return {dice.Int(1, 2), dice.Axis(plain), dice.Axis(plain)};
}

TEST(Simd, Convolution) {
  HoldToReference(600, [](LayerDice& dice) {
    const int groups = dice.Pick({1, 1, 1, 2, 3});
    return ConvolutionTrial(dice, {RandomWindow(dice, false), groups * dice.Int(1, 19),
                                   groups * dice.Int(1, 35), groups});
  });
}

TEST(Simd, UnsignedWordsAndSaturatingStages) {
  HoldToReference(600, [](LayerDice& dice) {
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

TEST(OutputStage, SaturatesSlopesAndCutsOff) {
  const auto stage = [](ElementType type, int shift) {
    return OutputStage{.type = type,
                       .multipliers = {{1 << 30, 1 - shift}},
                       .rounding = Rounding::kSingle,
                       .range = RangeOf(type),
                       .saturates = true};
  };
  EXPECT_EQ(stage(kInt8, 1).Apply(int64_t{1} << 33), 127);
  EXPECT_EQ(stage(kInt8, 1).Apply(-(int64_t{1} << 33)), -128);
  OutputStage cut = stage(kUint8, 16);
  EXPECT_EQ(cut.Apply(12570000), 192);
  cut.dropped_bits = 8;
  EXPECT_EQ(cut.Apply(12570000), 191);
  // -1001 * 65 / 256 is -254.2, which goes down to -255; an eighth of that is -31.9.
  OutputStage sloped = stage(kInt8, 3);
  sloped.slopes = {65};
  sloped.slope_shift = 8;
  EXPECT_EQ(sloped.Sloped(-1001, 0), -255);
  EXPECT_EQ(sloped.Apply(-1001), -32);
  EXPECT_EQ(sloped.Apply(1001), 125);
}

TEST(Transposition, MovesEveryElementWithThreads) {
  Workers workers(3);
  for (int seed = 0; seed < 200; ++seed) {
    LayerDice dice(seed);
    const auto side = [&] { return dice.Int(1, seed == 0 ? 900 : dice.Pick({20, 150})); };
    const Transposition layer{dice.Int(1, 2), side(), side(), size_t{1} << dice.Int(0, 3)};
    const Bytes input = dice.Data(kUint8, static_cast<int64_t>(layer.bytes()));
    const Shape shape = {static_cast<int>(layer.batches), static_cast<int>(layer.columns),
                         static_cast<int>(layer.rows)};
    const Rearrangement plain = DenseCopy(layer.element_size, shape,
                                          {0, 0, {layer.rows * layer.columns, 1, layer.columns}});
    ASSERT_TRUE(RunGuarded(ReferenceKernel(layer), {input}, input.size(), &workers) ==
                RunGuarded(ReferenceKernel(plain), {input}, input.size()))
        << "seed " << seed;
  }
}

TEST(Simd, Depthwise) {
  HoldToReference(600, [](LayerDice& dice) {
    const int channels = dice.Int(1, 50);
    return ConvolutionTrial(
        dice, {RandomWindow(dice, false), channels, channels * dice.Pick({1, 1, 1, 2}), channels});
  });
}

TEST(Simd, FewChannelsInLongRows) {
  int folded = 0;
  HoldToReference(600, [&](LayerDice& dice) {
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
  HoldToReference(300, [](LayerDice& dice) {
    return ConvolutionTrial(
        dice, MatrixGeometry(dice.Int(1, 14), dice.Int(1, dice.Pick({40, 1500})), dice.Int(1, 35)));
  });
}

TEST(Simd, ConvolutionOverSeveralBands) {
  HoldToReference(12, [](LayerDice& dice) {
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
  HoldToReference(8, make, &workers);
}

TEST(Reference, ThreadsShareRows) {
  Workers workers(3);
  const std::vector<Bytes> inputs = {LayerDice(1).Data(kUint8, 150'000)};
  const auto expect_same = [&](const Kernel& kernel, size_t bytes) {
    EXPECT_TRUE(RunGuarded(kernel, inputs, bytes, &workers) == RunGuarded(kernel, inputs, bytes));
  };
  expect_same(ReferenceKernel(ArgExtreme{true, kUint8, kInt32, {1000, 30, 5}}), 4 * 5000);
  BilinearResize resize;
  resize.type = kUint8;
  resize.batches = 2;
  resize.channels = 21;
  resize.y = resize.x = {9, 65};
  expect_same(ReferenceKernel(resize), 2 * 65 * 65 * 21);
}

TEST(Simd, Pooling) {
  HoldToReference(600, [](LayerDice& dice) {
    Pooling layer{dice.Pick({Pooling::Kind::kMaximum, Pooling::Kind::kAverage}), dice.Type(),
                  RandomWindow(dice, true), dice.Int(1, 40)};
    layer.range = dice.Stage(layer.type, 0, 1).range;
    const Bytes input =
        dice.Data(layer.type, layer.window.InputPixel(layer.window.batches, 0, 0) * layer.channels);
    return Trial<Pooling>{
        layer, {input}, layer.type, layer.window.output_pixels() * layer.channels};
  });
}

TEST(Simd, Elementwise) {
  HoldToReference(3000, [](LayerDice& dice) {
    using enum QuantizedBinary::Kind;
    const Shape shape = {dice.Int(1, 3), dice.Int(1, dice.OneIn(10) ? 60 : 4), dice.Int(1, 40)};
    std::vector<Shape> shapes(2, shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (dice.OneIn(3)) shapes[dice.Int(0, 1)][axis] = 1;
    }
    QuantizedBinary layer{dice.Pick({kAdd, kSubtract, kSquaredDifference, kMultiply, kPrelu}),
                          dice.Type(), Walk::Broadcast(shapes, shape)};
    const int bits = 8 * static_cast<int>(SizeOf(layer.input_type));
    const bool sums = layer.kind == kAdd || layer.kind == kSubtract;
    const int left_shift = sums                                            ? (bits == 8 ? 20 : 15)
                           : layer.kind == kSquaredDifference && bits == 8 ? 7
                                                                           : 0;
    layer.stage =
        dice.Stage(layer.input_type, sums ? bits + left_shift : 2 * (bits + left_shift), 2);
    if (layer.kind == kPrelu) layer.stage.multipliers[0] = dice.Scale(-1);
    std::vector<Bytes> inputs;
    for (size_t side = 0; side < 2; ++side) {
      layer.operands[side] = {dice.ZeroPoint(layer.input_type), left_shift, dice.Scale(-2),
                              dice.OneIn(4) ? dice.Rule() : layer.stage.rounding};
      inputs.push_back(dice.Data(layer.input_type, ElementCount(shapes[side])));
    }
    return Trial<QuantizedBinary>{layer, inputs, layer.input_type, ElementCount(shape)};
  });
}

TEST(Simd, ScaledBinary) {
  HoldToReference(1000, [](LayerDice& dice) {
    const auto scale = [&](int lost_bits) {
      const int bits = dice.Pick({0, 12, 30});
      const int shift = bits + lost_bits + dice.Int(0, 2);
      const Range addends{0, (int64_t{1} << shift) - 1};
      return FixedScale{static_cast<int32_t>(dice.Value({1 << bits, (int64_t{2} << bits) - 1})),
                        shift, dice.Value(addends), dice.Value(addends)};
    };
    const Shape shape = {dice.Int(1, 30), dice.Int(1, 40)};
    std::vector<Shape> shapes = {shape, {dice.Pick({1, shape[0]}), dice.Pick({1, shape[1]})}};
    ScaledBinary layer{static_cast<ScaledBinary::Kind>(dice.Int(0, 6)),
                       Walk::Broadcast(shapes, shape)};
    std::vector<Bytes> inputs;
    for (size_t side = 0; side < 2; ++side) {
      const ElementType type = side == 0 ? dice.Type() : dice.Pick({kInt8, kUint8});
      layer.operands[side] = {type, dice.ZeroPoint(type), scale(0)};
      inputs.push_back(dice.Data(type, ElementCount(shapes[side])));
    }
    if (layer.kind == ScaledBinary::Kind::kFirst) layer.operands[0].scale = {};
    const OutputStage stage = dice.Stage(dice.Type(), 0, 0);
    layer.scale = scale(dice.Pick({0, 8}));
    layer.type = stage.type;
    layer.zero_point = stage.zero_point;
    layer.range = stage.range;
    return Trial<ScaledBinary>{layer, inputs, layer.type, ElementCount(shape)};
  });
}

TEST(Simd, WeightedFold) {
  using enum WeightedFold::Kind;
  HoldToReference(3000, [](LayerDice& dice) {
    const int bits = dice.Pick({1, 7, 7, 7, 14, 23});
    WeightedFold layer{.kind = dice.Pick({kSum, kSum, kProduct, kMinimum, kMaximum}),
                       .shape = {dice.Int(1, 3), dice.Int(1, 100)},
                       .bias = dice.OneIn(2) ? 0 : dice.Value({-(1 << 17), 1 << 17}),
                       .stage = dice.Stage(dice.Type(), 0, 0)};
    layer.stage.multipliers = {
        {dice.Pick({0, 1, 1, 128, 201}) << 23, 8 - dice.Pick({0, 8, bits + 8, 39})}};
    layer.stage.rounding = Rounding::kSingle;
    layer.stage.saturates = true;
    layer.stage.dropped_bits = dice.OneIn(4) ? 8 : 0;
    std::vector<Bytes> inputs;
    for (int terms = layer.kind == kProduct ? 2 : dice.Pick({1, 2, 2, 3}); terms > 0; --terms) {
      const ElementType type = dice.Type();
      Shape shape = layer.shape;
      if (dice.OneIn(3)) shape[dice.Int(0, 1)] = 1;
      const int64_t weight = dice.Value({dice.OneIn(4) ? -(1 << bits) : 0, (1 << bits) - 1});
      layer.terms.push_back({type, shape, layer.kind == kProduct ? 1 : static_cast<int32_t>(weight),
                             dice.ZeroPoint(type)});
      inputs.push_back(dice.Data(type, ElementCount(shape)));
    }
    return Trial<WeightedFold>{layer, inputs, layer.stage.type, ElementCount(layer.shape)};
  });
}

TEST(Preambles, EachInputPassesThroughItsOwn) {
  const auto sum_of = [](std::vector<WeightedFold::Term> terms, ElementType type, int shift) {
    return ReferenceKernel(
        WeightedFold{.terms = std::move(terms),
                     .shape = {2},
                     .stage = {type, {{1 << 30, 1 - shift}}, Rounding::kSingle, 0, RangeOf(type)}});
  };
  const auto times = [&](int32_t weight) {
    return Preamble{sum_of({{kInt8, {2}, weight}}, kInt16, 1), 4};
  };
  const Kernel sum = sum_of({{kInt16, {2}}, {kInt16, {2}}}, kUint8, 0);
  // 3 * 1 / 2 and 3 * -1 / 2 round up, to 2 and -1.
  EXPECT_EQ(RunGuarded(WithPreambles({times(3), times(20)}, sum), {{1, 255}, {5, 7}}, 2),
            (Bytes{52, 69}));
}

TEST(Simd, Requantization) {
  HoldToReference(2000, [](LayerDice& dice) {
    const ElementType type = dice.Type();
    const Requantization layer{type, dice.ZeroPoint(type), dice.Int(1, 300),
                               dice.Stage(dice.Type(), 8 * static_cast<int>(SizeOf(type)) + 1, 1)};
    return Trial<Requantization>{
        layer, {dice.Data(type, layer.count)}, layer.stage.type, layer.count};
  });
}

TEST(Simd, TableLookup) {
  HoldToReference(100, [](LayerDice& dice) {
    const ElementType type = dice.Pick({kInt8, kUint8});
    const TableLookup layer = Tabulate(type, dice.Int(1, 700), [&](int32_t) {
      return dice.Between(RangeOf(type).min, RangeOf(type).max);
    });
    return Trial<TableLookup>{layer, {dice.Data(type, layer.count)}, type, layer.count};
  });
}

}  // namespace
}  // namespace bittrue
