#include "conformance/faults/hints.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace bittrue {
namespace {

// A rule describes the errors if it leaves less than this share of their squares.
constexpr double kLeftOver = 0.1;
// Large tensors are judged by about so many values.
constexpr int64_t kMostFitted = 1 << 16;

// Least squares of y on x.
struct LineFit {
  double n = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;

  void Add(double right, double found) {
    *this = {
        n + 1, x + right, y + found, xx + right * right, xy + right * found, yy + found * found};
  }
  double error() const { return yy - 2 * xy + xx; }
  double offset() const { return (y - x) / n; }
  double after_offset() const { return n == 0 ? 0 : error() - n * offset() * offset(); }
  double gain() const { return xy / xx; }
  double after_gain() const { return xx == 0 ? yy : yy - xy * gain(); }
  double spread_x() const { return xx - x * x / n; }
  double spread_y() const { return yy - y * y / n; }
  double slope() const { return (xy - x * y / n) / spread_x(); }
  double after_line() const { return spread_y() - slope() * slope() * spread_x(); }
};

std::string DescribeRule(const Discrepancy& d, const std::vector<int64_t>& wrong) {
  const Axis channel = d.axes().channel;
  const double zero = d.tensor.zero_point();
  LineFit all;
  std::vector<LineFit> by_channel(channel.count);
  for (const int64_t i : SampleOf(wrong, {}, 0, kMostFitted, 0)) {
    const double right = d.Expected(i), found = d.Actual(i);
    if (IsCommon(d.tensor, found) || IsCommon(d.tensor, right)) continue;
    all.Add(right - zero, found - zero);
    by_channel[channel.SliceOf(i)].Add(right - zero, found - zero);
  }
  if (all.n < 8) return "";
  // Rounding alone leaves a twelfth of a step's square on each side.
  const double rounding = d.tensor.type == ElementType::kFloat32 ? 0 : all.n / 6;
  const auto describes = [&](double left) {
    return left < kLeftOver * all.error() + rounding && 2 * left < all.error();
  };
  if (describes(all.after_offset()) && all.after_offset() <= all.after_gain())
    return fmt::format("the values are off by about {:+.3g}, as from a wrong zero point or bias",
                       all.offset());
  if (describes(all.after_gain()) && all.after_gain() < kLeftOver * all.yy + rounding)
    return fmt::format("the values are about {:.3g} times the right ones, as from a wrong scale",
                       all.gain());
  if (all.spread_x() > 0 && describes(all.after_line()) &&
      all.after_line() < kLeftOver * all.spread_y())
    return fmt::format("the values are about {:.3g} times the right ones, {:+.3g}", all.slope(),
                       (all.y - all.slope() * all.x) / all.n);
  double after_offsets = 0, after_gains = 0, channels = 0;
  for (const LineFit& fit : by_channel) {
    after_offsets += fit.after_offset();
    after_gains += fit.after_gain();
    channels += fit.n > 0 ? 1 : 0;
  }
  if (all.n >= 4 * channels && describes(std::min(after_offsets, after_gains)))
    return after_offsets <= after_gains
               ? "each channel is off by an amount of its own, as from wrong biases"
               : "each channel is off by a factor of its own, as from wrong scales";
  if (all.n >= 32 && all.spread_x() > 0 && all.after_line() > (1 - kLeftOver) * all.spread_y())
    return "the wrong values are unrelated to the right ones, as from other data or other weights";
  return fmt::format("the errors scatter by about {:.2g} around {:+.2g}",
                     std::sqrt(all.after_offset() / all.n), all.offset());
}

std::string DescribeValues(const Discrepancy& d, const std::vector<int64_t>& wrong) {
  double least = INFINITY, most = -INFINITY;
  for (const int64_t i : wrong) {
    const double error = d.Actual(i) - d.Expected(i);
    if (!std::isfinite(error)) return "";
    least = std::min(least, error);
    most = std::max(most, error);
  }
  if (std::max(most, -least) == 1) {
    return fmt::format("every error is off by one{}, as from another rounding", least != most ? ""
                                                                                : most > 0
                                                                                    ? " upwards"
                                                                                    : " downwards");
  }
  if (wrong.size() < 4) return "";
  if (least == most) return fmt::format("every error is {:+g}", most);
  if (d.HoldOneValue(wrong)) return fmt::format("every wrong value is {:g}", d.Actual(wrong[0]));
  if (d.observed.whole() && d.CouldBePermutation())
    return "the values are the right ones, in other places";
  if (std::ranges::all_of(wrong, [&](int64_t i) { return IsCommon(d.tensor, d.Actual(i)); }))
    return "every wrong value is at a limit or the zero point, as from sums that are far too large";
  return DescribeRule(d, wrong);
}

void DescribePlaces(const Discrepancy& d, const std::vector<int64_t>& wrong,
                    std::vector<std::string>& hints) {
  const Axes axes = d.axes();
  const int64_t deepest = (std::min(axes.row.count, axes.column.count) + 1) / 4;
  int64_t depth = 0;  // Of the error furthest from any edge.
  for (size_t k = 0; k < wrong.size() && depth < deepest; ++k)
    depth = std::max(depth, axes.Depth(wrong[k]));
  if (depth < deepest)
    hints.push_back(fmt::format("the errors lie within {} of the border, as from padding",
                                Counted(depth + 1, "pixel")));
  for (const Axis& axis : {axes.channel, axes.row, axes.column}) {
    std::vector<bool> is_hit(axis.count);
    std::vector<int> hit;
    for (size_t k = 0; k < wrong.size() && 2 * std::ssize(hit) <= axis.count; ++k) {
      const int64_t slice = axis.SliceOf(wrong[k]);
      if (!is_hit[slice]) hit.push_back(static_cast<int>(slice));
      is_hit[slice] = true;
    }
    std::ranges::sort(hit);
    if (2 * std::ssize(hit) <= axis.count && wrong.size() >= 4 * hit.size())
      hints.push_back("the errors lie in " + NameSlices(axis, hit));
  }
  const auto size = static_cast<int64_t>(SizeOf(d.tensor.type));
  int64_t lines = 1;
  for (size_t k = 1; k < wrong.size(); ++k)
    lines += wrong[k] * size / 32 != wrong[k - 1] * size / 32 ? 1 : 0;
  if (2 * (wrong.back() - wrong.front()) < axes.value.count) {
    hints.push_back(fmt::format("the errors lie in bytes {} to {}", wrong.front() * size,
                                (wrong.back() + 1) * size - 1));
  } else if (4 * lines <= std::ssize(wrong) * size && 8 * lines * 32 <= axes.value.count * size) {
    hints.push_back("the errors lie in " + Counted(lines, "32-byte line"));
  }
}

}  // namespace

std::string NameSlices(const Axis& axis, const std::vector<int>& slices) {
  constexpr size_t kLongestList = 48;
  const std::string list = FormatRanges(axis.noun, slices);
  return list.size() <= kLongestList
             ? list
             : fmt::format("{} of the {}", slices.size(), Counted(axis.count, axis.noun));
}

std::vector<std::string> DescribeErrors(const Discrepancy& discrepancy) {
  const std::vector<int64_t> wrong = discrepancy.WrongElements();
  if (wrong.empty()) return {"the dump does not show which values differ; dump this layer's data"};
  std::vector<std::string> hints = {fmt::format("{} of {} differ, by up to {:g}", wrong.size(),
                                                Counted(discrepancy.KnownCount(), "value"),
                                                discrepancy.LargestError(wrong))};
  if (std::string rule = DescribeValues(discrepancy, wrong); !rule.empty())
    hints.push_back(std::move(rule));
  if (discrepancy.observed.whole() && wrong.size() >= 4) DescribePlaces(discrepancy, wrong, hints);
  return hints;
}

}  // namespace bittrue
