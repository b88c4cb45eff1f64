#include "conformance/noise/allowance.h"

#include <algorithm>

#include "conformance/differences/differences.h"

namespace bittrue::noise {
namespace {

// How many times further than expected calibration might move a bias. Few real nets show it.
constexpr double kForceful = 4;
// For float32 itself: in steps, and as a share of the result.
constexpr double kFloatSteps = 0.02, kFloatShare = 2e-5;

// The sum of the magnitudes in each output's window, from those at each input position.
void SumWindows(const Reach& reach, const Reals& magnitudes, Reals& sums) {
  if (!reach.is_placed) {
    const auto taps = static_cast<float>(int64_t{reach.taps[0]} * reach.taps[1]);
    std::ranges::fill(sums, std::ranges::max(magnitudes) * taps);
    return;
  }
  const auto [height, width] = reach.input_size;
  float* out = sums.data();
  for (int64_t y = 0; y < reach.output_size[0]; ++y) {
    for (int64_t x = 0; x < reach.output_size[1]; ++x) {
      float sum = 0;
      for (int64_t u = 0; u < reach.taps[0]; ++u) {
        const int64_t row = y * reach.stride[0] + u * reach.dilation[0] - reach.pad_before[0];
        for (int64_t v = 0; v < reach.taps[1] && row >= 0 && row < height; ++v) {
          const int64_t column = x * reach.stride[1] + v * reach.dilation[1] - reach.pad_before[1];
          if (column >= 0 && column < width) sum += magnitudes[row * width + column];
        }
      }
      *out++ = sum;
    }
  }
}

// Each weight is off by up to half a step. Their errors need not cancel: on real inputs, those of
// small weights add up. So the bound is the worst case, which is tight where few inputs are not 0.
void AddWeightErrors(const Precision& precision, const Reach& reach, const Reals& input,
                     const std::vector<double>& cut_off, Reals& explained) {
  const size_t in_plane = int64_t{reach.input_size[0]} * reach.input_size[1];
  const size_t out_plane = int64_t{reach.output_size[0]} * reach.output_size[1];
  const size_t depth = reach.inputs / reach.groups, width = reach.outputs / reach.groups;
  if (input.empty() || in_plane * depth == 0 || out_plane * width == 0) return;
  const size_t input_groups = std::max<size_t>(input.size() / (depth * in_plane), 1);
  Reals magnitudes(in_plane), sums(out_plane);
  for (size_t group = 0; (group + 1) * width * out_plane <= explained.size(); ++group) {
    std::ranges::fill(magnitudes, 0.0F);
    const size_t first = group % input_groups * depth * in_plane;
    for (size_t at = first; at + in_plane <= std::min(first + depth * in_plane, input.size());
         at += in_plane) {
      for (size_t p = 0; p < in_plane; ++p) magnitudes[p] += std::abs(input[at + p]);
    }
    SumWindows(reach, magnitudes, sums);
    for (size_t o = group * width; o < (group + 1) * width; ++o) {
      const size_t channel = o % reach.outputs;
      const double steps = 0.5 + (cut_off.empty() ? 0 : cut_off[channel]);
      const auto factor = static_cast<float>(
          precision.channels[channel % precision.channels.size()].weight * steps);
      for (size_t p = 0; p < out_plane; ++p) explained[o * out_plane + p] += factor * sums[p];
    }
  }
}

// A zero point that went into a bias is multiplied as coarsely as the values are.
void AddMultiplierErrors(double per_input, bool in_place, const Operand& operand,
                         Reals& explained) {
  const auto zero_point = static_cast<float>(operand.zero_point);
  const auto error = [&](float steps) {
    return static_cast<float>(per_input) * std::max(std::abs(steps), std::abs(steps + zero_point));
  };
  if (in_place && operand.steps.size() == explained.size()) {
    for (size_t i = 0; i < explained.size(); ++i) explained[i] += error(operand.steps[i]);
    return;
  }
  float peak = 0;
  for (const float steps : operand.steps) peak = std::max(peak, error(steps));
  for (float& each : explained) each += peak;
}

}  // namespace

Reals Explained(const Precision& precision, const std::vector<Operand>& operands, size_t count,
                const std::vector<double>& cut_off) {
  Reals explained(count);
  if (precision.reach && !precision.channels.empty() && !operands.empty())
    AddWeightErrors(precision, *precision.reach, operands[0].steps, cut_off, explained);
  for (const Operand& operand : operands) {
    if (precision.per_input > 0)
      AddMultiplierErrors(precision.per_input, precision.is_elementwise, operand, explained);
  }
  return explained;
}

void Tally::Merge(const Tally& other) {
  values += other.values;
  errors += other.errors;
  doubtful += other.doubtful;
  nonzero += other.nonzero;
  clipped += other.clipped;
  lost += other.lost;
  negative += other.negative;
  telling += other.telling;
  squares += other.squares;
  largest = std::max(largest, other.largest);
  if (std::pair(other.used, other.error) > std::pair(used, error))
    std::tie(used, error, allowance) = std::tie(other.used, other.error, other.allowance);
  channels.resize(std::max(channels.size(), other.channels.size()));
  for (size_t c = 0; c < other.channels.size(); ++c) {
    channels[c].errors += other.channels[c].errors;
    channels[c].unclipped += other.channels[c].unclipped;
    channels[c].sum += other.channels[c].sum;
    channels[c].excess = std::max(channels[c].excess, other.channels[c].excess);
    channels[c].largest = std::max(channels[c].largest, other.channels[c].largest);
  }
  for (const Wrong& wrong : other.first) {
    if (first.size() < Differences::kListed) first.push_back(wrong);
  }
}

Tally Judge(const Trial& trial, std::span<const float> expected, ByteSpan found, Reals* beyond) {
  const Precision& precision = trial.precision;
  const bool is_float = trial.type == ElementType::kFloat32;
  const double step = trial.affine.scale, per_unit = 1 / step, zero_point = trial.affine.zero_point;
  // All are in steps from the zero point.
  const double lowest =
      is_float ? -INFINITY : static_cast<double>(RangeOf(trial.type).min) - zero_point;
  const double highest =
      is_float ? INFINITY : static_cast<double>(RangeOf(trial.type).max) - zero_point;
  const double source_lowest = trial.source_limits.lowest * per_unit;
  const double source_highest = trial.source_limits.highest * per_unit;
  // A type of 8 bits may end a step short of the limit.
  const double floor = precision.floor * per_unit - 2, cap = precision.cap * per_unit + 2;
  const Reals stored = accuracy::Decode({trial.type}, found);
  const Reach reach = precision.reach.value_or(Reach{.outputs = 1});
  const size_t plane = std::max<size_t>(
      precision.reach ? int64_t{reach.output_size[0]} * reach.output_size[1] : stored.size(), 1);
  if (beyond != nullptr) beyond->assign(stored.size(), 0);

  Tally tally{.channels = std::vector<Tally::Channel>(reach.outputs)};
  for (size_t first = 0; first < stored.size(); first += plane) {
    const size_t index = first / plane % reach.outputs;
    const Precision::Channel given = precision.channels.empty()
                                         ? Precision::Channel()
                                         : precision.channels[index % precision.channels.size()];
    const double down = std::min(given.offset, 0.0), up = std::max(given.offset, 0.0);
    const double moved = trial.calibrated ? kMargin * given.moved : 0;
    const double fixed = kMargin * given.bias + moved + trial.extra + kFloatSteps;
    const double gain = kMargin * precision.gain + kFloatShare;
    Tally::Channel channel = tally.channels[index];
    for (size_t i = first; i < std::min(first + plane, stored.size()); ++i) {
      const double real = expected[i] * per_unit;
      if (!std::isfinite(real)) continue;
      const double limited = std::min(std::max(real, source_lowest), source_highest);
      const double from = std::min(real, limited) + down, to = std::max(real, limited) + up;
      // What the range cuts off is no error, but what an activation does is one.
      const bool is_activated = std::max(real, limited) < floor || std::min(real, limited) > cap;
      const double low = is_activated ? from : std::min(std::max(from, lowest), highest);
      const double high = is_activated ? to : std::min(std::max(to, lowest), highest);
      const double actual = is_float ? stored[i] * per_unit : stored[i] - zero_point;
      const double error =
          std::isnan(actual) ? INFINITY : actual - std::min(std::max(actual, low), high);
      const double size = std::abs(error);
      const double noise = fixed + kMargin * trial.explained[i] +
                           gain * std::max(std::abs(high), std::abs(high + zero_point));
      // A result that lies further beyond the range than the noise reaches must saturate.
      const double overshoot = is_activated ? 0 : std::max({from - highest, lowest - to, 0.0});
      const double slack = std::max(noise - overshoot, trial.extra + kFloatSteps);
      const bool clipped = real < lowest - 0.5 || real > highest + 0.5;
      ++tally.values;
      tally.nonzero += static_cast<int>(real != 0);
      tally.clipped += static_cast<int>(clipped);
      tally.lost +=
          static_cast<int>(clipped && (limited < lowest - 0.5 || limited > highest + 0.5));
      tally.negative += static_cast<int>(std::max(real, limited) < -0.5 && lowest == 0);
      const bool tells = !clipped && std::abs(real) > precision.rounding + slack;
      tally.telling += static_cast<int>(tells);
      tally.squares += size * size;
      tally.largest = std::max(tally.largest, size);
      const bool counts = !clipped && real != 0;
      channel.unclipped += static_cast<int>(counts);
      channel.sum += counts ? error : 0;
      channel.largest = std::max(channel.largest, size);
      const double excess = std::max(size - precision.rounding, 0.0);
      if (excess > tally.used * slack || (tally.used == 0 && size > tally.error)) {
        tally.used = excess / slack;
        tally.error = size;
        tally.allowance = precision.rounding + slack;
      }
      if (excess <= slack) continue;
      ++tally.errors;
      tally.doubtful += static_cast<int>(excess <= slack + (kForceful - 1) * moved);
      ++channel.errors;
      channel.excess = std::max(channel.excess, excess - slack);
      if (beyond != nullptr) (*beyond)[i] = static_cast<float>(error);
      if (tally.first.size() < Differences::kListed) {
        tally.first.push_back(
            {static_cast<int64_t>(i), trial.frame, expected[i], static_cast<float>(actual * step)});
      }
    }
    tally.channels[index] = channel;
  }
  return tally;
}

}  // namespace bittrue::noise
