#include "conformance/diagnose/patterns.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/hash.h"
#include "base/lists.h"
#include "base/text.h"

namespace bittrue {
namespace {

constexpr size_t kLineBytes = 32, kMostStaleLines = 32;
constexpr std::array<uint8_t, 8> kFillBytes = {0x00, 0x55, 0x5A, 0xA5, 0xAA, 0xCC, 0xCD, 0xFF};

bool IsKnown(const Observation& observed, size_t element) {
  return !observed.values.empty() && (observed.known.empty() || observed.known[element]);
}

int64_t KnownCount(const Discrepancy& d) {
  const std::vector<bool>& known = d.observed.known;
  return d.observed.whole() ? d.tensor.elements() : std::count(known.begin(), known.end(), true);
}

double ExpectedAt(const Discrepancy& d, int64_t i) {
  return LoadReal(d.tensor.type, d.expected.data(), i);
}
double ActualAt(const Discrepancy& d, int64_t i) {
  return LoadReal(d.tensor.type, d.observed.values.data(), i);
}

double LargestError(const Discrepancy& d, const std::vector<int64_t>& wrong) {
  double largest = 0;
  for (const int64_t i : wrong)
    largest = std::max(largest, std::abs(ActualAt(d, i) - ExpectedAt(d, i)));
  return largest;
}

int32_t ZeroPoint(const TensorInfo& tensor) {
  return tensor.quantized() ? tensor.quantization.channels[0].zero_point : 0;
}

// A value that clamping gives, and so many different faults do.
bool IsCommon(const TensorInfo& tensor, double value) {
  if (value == ZeroPoint(tensor)) return true;
  if (tensor.type == ElementType::kFloat32) return false;
  const Range range = RangeOf(tensor.type);
  return value == static_cast<double>(range.min) || value == static_cast<double>(range.max);
}

std::vector<size_t> WrongBytes(const Discrepancy& d) {
  const size_t size = SizeOf(d.tensor.type);
  std::vector<size_t> wrong;
  for (size_t i = 0; i < d.observed.values.size(); ++i) {
    if (d.observed.values[i] != d.expected[i] && IsKnown(d.observed, i / size)) wrong.push_back(i);
  }
  return wrong;
}

std::optional<Fault> Fill(const Discrepancy& d, const std::vector<size_t>& wrong,
                          bool inputs_verified) {
  const Bytes& values = d.observed.values;
  const size_t size = SizeOf(d.tensor.type);
  const uint8_t byte = values[wrong.front()];
  const auto fits = [&](size_t i) { return values[i] == byte || !IsKnown(d.observed, i / size); };
  size_t first = wrong.front(), end = first;
  while (end < values.size() && fits(end)) ++end;
  while (first > 0 && fits(first - 1)) --first;
  const bool common = IsCommon(d.tensor, ActualAt(d, static_cast<int64_t>(wrong.front() / size)));
  // Saturation gives runs of a limit too, and a dead layer upstream runs of the zero point.
  if (std::count(kFillBytes.begin(), kFillBytes.end(), byte) == 0 || end <= wrong.back() ||
      wrong.size() < (common ? 8 : 4) || LargestError(d, WrongElements(d)) < 4 ||
      (common && (byte != 0 || !inputs_verified)))
    return std::nullopt;
  return FillFault(byte, first, end == values.size() ? SIZE_MAX : end);
}

// A CRC is linear: a flipped bit changes it by a word that depends only on the bits that follow.
std::optional<Fault> FlipBehindChecksum(ByteSpan expected, uint32_t checksum) {
  constexpr uint32_t kPolynomial = 0xEDB88320;
  const uint32_t change = Crc32(expected) ^ checksum;
  uint32_t word = 1;
  // Past 2^20 bits, more than 1 in 4,000 unrelated checksums would fit some bit.
  if (expected.size() > (1U << 17)) return std::nullopt;
  for (size_t bit = expected.size() * 8; bit-- > 0;) {
    word = (word >> 1) ^ ((word & 1) != 0 ? kPolynomial : 0);
    if (word == change) return BitFault(bit / 8, static_cast<int>(bit % 8));
  }
  return std::nullopt;
}

std::set<size_t> LinesOf(const std::vector<size_t>& wrong) {
  std::set<size_t> lines;
  for (const size_t byte : wrong) lines.insert(byte / kLineBytes);
  return lines;
}

// Unrelated data differs nearly everywhere, except where both sides hold a common value.
bool IsDenselyWrong(const Discrepancy& d, size_t line) {
  const size_t size = SizeOf(d.tensor.type);
  const size_t half = kLineBytes / size / 2;
  std::array<int, 2> telling{}, wrong{};
  for (size_t k = 0; k < 2 * half; ++k) {
    const auto i = static_cast<int64_t>(2 * half * line + k);
    if (i >= d.tensor.elements()) break;
    const bool differs = ActualAt(d, i) != ExpectedAt(d, i);
    wrong[k / half] += differs ? 1 : 0;
    telling[k / half] += differs || !IsCommon(d.tensor, ActualAt(d, i)) ? 1 : 0;
  }
  const auto half_fits = [&](size_t k) { return telling[k] < 4 || 3 * wrong[k] >= telling[k]; };
  const int all_wrong = wrong[0] + wrong[1];
  return half_fits(0) && half_fits(1) && all_wrong * size >= 4 &&
         5 * all_wrong >= 3 * (telling[0] + telling[1]);
}

// One unbroken run of errors that starts or ends inside a line is a range, whatever caused it.
bool IsUnalignedRun(const std::vector<size_t>& wrong, size_t bytes) {
  const size_t end = wrong.back() + 1;
  const size_t slack = wrong.front() % kLineBytes + std::min(RoundUp(end, kLineBytes), bytes) - end;
  return slack >= 4 && 20 * wrong.size() >= 19 * (end - wrong.front());
}

// Whole channels, rows or columns that are wrong point to the layer, though they fill whole lines.
bool FillsSlices(const Discrepancy& d, const std::set<size_t>& lines) {
  const Shape& shape = d.tensor.shape;
  const size_t size = SizeOf(d.tensor.type);
  const std::vector<int64_t> wrong = WrongElements(d), strides = Strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 || d.expected.size() / shape[axis] < kLineBytes) continue;
    const auto slice_of = [&](int64_t i) { return i / strides[axis] % shape[axis]; };
    std::vector<bool> is_hit(shape[axis]);
    for (const int64_t i : wrong) is_hit[slice_of(i)] = true;
    int64_t spared = 0;
    for (int64_t i = 0; i < d.tensor.elements() && spared < 4; ++i) {
      const bool is_outside = is_hit[slice_of(i)] && !lines.contains(i * size / kLineBytes);
      spared += is_outside && !IsCommon(d.tensor, ActualAt(d, i)) ? 1 : 0;
    }
    if (spared < 4) return true;
  }
  return false;
}

std::optional<Fault> StaleLines(const Discrepancy& d, const std::vector<size_t>& wrong) {
  const std::set<size_t> lines = LinesOf(wrong);
  if (!d.observed.whole() || lines.size() > kMostStaleLines ||
      lines.size() * kLineBytes * 4 > d.expected.size() || wrong.size() < 8 ||
      IsUnalignedRun(wrong, d.expected.size()) || LargestError(d, WrongElements(d)) < 4 ||
      !std::ranges::all_of(lines, [&](size_t line) { return IsDenselyWrong(d, line); }) ||
      FillsSlices(d, lines))
    return std::nullopt;
  const auto offsets = Mapped(lines, [](size_t line) { return std::to_string(line * kLineBytes); });
  return StaleLinesFault(fmt::format("other data fills {} of 32 bytes, starting at {}",
                                     Counted(std::ssize(lines), "line"), Join(offsets, ", ")),
                         [values = d.observed.values](AlteredLayer& layer) {
                           layer.alter_output = [values](Bytes& bytes) { bytes = values; };
                           return true;
                         });
}

void DescribeValues(const Discrepancy& d, const std::vector<int64_t>& wrong,
                    std::vector<std::string>& hints) {
  std::set<double> errors, values;
  for (const int64_t i : wrong) {
    if (std::isnan(ActualAt(d, i) - ExpectedAt(d, i))) return;
    errors.insert(ActualAt(d, i) - ExpectedAt(d, i));
    values.insert(ActualAt(d, i));
  }
  if (LargestError(d, wrong) == 1) {
    hints.push_back(fmt::format("every error is off by one{}, as from another rounding",
                                errors.size() > 1     ? ""
                                : *errors.begin() > 0 ? " upwards"
                                                      : " downwards"));
    return;
  }
  if (wrong.size() < 4) return;
  if (errors.size() == 1) hints.push_back(fmt::format("every error is {:+g}", *errors.begin()));
  if (values.size() == 1)
    hints.push_back(fmt::format("every wrong value is {:g}", *values.begin()));
  // A least-squares gain about the zero point, over the values that are not clamped.
  double xy = 0, xx = 0, squared_error = 0;
  for (const int64_t i : wrong) {
    if (IsCommon(d.tensor, ActualAt(d, i))) continue;
    const double x = ExpectedAt(d, i) - ZeroPoint(d.tensor),
                 y = ActualAt(d, i) - ZeroPoint(d.tensor);
    xy += x * y;
    xx += x * x;
    squared_error += (y - x) * (y - x);
  }
  if (wrong.size() >= 16 && xy > 0 && (xy - xx) * (xy - xx) / xx > 0.8 * squared_error)
    hints.push_back(
        fmt::format("the values are about {:.3g} times too large, as from a wrong scale", xy / xx));
}

void DescribePlaces(const Discrepancy& d, const std::vector<int64_t>& wrong,
                    std::vector<std::string>& hints) {
  const Shape& shape = d.tensor.shape;
  if (shape.size() >= 4) {
    const size_t c = shape.size() + d.channel_axis;
    const size_t y = shape.size() - (d.channel_axis == -3 ? 2 : 3), x = y + 1;
    std::set<int> rows, columns, channels;
    int depth = 0;  // Of the error furthest from any edge.
    for (const int64_t i : wrong) {
      const std::vector<int> at = Coordinates(shape, i);
      rows.insert(at[y]);
      columns.insert(at[x]);
      channels.insert(at[c]);
      depth = std::max(depth, std::min({at[y], at[x], shape[y] - 1 - at[y], shape[x] - 1 - at[x]}));
    }
    if (4 * (depth + 1) <= std::min(shape[y], shape[x]) + 1)
      hints.push_back(fmt::format("the errors lie within {} of the border, as from padding",
                                  Counted(depth + 1, "pixel")));
    const auto confined = [&](const std::set<int>& found, size_t axis, const char* noun) {
      const int span = *found.rbegin() - *found.begin() + 1;
      if (2 * std::ssize(found) > shape[axis] || wrong.size() < 4 * found.size()) return;
      hints.push_back(span == 1 ? fmt::format("the errors lie in {} {}", noun, *found.begin())
                                : fmt::format("the errors lie in {} of the {}s {} to {}",
                                              found.size(), noun, *found.begin(), *found.rbegin()));
    };
    confined(channels, c, "channel");
    confined(rows, y, "row");
    confined(columns, x, "column");
  }
  const std::vector<size_t> bytes = WrongBytes(d);
  if (2 * (bytes.back() - bytes.front()) < d.expected.size()) {
    hints.push_back(fmt::format("the errors lie in bytes {} to {}", bytes.front(), bytes.back()));
  } else if (const size_t lines = LinesOf(bytes).size();
             4 * lines <= bytes.size() && 8 * lines * kLineBytes <= d.expected.size()) {
    hints.push_back(
        fmt::format("the errors lie in {}", Counted(static_cast<int64_t>(lines), "32-byte line")));
  }
}

}  // namespace

std::vector<int64_t> WrongElements(const Discrepancy& discrepancy) {
  const size_t size = SizeOf(discrepancy.tensor.type);
  std::vector<int64_t> wrong;
  for (const size_t byte : WrongBytes(discrepancy)) {
    const auto element = static_cast<int64_t>(byte / size);
    if (wrong.empty() || wrong.back() != element) wrong.push_back(element);
  }
  return wrong;
}

std::optional<Fault> MemorySignature(const Discrepancy& discrepancy, bool inputs_verified) {
  const Discrepancy& d = discrepancy;
  if (d.observed.values.empty()) {
    return inputs_verified && d.observed.crc32 ? FlipBehindChecksum(d.expected, *d.observed.crc32)
                                               : std::nullopt;
  }
  const std::vector<size_t> wrong = WrongBytes(d);
  if (wrong.empty()) return std::nullopt;
  const auto flipped = static_cast<uint8_t>(d.observed.values[wrong[0]] ^ d.expected[wrong[0]]);
  if (wrong.size() == 1 && std::has_single_bit(flipped)) {
    // Among a few scores, one changes by a power of two easily enough.
    const bool telling =
        inputs_verified || (flipped >= 16 && KnownCount(d) >= 32 && !d.observed.whole());
    return telling ? std::optional(BitFault(wrong[0], std::countr_zero(flipped))) : std::nullopt;
  }
  if (std::optional<Fault> fill = Fill(d, wrong, inputs_verified)) return fill;
  return inputs_verified ? StaleLines(d, wrong) : std::nullopt;
}

std::vector<std::string> DescribePattern(const Discrepancy& discrepancy) {
  const std::vector<int64_t> wrong = WrongElements(discrepancy);
  if (wrong.empty()) return {"the dump does not show which values differ; dump this layer's data"};
  std::vector<std::string> hints = {fmt::format("{} of {} differ, by up to {:g}", wrong.size(),
                                                Counted(KnownCount(discrepancy), "value"),
                                                LargestError(discrepancy, wrong))};
  DescribeValues(discrepancy, wrong, hints);
  if (discrepancy.observed.whole() && wrong.size() >= 4) DescribePlaces(discrepancy, wrong, hints);
  return hints;
}

double Surprise(const Discrepancy& discrepancy, bool at_fault) {
  const Discrepancy& d = discrepancy;
  // The checksum of a few bytes holds no more than they do, and scores follow from one another.
  if (d.observed.values.empty())
    return std::min(32.0, (at_fault ? 4.0 : 2.0) * static_cast<double>(d.expected.size()));
  const bool whole_layer = at_fault && d.observed.whole();
  double bits = 0, largest = 0, count = 0;
  for (const int64_t i : WrongElements(d)) {
    const bool common = IsCommon(d.tensor, ActualAt(d, i));
    if (common && !whole_layer) continue;
    const double distance = std::abs(ActualAt(d, i) - ExpectedAt(d, i));
    const double own = common ? 2
                       : d.tensor.type == ElementType::kFloat32
                           ? 3
                           : 1 + std::log2(std::max(distance, 1.0));
    bits += own;
    largest = std::max(largest, own);
    ++count;
  }
  if (count == 0) return 0;
  const auto known = static_cast<double>(KnownCount(d));
  // Positions in part of a layer count half: a slight fault upstream tips the same near ties.
  if (at_fault) return bits + count * std::log2(known / count) / (whole_layer ? 1 : 2);
  // Of scores that add up to one, the largest follows from the rest. If it has moved by 64 or more,
  // though, its class counts, as one among at most 16 likely ones.
  return bits - largest + (largest >= 7 ? std::log2(std::clamp(known - 1, 1.0, 16.0)) : 0);
}

}  // namespace bittrue
