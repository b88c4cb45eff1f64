#include "conformance/steering/steering.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace bittrue {
namespace {

constexpr int64_t kMostAttempts = 2048;  // In a frame. A larger layer gets them spread over it.
constexpr int kTargetsPerAttempt = 4;

// One output, as far as it can still be changed.
struct Target : SteeredSum {
  int channel = 0;
  Range reach;  // Of the sum.
};

// The least sum in `sums` that gives `value` or more.
int64_t EdgeOf(const OutputStage& stage, int channel, Range sums, int64_t value) {
  while (sums.min < sums.max) {
    const int64_t middle = sums.min + (sums.max - sums.min) / 2;
    if (stage.Apply(middle, channel) >= value) {
      sums.max = middle;
    } else {
      sums.min = middle + 1;
    }
  }
  return sums.min;
}

// Whether an error of 2^-26 in the multiplier, less than float32 makes, changes the result.
bool IsFragile(const OutputStage& stage, int channel, int64_t sum) {
  Multiplier less = stage.multiplier(channel), more = less;
  less.fraction -= less.fraction >> 26;
  more.fraction += std::min(more.fraction >> 26, INT32_MAX - more.fraction);
  return Rescale(sum, less, stage.rounding) != Rescale(sum, more, stage.rounding);
}

// The sum whose exact product is nearest to the half below `value`, if it is so near that rounding
// in float32 and rounding once part ways. Elsewhere a diagnosis cannot tell those two apart.
std::optional<int64_t> NearHalf(const OutputStage& stage, int channel, int64_t value) {
  const Multiplier multiplier = stage.multiplier(channel);
  const int64_t sum =
      std::llround((static_cast<double>(value - stage.zero_point) - 0.5) / multiplier.real());
  if (Rescale(sum, multiplier, Rounding::kSingle) == Rescale(sum, multiplier, Rounding::kFloat32))
    return std::nullopt;
  return sum;
}

class Steerer {
 public:
  Steerer(const Convolution& layer, Random& random)
      : layer_(layer),
        unclamped_(layer.stage),
        random_(random),
        stored_(RangeOf(layer.input_type)) {
    const Window& window = layer.geometry.window;
    result_.input.resize(window.InputPixel(window.batches, 0, 0) * layer.geometry.input_channels);
    for (int32_t& cell : result_.input) cell = static_cast<int32_t>(random.Within(stored_));
    locked_.resize(result_.input.size());
    unclamped_.range = {layer.stage.range.min - 1, layer.stage.range.max + 1};
  }

  Steered Run(const std::vector<Aim>& aims) {
    const ConvolutionGeometry& geometry = layer_.geometry;
    const int64_t places = geometry.window.output_pixels() * geometry.groups;
    geometry.window.ForEachOutput([&](int64_t, int batch, int row, int column) {
      for (int group = 0; group < geometry.groups; ++group) {
        if (random_.Within({1, places}) > kMostAttempts) continue;
        Target target = Examine(batch, row, column, group);
        if (target.free.empty() || !Reach(target, aims[random_.Index(aims.size())])) continue;
        ForEachCell(batch, row, column, group,
                    [&](int64_t cell, int64_t) { locked_[cell] = true; });
        ++result_.hits;
      }
    });
    return std::move(result_);
  }

 private:
  // Calls visit(input cell, position among a channel's weights).
  template <class Visit>
  void ForEachCell(int batch, int row, int column, int group, Visit visit) const {
    const int64_t inputs = layer_.geometry.group_inputs();
    layer_.geometry.window.ForEachTap(batch, row, column, [&](int tap, int64_t pixel) {
      const int64_t first = pixel * layer_.geometry.input_channels + group * inputs;
      for (int64_t i = 0; i < inputs; ++i) visit(first + i, tap * inputs + i);
    });
  }

  // Of any one channel of the group.
  Target Examine(int batch, int row, int column, int group) {
    const int outputs = layer_.geometry.group_outputs();
    Target target{{result_.input, stored_}, group * outputs + random_.Int(0, outputs - 1)};
    target.sum = layer_.bias[target.channel];
    ForEachCell(batch, row, column, group, [&](int64_t cell, int64_t position) {
      const int64_t weight = layer_.weights[target.channel * layer_.geometry.depth() + position];
      const int64_t value = result_.input[cell];
      target.sum += weight * (value - layer_.input_zero_point);
      if (weight == 0 || locked_[cell]) return;
      target.free.push_back({cell, weight});
      target.reach.min += weight * ((weight > 0 ? stored_.min : stored_.max) - value);
      target.reach.max += weight * ((weight > 0 ? stored_.max : stored_.min) - value);
    });
    // Runtimes do not define what happens past 32 bits, of the sum or of its left shift.
    const int room = layer_.stage.rounding == Rounding::kQ15 ? 46 : 30;
    const int exponent = layer_.stage.multiplier(target.channel).exponent;
    const int64_t most = int64_t{1} << std::min(room, 30 - exponent);
    const Range defined{-most, most};
    target.reach = {defined.Clamp(target.sum + target.reach.min),
                    defined.Clamp(target.sum + target.reach.max)};
    random_.Shuffle(target.free);
    return target;
  }

  bool Reach(Target& target, Aim aim) {
    if (aim == Aim::kLargeSum) {
      target.Approach(target.sum > (target.reach.min + target.reach.max) / 2 ? target.reach.max
                                                                             : target.reach.min);
      return true;
    }
    for (int i = 0; i < kTargetsPerAttempt; ++i) {
      const std::optional<int64_t> wanted = aim == Aim::kTie ? AnyTie(target) : AnyLimit(target);
      if (!wanted) continue;
      target.Approach(*wanted);
      if (target.Settle(*wanted)) return true;
    }
    return false;
  }

  // Now and then it looks for a rare one: near a half, or fragile, which shows how the multiplier
  // was derived.
  std::optional<int64_t> AnyTie(const Target& target) {
    const OutputStage& stage = layer_.stage;
    const Range steps{stage.Apply(target.reach.min, target.channel) + 1,
                      stage.Apply(target.reach.max, target.channel)};
    if (steps.min > steps.max) return std::nullopt;
    for (int tries = random_.OneIn(3) ? 200 : 0; tries > 0; --tries) {
      const auto sum = NearHalf(stage, target.channel, random_.Within(steps));
      if (sum && target.reach.Contains(*sum)) return sum;
    }
    int64_t edge = 0;
    for (int tries = random_.OneIn(4) ? 24 : 1; tries > 0; --tries) {
      edge = EdgeOf(stage, target.channel, target.reach, random_.Within(steps));
      for (const int64_t sum : {edge - 1, edge}) {
        if (IsFragile(stage, target.channel, sum)) return sum;
      }
    }
    return edge - random_.Int(0, 1);
  }

  std::optional<int64_t> AnyLimit(const Target& target) {
    const Range clamp = layer_.stage.range;
    const int64_t end = random_.OneIn(2) ? clamp.min : clamp.max;
    const int64_t edge = EdgeOf(unclamped_, target.channel, target.reach, end + random_.Int(0, 1));
    if (edge == target.reach.min || edge == target.reach.max) return std::nullopt;
    return edge - random_.Int(0, 1);
  }

  const Convolution& layer_;
  OutputStage unclamped_;
  Random& random_;
  Range stored_;
  Steered result_;
  std::vector<bool> locked_;
};

}  // namespace

void SteeredSum::Move(const Term& term, int64_t step) {
  int32_t& value = input[term.cell];
  const int64_t moved = stored.Clamp(value + step);
  sum += term.weight * (moved - value);
  value = static_cast<int32_t>(moved);
}

void SteeredSum::Approach(int64_t wanted) {
  for (const Term& term : free) Move(term, (wanted - sum) / term.weight);
}

bool SteeredSum::Settle(int64_t wanted) {
  constexpr size_t kMostPairs = 16;
  const int64_t missing = wanted - sum;
  if (missing == 0) return true;
  const auto can_move = [&](const Term& term, int64_t step) {
    return stored.Contains(input[term.cell] + step);
  };
  // The last cells have moved least, and so have room both ways.
  for (size_t pair = 1; pair < std::min(free.size(), kMostPairs); ++pair) {
    const Term& a = free[free.size() - pair];
    const Term& b = free[free.size() - pair - 1];
    const int64_t period = std::min<int64_t>(std::abs(b.weight), 255);
    for (int64_t step = -period; step <= period; ++step) {
      const int64_t rest = missing - step * a.weight;
      if (!can_move(a, step) || rest % b.weight != 0 || !can_move(b, rest / b.weight)) continue;
      Move(a, step);
      Move(b, rest / b.weight);
      return true;
    }
  }
  return false;
}

Steered Steer(const Convolution& layer, const std::vector<Aim>& aims, Random& random) {
  return Steerer(layer, random).Run(aims);
}

}  // namespace bittrue
