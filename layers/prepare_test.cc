#include "layers/prepare.h"

#include "layers/movement.h"
#include "layers/prepare_testing.h"
#include "layers/transposition.h"

namespace bittrue::trials {
namespace {

using enum ElementType;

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
  CompareWithReference(600, [](LayerDice& dice) {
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
  CompareWithReference(3000, [](LayerDice& dice) {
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
  CompareWithReference(1000, [](LayerDice& dice) {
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
  CompareWithReference(3000, [](LayerDice& dice) {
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
  CompareWithReference(2000, [](LayerDice& dice) {
    const ElementType type = dice.Type();
    const Requantization layer{type, dice.ZeroPoint(type), dice.Int(1, 300),
                               dice.Stage(dice.Type(), 8 * static_cast<int>(SizeOf(type)) + 1, 1)};
    return Trial<Requantization>{
        layer, {dice.Data(type, layer.count)}, layer.stage.type, layer.count};
  });
}

TEST(Simd, TableLookup) {
  CompareWithReference(100, [](LayerDice& dice) {
    const ElementType type = dice.Pick({kInt8, kUint8});
    const TableLookup layer = Tabulate(type, dice.Int(1, 700), [&](int32_t) {
      return dice.Between(RangeOf(type).min, RangeOf(type).max);
    });
    return Trial<TableLookup>{layer, {dice.Data(type, layer.count)}, type, layer.count};
  });
}

// An estimate or a split scale is wrong, if at all, for a few pairs in 65,536.
TEST(Simd, EveryPairOfBytes) {
  std::vector<Bytes> inputs(2);
  for (int pair = 0; pair < 1 << 16; ++pair) {
    inputs[0].push_back(static_cast<uint8_t>(pair));
    inputs[1].push_back(static_cast<uint8_t>(pair >> 8));
  }
  CompareWithReference(300, [&](LayerDice& dice) {
    using enum QuantizedBinary::Kind;
    const Shape shape = {1 << 16};
    QuantizedBinary layer{dice.Pick({kAdd, kAdd, kSubtract, kSubtract, kMultiply, kPrelu}),
                          dice.Pick({kInt8, kUint8}), Walk::Broadcast({shape, shape}, shape)};
    const int left_shift = dice.Pick({20, 20, 20, 16, 12});
    const bool sums = layer.kind == kAdd || layer.kind == kSubtract;
    layer.stage = dice.Stage(layer.input_type, sums ? left_shift + 7 : 14, 2);
    if (layer.kind == kPrelu) layer.stage.multipliers[0] = dice.Scale(-1);
    for (OperandScaling& side : layer.operands) {
      side = {dice.ZeroPoint(layer.input_type), left_shift,
              dice.OneIn(3) ? Multiplier{1 << 30, 0} : dice.Scale(-3), layer.stage.rounding};
    }
    return Trial<QuantizedBinary>{layer, inputs, layer.input_type, 1 << 16};
  });
}

TEST(Simd, BilinearResize) {
  Workers workers(3);
  const auto make = [](LayerDice& dice) {
    using enum BilinearResize::Method;
    const bool corners = dice.OneIn(3), centres = dice.OneIn(2);
    const int most = dice.OneIn(50) ? 150 : 20;
    const auto axis = [&] {
      return ResizeAxis{dice.Int(1, 12), dice.Int(1, most), corners, centres};
    };
    const BilinearResize layer{dice.Pick({kInt8, kUint8}),
                               dice.Int(1, 2),
                               dice.Int(1, 40),
                               axis(),
                               axis(),
                               dice.Pick({kReference, kReference, kTiesUp, kWeightsFirst, kQ11})};
    const int64_t planes = int64_t{layer.batches} * layer.channels;
    return Trial<BilinearResize>{layer,
                                 {dice.Data(layer.type, planes * layer.y.input * layer.x.input)},
                                 layer.type,
                                 planes * layer.y.output * layer.x.output};
  };
  CompareWithReference(600, make, &workers);
}

TEST(Simd, ArgExtreme) {
  CompareWithReference(400, [](LayerDice& dice) {
    const ArgExtreme layer{dice.OneIn(2),
                           dice.Pick({kInt8, kUint8}),
                           dice.Pick({kInt32, kInt64}),
                           {dice.Int(1, dice.OneIn(20) ? 2100 : 9),
                            dice.Pick({256, 257, dice.Int(1, 40), dice.Int(1, 256)}), 1}};
    Bytes input(layer.split.outer * layer.split.length);
    const int least = dice.Pick({0, 128, dice.Int(0, 255)}), span = dice.Pick({0, 3, 255});
    for (uint8_t& value : input) value = static_cast<uint8_t>(least + dice.Int(0, span));
    return Trial<ArgExtreme>{layer, {input}, layer.output_type, layer.split.outer};
  });
}

TEST(Simd, QuantizedReduction) {
  CompareWithReference(300, [](LayerDice& dice) {
    const Shape shape = {dice.Pick({1, 1, 1, 1, 2}), dice.Int(1, 60), dice.Int(16, 70)};
    const Shape kept = {shape[0], 1, shape[2]};
    const ElementType type = dice.Type();
    QuantizedReduction layer{false,
                             type,
                             dice.ZeroPoint(type),
                             {Walk::Broadcast({kept}, shape), ElementCount(kept), shape[1]},
                             dice.Stage(type, 8 * static_cast<int>(SizeOf(type)) + 4, 1)};
    return Trial<QuantizedReduction>{
        layer, {dice.Data(type, ElementCount(shape))}, type, ElementCount(kept)};
  });
}

}  // namespace
}  // namespace bittrue::trials
