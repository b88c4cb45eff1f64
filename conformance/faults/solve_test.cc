// The solvers and signatures, against devices that are written out here as plain loops.
#include "conformance/faults/solve.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/testing/dice.h"
#include "base/text.h"
#include "conformance/faults/hints.h"
#include "conformance/faults/signatures.h"

namespace bittrue {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int kSide = 16, kInputs = 4, kOutputs = 12, kDepth = 9 * kInputs, kZero = -20;

// A 3x3 convolution with SAME padding, which rounds once with ties up.
struct PlainDevice {
  std::vector<int> input, weights;
  std::vector<double> bias, scale;
  int input_zero = 5, padding = 5, output_zero = kZero, low = -128, high = 127, inputs = kInputs;

  explicit PlainDevice(int seed = 1) {
    testing::Dice dice(seed);
    for (int k = 0; k < kSide * kSide * kInputs; ++k) input.push_back(dice.Int(-100, 100));
    for (int k = 0; k < kOutputs * kDepth; ++k) weights.push_back(dice.Int(-100, 100));
    for (int c = 0; c < kOutputs; ++c) {
      bias.push_back(dice.Int(-20000, 20000));
      scale.push_back(dice.Int(1000, 2000) * 0x1p-20);
    }
  }

  double Sum(int y, int x, int c) const {
    double sum = bias[c];
    for (int tap = 0; tap < 9; ++tap) {
      const int row = y + tap / 3 - 1, column = x + tap % 3 - 1;
      const bool inside = row >= 0 && row < kSide && column >= 0 && column < kSide;
      for (int i = 0; i < inputs; ++i) {
        const int value = inside ? input[(row * kSide + column) * kInputs + i] : padding;
        sum += (value - input_zero) * weights[c * kDepth + tap * kInputs + i];
      }
    }
    return sum;
  }

  Bytes Run() const {
    Bytes output;
    for (int i = 0; i < kSide * kSide * kOutputs; ++i) {
      const int c = i % kOutputs, pixel = i / kOutputs;
      const double value = std::floor(Sum(pixel / kSide, pixel % kSide, c) * scale[c] + 0.5);
      output.push_back(std::clamp(static_cast<int>(value) + output_zero, low, high));
    }
    return output;
  }
};

class Solvers : public ::testing::Test {
 protected:
  Solvers() : input_(sound_.input.begin(), sound_.input.end()), right_(sound_.Run()) {}

  // "id: summary" of the first solution, with a "?" before it unless it predicts enough.
  std::string Solution(const Bytes& values) const {
    const WindowAxis axis{.input = kSide, .output = kSide, .taps = 3, .padding = 1};
    Convolution core{{{1, axis, axis}, kInputs, kOutputs},
                     ElementType::kInt8,
                     sound_.input_zero,
                     {sound_.weights.begin(), sound_.weights.end()},
                     {sound_.bias.begin(), sound_.bias.end()},
                     {ElementType::kInt8, {}, Rounding::kSingle, kZero, {-128, 127}}};
    for (const double scale : sound_.scale)
      core.stage.multipliers.push_back(QuantizeMultiplier(scale));
    const AlteredLayer layer(tensor_, InstructionSet::kReference, LayerDescription{core, {0}});
    const Observation observed{values};
    Symptom symptom{.layer = layer, .reads_model_input = true};
    symptom.sightings.emplace_back(tensor_.info, std::vector<ByteSpan>{input_}, right_, observed);
    const std::vector<Fault> faults = Solve(symptom, false);
    if (faults.empty()) return "";
    const bool sure = faults[0].predicted_bits >= 12 && faults[0].doubt.empty();
    return (sure ? "" : "?") + faults[0].id + ": " + faults[0].summary;
  }

  std::string SolutionFor(const std::function<void(PlainDevice&)>& change) const {
    PlainDevice device = sound_;
    change(device);
    return Solution(device.Run());
  }

  // The output with value(row, column, channel, right value) in each place.
  Bytes Changed(const std::function<int(int, int, int, int)>& value) const {
    Bytes values = right_;
    for (int i = 0; i < std::ssize(values); ++i) {
      values[i] = value(i / kOutputs / kSide, i / kOutputs % kSide, i % kOutputs,
                        static_cast<int8_t>(values[i]));
    }
    return values;
  }

  int At(int y, int x, int c) const { return right_[(y * kSide + x) * kOutputs + c]; }

  std::string Hints(const Bytes& values) const {
    return Join(DescribeErrors({tensor_.info, right_, {values}}), "; ");
  }

  std::string Signature(const Bytes& values) const {
    const std::optional<Fault> fault = MemorySignature({tensor_.info, right_, {values}}, true);
    return !fault ? "" : (fault->doubt.empty() ? "" : "?") + fault->id;
  }

  const ProgramTensor tensor_{
      {"", ElementType::kInt8, {1, kSide, kSide, kOutputs}, {{{1, kZero}}}}};
  const PlainDevice sound_;
  const Bytes input_, right_;
};

TEST_F(Solvers, FindEachChannelsBias) {
  EXPECT_EQ(SolutionFor([](PlainDevice& d) { d.bias[7] = d.bias[8]; }),
            "bias-differs: channel 7 has channel 8's bias");
  EXPECT_EQ(SolutionFor([](PlainDevice& d) { d.bias[3] = 0; }),
            "bias-differs: there is no bias in channel 3");
  EXPECT_THAT(SolutionFor([](PlainDevice& d) {
                for (double& bias : d.bias) bias = std::round(bias * 0.75);
              }),
              ::testing::ContainsRegex("^bias-differs: in every channel, .* about 0.7(49|5)"));
  const std::string text = SolutionFor([](PlainDevice& d) { d.bias[2] = 31415; });
  const std::string lead = "bias-differs: the bias differs in channel 2: channel 2 has about ";
  ASSERT_THAT(text, ::testing::StartsWith(lead));
  EXPECT_NEAR(std::stod(text.substr(lead.size())), 31415, 20);
}

TEST_F(Solvers, FindEachChannelsMultiplier) {
  EXPECT_EQ(SolutionFor([](PlainDevice& d) { d.scale[5] = d.scale[4]; }),
            "multiplier-differs: channel 5 has channel 4's multiplier");
  EXPECT_THAT(SolutionFor([](PlainDevice& d) {
                for (double& scale : d.scale) scale *= 1.125;
              }),
              ::testing::ContainsRegex("^multiplier-differs: in every channel, .* about 1.12[45]"));
  EXPECT_THAT(SolutionFor([](PlainDevice& d) {
                d.scale[1] *= 0.75;
                d.bias[1] += 9000;
              }),
              ::testing::StartsWith(
                  "multiplier-differs: both the multiplier and the bias differ in channel 1"));
}

TEST_F(Solvers, FindZeroPointsAndClamps) {
  EXPECT_EQ(SolutionFor([](PlainDevice& d) { d.high = 60; }),
            "clamp-differs: the upper clamp is 60, not 127");
  EXPECT_EQ(SolutionFor([](PlainDevice& d) { d.output_zero = -17; }),
            "zero-point-differs: the output's zero point is -17, not -20");
  EXPECT_EQ(SolutionFor([](PlainDevice& d) { d.input_zero = d.padding = 9; }),
            "zero-point-differs: the input's zero point is 9, not 5");
  EXPECT_EQ(SolutionFor([](PlainDevice& d) { d.padding = -77; }),
            "padding-differs: the padding holds the stored value -77");
}

TEST_F(Solvers, FindWeightsAndProducts) {
  const int position = 6 * kDepth + (1 * 3 + 2) * kInputs + 3, weight = sound_.weights[position];
  EXPECT_EQ(SolutionFor([&](PlainDevice& d) { d.weights[position] += 21; }),
            "weight-differs: the weight of channel 6 at row 1, column 2, input 3 is " +
                std::to_string(weight + 21) + ", not " + std::to_string(weight));
  EXPECT_EQ(SolutionFor([](PlainDevice& d) { d.inputs = 3; }),
            "products-missing: every sum leaves out input channel 3 of 4");
  EXPECT_THAT(SolutionFor([](PlainDevice& d) {
                for (int k = 8 * kDepth; k < kOutputs * kDepth; ++k) d.weights[k] *= -1;
              }),
              ::testing::EndsWith("in channels 8-11 alone, the weights are negated"));
}

TEST_F(Solvers, FindAnotherInput) {
  EXPECT_THAT(SolutionFor([](PlainDevice& d) {
                for (int& value : d.input)
                  value = static_cast<int>(std::nearbyint((value - 5) * 0.5)) + 5;
              }),
              ::testing::StartsWith("input-differs: the input is 0.5 times the one given"));
}

TEST_F(Solvers, FindWhatWasMovedOrNeverComputed) {
  EXPECT_EQ(
      Solution(Changed([](int, int x, int, int v) { return x >= 14 ? kZero : v; })),
      "outputs-skipped: the zero point is all that is in columns 14-15, as if never computed");
  EXPECT_EQ(Solution(Changed([&](int y, int x, int c, int) { return At(std::min(y, 14), x, c); })),
            "output-moved: row 15 holds the values of row 14");
  EXPECT_EQ(
      Solution(Changed([&](int y, int x, int c, int) { return y < 2 ? x * c : At(y - 2, x, c); })),
      "output-moved: the right values lie 2 rows too late");
  EXPECT_EQ(Solution(Changed([](int, int, int, int v) { return v | 4; })),
            "output-bits: bit 2 is always 1");
}

TEST_F(Solvers, ConfirmNothingForNoise) {
  for (int seed = 0; seed < 40; ++seed) {
    testing::Dice dice(seed);
    const int size = dice.Pick({1, 2, 30}), rarity = dice.Pick({1, 10, 300});
    const int channel = dice.Int(-kOutputs, kOutputs - 1);
    const Bytes values = Changed([&](int, int, int c, int v) {
      const bool hit = (channel < 0 || c == channel) && dice.OneIn(rarity);
      return hit ? std::clamp(v + dice.Int(-size, size), -128, 127) : v;
    });
    if (values == right_) continue;
    EXPECT_THAT(Solution(values), ::testing::AnyOf(IsEmpty(), ::testing::StartsWith("?"))) << seed;
  }
}

TEST_F(Solvers, HintsDescribeWhatIsLeft) {
  testing::Dice dice(3);
  const auto roughly = [&](const std::function<double(int, int)>& rule) {
    return Hints(Changed([&](int, int, int c, int v) {
      return std::clamp(static_cast<int>(std::lround(rule(c, v))) + dice.Int(-1, 1), -128, 127);
    }));
  };
  EXPECT_THAT(roughly([](int, int v) { return v + 9; }),
              ::testing::ContainsRegex("off by about \\+(9|8.9)"));
  EXPECT_THAT(roughly([](int, int v) { return (v - kZero) * 0.5 + kZero; }),
              ::testing::ContainsRegex("about 0.(5|49)[0-9]* times"));
  EXPECT_THAT(roughly([](int c, int v) { return v + 4 * c - 22; }),
              HasSubstr("an amount of its own"));
  EXPECT_THAT(Hints({right_.rbegin(), right_.rend()}), HasSubstr("in other places"));
}

TEST_F(Solvers, ASignatureIsDoubtedWhereTheLayerExplainsItToo) {
  const auto flip = [&](size_t byte) {
    Bytes values = right_;
    values[byte] ^= 0x10;
    return Signature(values);
  };
  EXPECT_EQ(flip(1000), "bit-flip");
  EXPECT_EQ(flip(right_.size() - 1), "?bit-flip");
  const auto stale = [&](const std::vector<size_t>& lines) {
    Bytes values = right_;
    for (const size_t line : lines) std::copy_n(&right_[5], 32, &values[32 * line]);
    return Signature(values);
  };
  EXPECT_EQ(stale({20, 41, 77}), "stale-cache-lines");
  Bytes raised = right_, exchanged = right_;
  for (size_t byte = 640; byte < 672; ++byte) raised[byte] += 9;
  std::swap_ranges(&exchanged[640], &exchanged[672], &exchanged[1312]);
  EXPECT_EQ(Signature(raised), "?stale-cache-lines");
  EXPECT_EQ(Signature(exchanged), "?stale-cache-lines");
  EXPECT_EQ(stale({94, 95}), "?stale-cache-lines");
  EXPECT_EQ(stale({10, 30, 50, 70}), "?stale-cache-lines");
}

}  // namespace
}  // namespace bittrue
