// Random operations, also of forms that Vela never writes: shortcuts must equal the plain routines.
#include <gtest/gtest.h>

#include "base/testing/dice.h"
#include "sim/ethosu/routine.h"

namespace bittrue::ethosu {
namespace {

using testing::Dice;

constexpr int64_t kArenaBytes = 3 << 15;
constexpr Memory::Starts kStarts{};

FeatureMap RandomMap(Dice& dice, int third, ElementType type, int height, int width, int depth) {
  FeatureMap map = FeatureMap::Dense({1, AddressIn(kArena), kArenaBytes}, third * kArenaBytes / 3,
                                     type, height, width, depth);
  map.zero_point = dice.OneIn(3) ? 0 : dice.ZeroPoint(type);
  return map;
}

Scale RandomScale(Dice& dice, int lost_bits) {
  const int bits = dice.Pick({0, 0, 8, 30, 30, 31});
  const int64_t least = int64_t{1} << bits;
  return {dice.OneIn(2) ? least : dice.Between(least, 2 * least - 1),
          dice.OneIn(20) ? dice.Pick({0, 62, 63}) : std::max(bits + lost_bits + dice.Int(-1, 2), 0),
          static_cast<RoundingMode>(dice.OneIn(2) ? dice.Int(0, 1) : dice.Int(0, 5)),
          dice.OneIn(4) ? dice.Int(0, 20) : 0};
}

Operation RandomOperation(Dice& dice, Code code, int mode, ElementType output, int height,
                          int width, int depth) {
  Operation op{.code = code, .mode = mode, .height = height, .width = width, .depth = depth};
  op.output = RandomMap(dice, 2, output, height, width, depth);
  op.activation.zero_point = op.output.zero_point;
  if (!dice.OneIn(20)) op.activation.range = RangeOf(output);
  if (dice.OneIn(3))
    op.activation.range = {op.output.zero_point, op.output.zero_point + int64_t{90}};
  if (SizeOf(output) == 1 && dice.OneIn(5)) {
    op.activation.function = Activation::Function::kLookUp;
    op.activation.indices = RangeOf(output);
    op.activation.table = dice.Data(output, 256);
  }
  return op;
}

Operation Windowed(Dice& dice, Code code, int mode) {
  const auto axis = [&] {
    WindowAxis made{1, dice.Int(1, 4), dice.Int(1, 4), dice.Int(1, 2)};
    made.padding = dice.OneIn(3) ? dice.Int(0, made.taps - 1) : 0;
    made.input = static_cast<int>(made.Span(made.output)) - made.padding;
    return made;
  };
  const Window window{1, axis(), axis()};
  const ElementType type = dice.Type();
  Operation op = RandomOperation(dice, code, mode, dice.OneIn(3) ? dice.Type() : type,
                                 window.y.output, window.x.output, dice.Int(1, 40));
  op.window = window;
  op.operands[0].map = RandomMap(dice, 0, type, window.y.input, window.x.input, op.depth);
  return op;
}

Bytes After(const Operation& op, InstructionSet set, Bytes arena) {
  const Computation computation = ComputationMaker(set).Make(op);
  const Routine routine(op, computation, PlacesOf(op));
  Bytes scratch(routine.scratch_bytes());
  const bool sound = routine.Run({arena.data(), &kStarts}, scratch.data(), nullptr);
  arena.push_back(sound ? 1 : 0);
  return arena;
}

// `is_quick` says whether an operation has a shortcut.
template <class Make, class IsQuick>
void CompareWithPlain(Make make, IsQuick is_quick) {
  constexpr int kTrials = 600;
  const Bytes arena = Dice(0).Data(ElementType::kUint8, kArenaBytes);
  const InstructionSet best = FindInstructionSet("auto");
  int quick = 0;
  for (int seed = 0; seed < kTrials; ++seed) {
    Dice dice(seed);
    const Operation op = make(dice);
    ASSERT_TRUE(After(op, best, arena) == After(op, InstructionSet::kReference, arena))
        << "seed " << seed;
    quick += is_quick(op, best) ? 1 : 0;
  }
  EXPECT_GT(quick, kTrials / 10) << "few trials had a shortcut, so little was tested";
}

TEST(Shortcuts, Elementwise) {
  const auto make = [](Dice& dice) {
    Operation op = RandomOperation(dice, code::kElementwise, dice.Int(kMul, kLeakyRelu),
                                   dice.Type(), dice.Int(1, 4), dice.Int(1, 30), dice.Int(1, 40));
    const int gain = op.mode == kMul ? 0 : dice.Pick({0, 0, 14});
    for (int k = 0; k < 2; ++k) {
      const auto size = [&](int whole) { return k == 1 && dice.OneIn(3) ? 1 : whole; };
      Operand& operand = op.operands[k];
      if (op.mode != kMul) operand.scale = RandomScale(dice, -gain);
      if (k == 1 && (op.mode == kLeakyRelu || dice.OneIn(5))) {
        operand.scalar = dice.Value({-300, 300});
      } else {
        operand.map =
            RandomMap(dice, k, dice.Type(), size(op.height), size(op.width), size(op.depth));
      }
    }
    op.scales = {RandomScale(dice, op.mode == kMul ? 8 : gain)};
    return op;
  };
  CompareWithPlain(make, ElementwiseShortcut);
}

TEST(Shortcuts, Pools) {
  const auto make = [](Dice& dice) {
    Operation op = Windowed(dice, code::kPool, dice.Pick({kPoolMax, kPoolAverage, kPoolSum}));
    if (dice.OneIn(2)) op.operands[0].map->zero_point = op.activation.zero_point = 0;
    op.divides = op.mode == kPoolAverage && dice.OneIn(2);
    if (op.mode == kPoolMax || op.divides) {
      if (dice.OneIn(2)) op.scales = {RandomScale(dice, 0)};
      return op;
    }
    // A reciprocal that is just precise enough, or not.
    const int shift = dice.Int(6, 31);
    op.scales = {{(int64_t{1} << shift) / (op.window.y.taps * op.window.x.taps) + 1, shift}};
    return op;
  };
  CompareWithPlain(make, PoolShortcut);
}

TEST(Shortcuts, RowMaxima) {
  const auto make = [](Dice& dice) {
    const ElementType type = dice.Type();
    const int rows = dice.Int(1, 50), length = dice.Int(1, 50);
    Operation op = RandomOperation(dice, code::kPool, kPoolMax, type, rows, 1, 1);
    op.window = {1, {rows, rows}, {length, 1, length}};
    op.operands[0].map = RandomMap(dice, 0, type, rows, length, 1);
    if (dice.OneIn(2)) op.operands[0].map->zero_point = op.activation.zero_point;
    return op;
  };
  CompareWithPlain(make, [](const Operation& op, InstructionSet) {
    return RowMaximaOf({Pooling::Kind::kMaximum, op.output.type, op.window});
  });
}

// A pool of one tap, or any elementwise operation with a scalar on either side.
Operation MappingOperation(Dice& dice, ElementType input, int height, int width, int depth) {
  const bool pools = dice.OneIn(3);
  const int mode = pools
                       ? dice.Pick({kPoolMax, kPoolAverage, kPoolSum, kPoolMin, kPoolReduceSum})
                       : dice.Pick({dice.Int(kMul, kLogicalShiftRight), int{kGreater}, int{kXor}});
  Operation op =
      RandomOperation(dice, pools ? code::kPool : code::kElementwise, mode,
                      dice.OneIn(3) ? ElementType::kInt32 : dice.Type(), height, width, depth);
  op.window = {1, {height, height}, {width, width}};
  op.scales = {RandomScale(dice, 0)};
  for (Operand& operand : op.operands) operand = {{}, dice.Value({-9, 9}), RandomScale(dice, 0)};
  op.operands[pools ? 0 : dice.Int(0, 1)].map = RandomMap(dice, 0, input, height, width, depth);
  return op;
}

TEST(Shortcuts, TablesOfBytes) {
  const auto make = [](Dice& dice) {
    return MappingOperation(dice, dice.Pick({ElementType::kInt8, ElementType::kUint8}),
                            dice.Int(1, 8), dice.Int(1, 20), dice.Int(1, 40));
  };
  CompareWithPlain(make, TableShortcut);
}

TEST(Shortcuts, TablesOfWords) {
  constexpr int64_t kBytes = 1 << 20;
  const Bytes arena = Dice(0).Data(ElementType::kUint8, kBytes);
  const InstructionSet best = FindInstructionSet("auto");
  int quick = 0;
  for (int seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    Operation op =
        MappingOperation(dice, dice.Pick({ElementType::kInt16, ElementType::kUint16}), 67, 101, 20);
    op.output.region.size = kBytes;
    op.output.bases[0] = 300000;
    for (Operand& operand : op.operands) {
      if (operand.map) operand.map->region.size = kBytes;
    }
    ASSERT_TRUE(After(op, best, arena) == After(op, InstructionSet::kReference, arena))
        << "seed " << seed;
    quick += TableShortcut(op, best) && !ElementwiseShortcut(op, best) ? 1 : 0;
  }
  EXPECT_GT(quick, 10);
}

TEST(Shortcuts, ArgMax) {
  const auto make = [](Dice& dice) {
    const bool along_x = dice.OneIn(2);
    const int length = dice.Int(1, 21), lines = dice.Int(1, 9);
    Operation op = RandomOperation(dice, code::kPool, along_x ? kArgMaxX : kArgMaxY,
                                   dice.Pick({ElementType::kInt16, ElementType::kInt32}),
                                   along_x ? lines : 1, along_x ? 1 : lines, dice.Int(1, 20));
    (along_x ? op.window.x : op.window.y) = {length, 1, length};
    (along_x ? op.window.y : op.window.x) = {lines, lines};
    op.operands[0].map =
        RandomMap(dice, 0, dice.Type(), op.window.y.input, op.window.x.input, op.depth);
    op.scales = {{1, dice.OneIn(9) ? 15 : 16}};
    if (!dice.OneIn(4)) op.activation = {};
    if (dice.OneIn(3))
      op.output = FeatureMap::Dense(op.output.region, op.output.bases[0], ElementType::kInt64,
                                    op.height, op.width, op.depth);
    return op;
  };
  CompareWithPlain(make, ArgMaxShortcut);
}

TEST(Shortcuts, Resize) {
  const auto make = [](Dice& dice) {
    const ElementType type = dice.Type();
    Operation op = RandomOperation(dice, code::kResize, dice.Int(kBilinear, kNearest), type,
                                   dice.Int(1, 9), dice.Int(1, 30), dice.Int(1, 25));
    op.operands[0].map = RandomMap(dice, 0, type, dice.Int(1, 4), dice.Int(1, 6), op.depth);
    int bits = 0;
    for (ResizeSteps& steps : op.resize) {
      const int own = dice.Int(0, dice.Pick({4, 4, 11}));
      steps = {(1 << own) + (dice.OneIn(5) ? 1 : 0), dice.Int(1, dice.Pick({1, 1, 3}) << own),
               dice.Int(-3, 3)};
      bits += op.mode == kNearest ? 0 : own;
    }
    op.scales = {RandomScale(dice, 16 + bits)};
    return op;
  };
  CompareWithPlain(make, [](const Operation& op, InstructionSet) { return ResizeShortcut(op); });
}

TEST(Shortcuts, DepthwiseAsASum) {
  const auto make = [](Dice& dice) {
    const int height = dice.Int(1, 6), width = dice.Int(1, 30), depth = dice.Int(1, 40);
    Operation op = RandomOperation(dice, code::kDepthwise, 0, dice.Type(), height, width, depth);
    op.window = {1, {height, height}, {width, width}};
    op.operands[0].map = RandomMap(dice, 0, dice.Type(), height, width, depth);
    op.layout = {depth, 1, 1, 1};
    op.layout.depthwise = true;
    Weights weights{
        std::vector(depth, static_cast<int16_t>(dice.Pick({1, 128, dice.Int(-255, 255)})))};
    op.scales.assign(depth, RandomScale(dice, dice.Int(0, 9)));
    while (std::ssize(op.bias) < depth)
      op.bias.push_back(dice.Value({-32768, 32767}) >> dice.Int(0, 12));
    if (dice.OneIn(9)) weights.values.back() += 1;
    if (dice.OneIn(9)) op.scales.back().shift ^= 1;
    if (dice.OneIn(9)) op.bias.back() = 32768;
    op.weights = std::make_shared<Weights>(weights);
    return op;
  };
  CompareWithPlain(make, [](const Operation& op, InstructionSet set) {
    return IsFinishedByCore(op) && ScaledSumOf(op, std::array{&op}, set);
  });
}

// Every instruction set takes the core's stage where it can. Initial sums rule that out.
TEST(Shortcuts, ConvolutionsThatTheCoreFinishes) {
  Bytes arena = Dice(0).Data(ElementType::kUint8, kArenaBytes);
  std::fill_n(&arena[kArenaBytes / 3], kArenaBytes / 3, 0);
  int finished = 0;
  for (int seed = 0; seed < 600; ++seed) {
    Dice dice(seed);
    Operation op = Windowed(dice, code::kDepthwise, 0);
    op.layout = {op.depth, 1, op.window.y.taps, op.window.x.taps};
    op.layout.depthwise = true;
    Weights weights;
    while (std::ssize(weights.values) < op.layout.count())
      weights.values.push_back(static_cast<int16_t>(dice.Value({-255, 255})));
    op.weights = std::make_shared<Weights>(weights);
    const auto mode = static_cast<RoundingMode>(dice.Int(0, 1));
    op.scales.clear();
    while (std::ssize(op.scales) < op.depth) {
      op.scales.push_back(dice.Pick<Scale>({{dice.Between(1 << 30, INT32_MAX), 39, mode},
                                            {dice.Between(1 << 30, INT32_MAX), 63, mode},
                                            {dice.Between(0, 3), 0, mode}}));
      op.bias.push_back(op.scales.back().shift == 63 ? -(1 << 30) : dice.Value({-9000, 9000}));
    }
    Operation plain = op;
    plain.initial = RandomMap(dice, 1, ElementType::kInt32, op.height, op.width, op.depth);
    plain.initial->zero_point = 0;
    ASSERT_TRUE(After(op, FindInstructionSet("auto"), arena) ==
                After(plain, InstructionSet::kReference, arena))
        << "seed " << seed;
    finished += IsFinishedByCore(op) ? 1 : 0;
  }
  EXPECT_GT(finished, 200);
}

TEST(FeatureMaps, AreCopiedAsTheirAddressesSay) {
  Bytes arena = Dice(0).Data(ElementType::kUint8, kArenaBytes);
  for (int seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    FeatureMap map =
        RandomMap(dice, 0, dice.Type(), dice.Int(1, 5), dice.Int(1, 6), dice.Int(1, 90));
    map.bricks = dice.OneIn(2);
    map.stride_c = 16 * map.element_size() * map.width;
    if (map.bricks) map.stride_y = map.stride_c * DivideUp(map.depth, 16);
    map.width0 = dice.Int(1, 8);
    map.height0 = dice.Int(1, 6);
    map.height1 = dice.Int(1, 6);
    map.bases = {48000, 16000, 32000, 0};

    Bytes dense(map.bytes()), written(kArenaBytes), expected(kArenaBytes);
    Gather(map, {arena.data(), &kStarts}, dense.data());
    Scatter(map, {written.data(), &kStarts}, dense.data());
    for (int64_t i = 0; i < map.bytes(); ++i) {
      const auto element = static_cast<int>(i / map.element_size());
      const int pixel = element / map.depth;
      const int64_t at = map.OffsetOf(pixel / map.width, pixel % map.width, element % map.depth) +
                         i % map.element_size();
      ASSERT_EQ(dense[i], arena[at]) << "seed " << seed;
      expected[at] = dense[i];
    }
    ASSERT_TRUE(written == expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace bittrue::ethosu
