// For tests: one body compares every instruction set with the reference kernel, with no tolerance.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/testing/dice.h"
#include "layers/prepare.h"
#include "layers/simd/drivers.h"
#include "layers/workers.h"

namespace bittrue::trials {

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

inline Bytes RunGuarded(const Kernel& kernel, const std::vector<Bytes>& inputs, size_t output_bytes,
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
void CompareWithReference(int trials, Make make, Workers* workers = nullptr) {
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

inline Window RandomWindow(LayerDice& dice, bool plain) {
  return {dice.Int(1, 2), dice.Axis(plain), dice.Axis(plain)};
}

}  // namespace bittrue::trials
