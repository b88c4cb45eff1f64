// Merged tasks and forwarded results must leave the memory that the plain steps leave.
#include <gtest/gtest.h>

#include "base/testing/dice.h"
#include "sim/ethosu/accesses.h"
#include "sim/ethosu/steps.h"

namespace bittrue::ethosu {
namespace {

using testing::Dice;

constexpr int64_t kTensorRoom = 4000;
constexpr Memory::Starts kArenaFirst{};

const Bytes& Noise() {
  static const Bytes noise = [] {
    Dice dice(0);
    Bytes bytes(1 << 17);
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(dice.Int(0, 255));
    return bytes;
  }();
  return noise;
}

// Layers in stripes and slices, as Vela would place them, but in so little memory that they run
// over each other, and with some addresses and parameters a little off.
class RandomStream {
 public:
  explicit RandomStream(int seed) : dice_(seed), call_{.constants = Noise()} {
    region_.size = dice_.Pick({16000, 40000, 100000});
    plan_.layout.arena_bytes = region_.size;
    stream_.call = &call_;
    tensors_.push_back(Tensor(dice_.Int(2, 12), dice_.Int(1, 5), dice_.Pick({8, 16, 32, 40})));
    for (int layer = 0; layer < 6; ++layer) AddLayer(layer == 5);
    // Only the last layer's result outlasts this, so that more writes can be left out.
    if (dice_.OneIn(2)) {
      stream_.operations.push_back(
          {.code = code::kDmaStart,
           .transfer = {{constants_}, {region_, kTensorRoom}, region_.size - kTensorRoom}});
    }
    Follow();
  }

  // The memory after each of two frames, and in an observed frame all that each operation wrote.
  std::vector<Bytes> Run(InstructionSet set, bool observed) const {
    const auto routines = MakeRoutines(plan_, assemblies_, set);
    Program program;
    const StepMaker maker(plan_, *routines, program);
    Bytes memory = ToBytes(std::span(Noise()).first(program.info(maker.memory()).bytes()));
    Bytes scratch;
    std::vector<Bytes> seen;
    for (int frame = 0; frame < 2; ++frame) {
      std::map<int, Bytes> results;
      for (int index = 0; index < std::ssize(stream_.operations); ++index) {
        std::vector<Step> steps;
        maker.Run(stream_, index, steps);
        for (const Step& step : steps) {
          scratch.resize(std::max(scratch.size(), step.kernel.scratch_bytes));
          if (observed || !step.only_when_observed)
            step.kernel.run({{}, std::array<void*, 1>{memory.data()}, scratch.data()});
        }
        for (int member = 0; observed && member <= index; ++member) {
          if (maker.LastOfTask(stream_, member) != index) continue;
          const FeatureMap& map = stream_.operations[member].output;
          if (!stream_.operations[member].is_kernel()) continue;
          Gather(map, {memory.data(), &kArenaFirst}, (results[member] = Bytes(map.bytes())).data());
        }
      }
      for (const auto& [index, result] : results) seen.push_back(result);
      seen.emplace_back(memory.begin(), memory.begin() + region_.size);
    }
    return seen;
  }

  std::shared_ptr<const Routines> Quick() const {
    return MakeRoutines(plan_, assemblies_, FindInstructionSet("auto"));
  }

 private:
  bool Strays() { return dice_.OneIn(25); }

  FeatureMap Tensor(int height, int width, int depth) {
    FeatureMap map = FeatureMap::Dense(region_, 0, ElementType::kInt8, height, width, depth);
    if (!dice_.OneIn(3)) {
      map.bricks = true;
      map.stride_x = 0;
      map.stride_c = 16 * width;
      map.stride_y = map.stride_c * DivideUp(depth, 16);
    }
    if (Strays()) map.stride_y += dice_.Pick({-16, 16});
    // Rows from `height0` on lie elsewhere, as in a rolling buffer.
    if (dice_.OneIn(4)) map.height0 = dice_.Int(1, height);
    for (int64_t& base : map.bases) base = 16 * dice_.Between(8, (region_.size - kTensorRoom) / 16);
    return map;
  }

  FeatureMap Part(const FeatureMap& whole, int y, int height, int c, int depth) {
    FeatureMap map = whole;
    map.height = height;
    map.depth = depth;
    map.height0 = y < whole.height0 ? whole.height0 - y : height;
    map.bases = {whole.OffsetOf(y, 0, c), 0, whole.OffsetOf(whole.height0, 0, c)};
    if (Strays()) map.bases[0] += dice_.Pick({-16, 16, 32});
    if (Strays() && map.bricks) map.stride_c += dice_.Pick({-16, 16});
    if (Strays() && !map.bricks) map.stride_x += dice_.Pick({-8, 8});
    if (Strays()) map.stride_y = 0;
    if (Strays()) map.zero_point = 3;
    return map;
  }

  // Some channels of a layer, without their maps.
  Operation Slice(Code code, int taps, int inputs, int depth) {
    Operation op{.code = code, .mode = code == code::kElementwise ? int{kAdd} : 0, .depth = depth};
    op.activation.range = RangeOf(ElementType::kInt8);
    op.scales = {{1, code == code::kElementwise ? 1 : 0}};
    if (!op.convolves()) return op;
    op.layout = {depth, code == code::kConv ? inputs : 1, taps, 1};
    op.layout.depthwise = code == code::kDepthwise;
    Weights weights;
    while (std::ssize(weights.values) < op.layout.count())
      weights.values.push_back(static_cast<int16_t>(dice_.Int(-9, 9)));
    op.weights = std::make_shared<Weights>(weights);
    op.scales.clear();
    while (std::ssize(op.bias) < depth) {
      op.bias.push_back(dice_.Int(-99, 99));
      op.scales.push_back({dice_.Between(1 << 30, INT32_MAX), code == code::kConv ? 36 : 34});
    }
    return op;
  }

  void AddTransfer() {
    Operation op{.code = code::kDmaStart};
    const auto anywhere = [&] {
      return Transfer::End{region_, dice_.Between(0, region_.size - 999)};
    };
    op.transfer = {dice_.OneIn(4) ? anywhere() : Transfer::End{constants_}, anywhere(),
                   dice_.Int(1, 256)};
    if (dice_.OneIn(8)) {
      op.transfer.columns = 2;
      op.transfer.target.column_stride = 700;
    }
    stream_.operations.push_back(op);
  }

  void AddLayer(bool is_last) {
    const FeatureMap any = tensors_[dice_.Int(0, static_cast<int>(tensors_.size()) - 1)];
    FeatureMap input = dice_.OneIn(4) ? any : tensors_.back();
    if (dice_.OneIn(8)) input.width = dice_.Int(1, input.width);
    const Code code = dice_.Pick({code::kConv, code::kDepthwise, code::kPool, code::kElementwise});
    WindowAxis rows{input.height, input.height};
    if (code != code::kElementwise) {
      rows.taps = dice_.Int(1, 3);
      rows.stride = dice_.Pick({1, 1, 1, 2});
      rows.padding = dice_.Int(0, rows.taps - 1);
      rows.output = DivideUp(input.height, rows.stride);
    }
    const int depth = code == code::kConv ? dice_.Pick({8, 16, 32, 40}) : input.depth;
    FeatureMap output = Tensor(rows.output, input.width, depth);
    if (dice_.OneIn(6)) output.bases = input.bases;
    // Only some rows of an earlier tensor, which later layers then read among the others.
    const bool patches = any.height == output.height && any.width == output.width &&
                         any.depth == depth && dice_.OneIn(2);
    if (patches) output = any;
    if (is_last) output.bases[0] = 128;
    const int stripe = dice_.Pick({1, 2, 3, 8}), slice = dice_.Pick({16, 48, 48});
    std::map<int, Operation> slices;
    for (int c = 0; c < depth; c += slice)
      slices[c] = Slice(code, rows.taps, input.depth, std::min(slice, depth - c));
    Assembly& assembly = assemblies_[0].emplace_back();
    for (int y = 0; y < output.height; y += stripe) {
      if (patches && dice_.OneIn(2)) continue;
      for (auto [c, op] : slices) {
        if (dice_.OneIn(4)) AddTransfer();
        op.height = std::min(stripe, output.height - y);
        op.width = output.width;
        op.window = {1, rows, {op.width, op.width}};
        WindowAxis& own = op.window.y;
        const int start = y * rows.stride - rows.padding, top = std::max(start, 0);
        own.output = op.height;
        own.padding = top - start;
        own.input = std::min<int>(start + own.Span(op.height), input.height) - top;
        if (code != code::kElementwise && own.input > 1 && Strays()) {
          --own.input;
          own.padding += dice_.Int(0, 1);
        }
        op.operands[0].map = code == code::kConv ? Part(input, top, own.input, 0, input.depth)
                                                 : Part(input, top, own.input, c, op.depth);
        if (code == code::kElementwise) {
          const bool fits =
              any.height >= input.height && any.width == input.width && any.depth == depth;
          op.operands[1].map = Part(fits ? any : input, y, op.height, c, op.depth);
        }
        op.output = Part(output, y, op.height, c, op.depth);
        if (Strays()) op.activation.zero_point = 5;
        if (Strays()) op.scales[0].shift += 1;
        assembly.pieces.push_back(
            {static_cast<int>(stream_.operations.size()), op.output, y, 0, c});
        stream_.operations.push_back(op);
      }
    }
    tensors_.push_back(output);
  }

  // What the planner would find.
  void Follow() {
    ByteSet all;
    all.Add(region_, 0, region_.size);
    plan_.history.Touch(all);
    for (const Operation& op : stream_.operations) {
      std::vector<Hazard> hazards;
      const Accesses accesses = AccessesOf(op, {.product = Product::kU85}, hazards);
      Sources& sources = stream_.sources.emplace_back();
      plan_.history.ForEachWriter(accesses.data, [&](WriterId id, Interval) {
        if (id > kNobody) sources.operations.insert(id - 1);
      });
      stream_.constant.push_back(op.is_transfer() && op.transfer.columns == 1 &&
                                 op.transfer.source.region != region_);
      plan_.history.Write(accesses.writes, static_cast<WriterId>(stream_.sources.size()));
    }
    stream_.outlasts.resize(stream_.operations.size());
    plan_.history.ForEachWriter(all, [&](WriterId id, Interval) {
      if (id > kNobody) stream_.outlasts[id - 1] = true;
    });
  }

  Dice dice_;
  Call call_;
  Region constants_{0, AddressIn(kConstants), std::ssize(Noise())}, region_{1, AddressIn(kArena)};
  Plan plan_;
  Stream& stream_ = plan_.streams[{0, 0}];
  Assemblies assemblies_;
  std::vector<FeatureMap> tensors_;
};

TEST(Forwarding, RandomStreamsLeaveThePlainMemory) {
  const InstructionSet best = FindInstructionSet("auto");
  int merged = 0, forwarded = 0, left_out = 0;
  for (int seed = 0; seed < 1500; ++seed) {
    const RandomStream stream(seed);
    for (const bool observed : {false, true}) {
      ASSERT_TRUE(stream.Run(best, observed) == stream.Run(InstructionSet::kReference, observed))
          << "seed " << seed << (observed ? ", observed" : "");
    }
    const auto routines = stream.Quick();
    for (const Schedule::Entry& entry : routines->begin()->second.entries) {
      merged += entry.task.merged ? 1 : 0;
      forwarded += entry.route.output ? 1 : 0;
      left_out += entry.route.output && !entry.route.must_write ? 1 : 0;
    }
  }
  EXPECT_GT(merged, 1000);
  EXPECT_GT(forwarded, 1000);
  EXPECT_GT(left_out, 50);
}

}  // namespace
}  // namespace bittrue::ethosu
