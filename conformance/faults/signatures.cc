#include "conformance/faults/signatures.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/error.h"
#include "base/hash.h"
#include "base/lists.h"
#include "base/text.h"

namespace bittrue {
namespace {

constexpr size_t kLineBytes = 32, kMostStaleLines = 32;
constexpr std::array<uint8_t, 7> kPaints = {0x55, 0x5A, 0xA5, 0xAA, 0xCC, 0xCD, 0xFF};

std::vector<size_t> WrongBytes(const Discrepancy& d) {
  const size_t size = SizeOf(d.tensor.type);
  std::vector<size_t> wrong;
  for (size_t i = 0; i < d.observed.values.size(); ++i) {
    if (d.observed.values[i] != d.expected[i] && d.IsKnown(static_cast<int64_t>(i / size)))
      wrong.push_back(i);
  }
  return wrong;
}

std::optional<Fault> Fill(const Discrepancy& d, const std::vector<size_t>& wrong,
                          bool inputs_verified) {
  const Bytes& values = d.observed.values;
  const size_t size = SizeOf(d.tensor.type);
  const uint8_t byte = values[wrong.front()];
  const auto fits = [&](size_t i) {
    return values[i] == byte || !d.IsKnown(static_cast<int64_t>(i / size));
  };
  size_t first = wrong.front(), end = first;
  while (end < values.size() && fits(end)) ++end;
  while (first > 0 && fits(first - 1)) --first;
  const bool common = IsCommon(d.tensor, d.Actual(static_cast<int64_t>(wrong.front() / size)));
  // Saturation gives runs of a limit too, and a dead layer upstream runs of the zero point.
  const bool could_be_dead = common && !inputs_verified;
  if ((byte != 0 && (common || !IsPaint(byte))) || end <= wrong.back() ||
      wrong.size() < (common ? 8 : 4) || d.LargestError(d.WrongElements()) < 4 ||
      (could_be_dead && end - first < values.size()))
    return std::nullopt;
  Fault fault = FillFault(byte, first, end == values.size() ? SIZE_MAX : end);
  if (could_be_dead) fault.doubt = "a fault in an earlier layer can make every value 0 too";
  if (byte == 0 && !d.observed.whole())
    fault.doubt = "only the start of the output was dumped, and many faults leave zeros there";
  const Axes axes = d.axes();
  if (common && axes.pixel.count > 4 &&
      static_cast<int64_t>((wrong.back() - wrong.front()) / size) < 4 * axes.channel.count)
    fault.doubt = "wrong sums in these few pixels would be clamped to that value too";
  return fault;
}

// Why the layer itself may have changed this one value, so that one bit differs by chance.
std::string DoubtOfFlip(const Discrepancy& d, int64_t element) {
  const Axes axes = d.axes();
  if (IsCommon(d.tensor, d.Actual(element))) return "a clamp gives that value too";
  if (element == 0 || element + 1 == axes.value.count)
    return "it is at the very end of the tensor, where loops go wrong too";
  bool recurs = false;
  for (int64_t i = 0; !recurs && i < axes.value.count; ++i)
    recurs = i != element && d.IsKnown(i) && d.Expected(i) == d.Expected(element);
  if (!recurs && std::abs(d.Actual(element) - d.Expected(element)) == 1)
    return "no other output has that value, so it may always come out one off";
  int others = 0;
  for (int64_t k = 0; others < 4 && k < axes.value.count / axes.channel.count; ++k) {
    const int64_t i = axes.channel.ElementOf(axes.channel.SliceOf(element), k);
    others += i != element && d.IsKnown(i) ? 1 : 0;
  }
  return others < 4 ? "any fault in that one channel could change the value so" : "";
}

Fault Flip(const Discrepancy& d, size_t byte, int bit) {
  Fault fault = BitFault(byte, bit);
  Observation behind{ToBytes(d.expected)};  // The values behind a checksum.
  behind.values[byte] ^= 1 << bit;
  fault.doubt = DoubtOfFlip(
      {d.tensor, d.expected, d.observed.values.empty() ? behind : d.observed, d.channel_axis},
      static_cast<int64_t>(byte / SizeOf(d.tensor.type)));
  return fault;
}

// A CRC is linear: a flipped bit changes it by a word that depends only on the bits that follow.
std::optional<Fault> FlipBehindChecksum(const Discrepancy& d, uint32_t checksum) {
  const ByteSpan expected = d.expected;
  constexpr uint32_t kPolynomial = 0xEDB88320;
  const uint32_t change = Crc32(expected) ^ checksum;
  uint32_t word = 1;
  // Past 2^20 bits, more than 1 in 4,000 unrelated checksums would fit some bit.
  if (expected.size() > (1U << 17)) return std::nullopt;
  for (size_t bit = expected.size() * 8; bit-- > 0;) {
    word = (word >> 1) ^ ((word & 1) != 0 ? kPolynomial : 0);
    if (word == change) return Flip(d, bit / 8, static_cast<int>(bit % 8));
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
    const bool differs = d.Actual(i) != d.Expected(i);
    wrong[k / half] += differs ? 1 : 0;
    telling[k / half] += differs || !IsCommon(d.tensor, d.Actual(i)) ? 1 : 0;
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
  const std::vector<int64_t> wrong = d.WrongElements(), strides = Strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 || d.expected.size() / shape[axis] < kLineBytes) continue;
    const auto slice_of = [&](int64_t i) { return i / strides[axis] % shape[axis]; };
    std::vector<bool> is_hit(shape[axis]);
    for (const int64_t i : wrong) is_hit[slice_of(i)] = true;
    int64_t outside = 0;
    for (int64_t i = 0; i < d.tensor.elements() && outside < 4; ++i) {
      const bool is_outside = is_hit[slice_of(i)] && !lines.contains(i * size / kLineBytes);
      outside += is_outside && !IsCommon(d.tensor, d.Actual(i)) ? 1 : 0;
    }
    if (outside < 4) return true;
  }
  return false;
}

// Whether the errors are one offset, or small beside the spread of the right values.
bool FollowsRightValues(const Discrepancy& d, const std::vector<int64_t>& wrong) {
  std::set<double> offsets;
  double errors = 0, sum = 0, squares = 0;
  for (const int64_t i : wrong) {
    const double right = d.Expected(i), error = d.Actual(i) - right;
    if (!IsCommon(d.tensor, right) && !IsCommon(d.tensor, d.Actual(i))) offsets.insert(error);
    errors += error * error;
    sum += right;
    squares += right * right;
  }
  return offsets.size() == 1 ||
         16 * errors < squares - sum * sum / static_cast<double>(wrong.size());
}

// Why these lines may be a part of the picture, and not of the memory.
std::string DoubtOfLines(const Discrepancy& d, const std::set<size_t>& lines) {
  const Axes axes = d.axes();
  const std::vector<int64_t> wrong = d.WrongElements();
  const auto on_border = [&](int64_t i) { return axes.Depth(i) == 0; };
  std::set<int64_t> pixels;
  for (const int64_t i : wrong) pixels.insert(axes.pixel.SliceOf(i));
  if (axes.pixel.count > 1 && std::ranges::all_of(wrong, on_border) &&
      2 * std::ssize(pixels) >= std::min(axes.row.count, axes.column.count))
    return "they lie along the picture's border, which wrong padding reaches too";
  std::set<size_t> gaps;
  for (auto line = lines.begin(); std::next(line) != lines.end(); ++line)
    gaps.insert(*std::next(line) - *line);
  const bool joined = gaps.empty() || *gaps.rbegin() == 1;
  if (joined && (*lines.begin() == 0 || (*lines.rbegin() + 1) * kLineBytes >= d.expected.size()))
    return "they lie at one end of the tensor, where loops go wrong too";
  if (!joined && lines.size() >= 3 &&
      gaps.size() <= (*gaps.begin() == 1 && lines.size() >= 6 ? 2 : 1))
    return "they are evenly spaced, as a kernel's tiles are";
  const size_t row = axes.row.stride * SizeOf(d.tensor.type) / kLineBytes;
  if (!joined && lines.size() > 1 && std::ranges::all_of(gaps, [&](size_t gap) {
        return gap == 1 || (gap <= row && gap + 2 >= row);
      }))
    return "they lie above one another, as the outputs that read one wrong input do";
  if (d.CouldBePermutation())
    return "they hold each other's right values, as after a wrong address";
  if (FollowsRightValues(d, wrong))
    return "they are near the right values, as from a fault of the arithmetic";
  const size_t pixel = axes.channel.count * SizeOf(d.tensor.type) / kLineBytes;
  const auto fills_pixel = [&](size_t line) {
    return lines.contains(line / pixel * pixel) && lines.contains(line / pixel * pixel + pixel - 1);
  };
  if (axes.channel.stride == 1 && pixel > 1 && std::ranges::all_of(lines, fills_pixel))
    return "they are whole pixels, which a kernel can get wrong too";
  return lines.size() == 1 ? "one line is also one vector, which a kernel can get wrong too" : "";
}

std::optional<Fault> StaleLines(const Discrepancy& d, const std::vector<size_t>& wrong) {
  if (wrong.size() < 8 || wrong.size() > kMostStaleLines * kLineBytes) return std::nullopt;
  const std::set<size_t> lines = LinesOf(wrong);
  if (!d.observed.whole() || lines.size() > kMostStaleLines ||
      lines.size() * kLineBytes * 4 > d.expected.size() ||
      IsUnalignedRun(wrong, d.expected.size()) || d.LargestError(d.WrongElements()) < 4 ||
      !std::ranges::all_of(lines, [&](size_t line) { return IsDenselyWrong(d, line); }) ||
      FillsSlices(d, lines))
    return std::nullopt;
  const auto offsets = Mapped(lines, [](size_t line) { return std::to_string(line * kLineBytes); });
  Fault fault = ValuesFault("stale-cache-lines",
                            fmt::format("other data fills {} of 32 bytes, starting at {}",
                                        Counted(std::ssize(lines), "line"), Join(offsets, ", ")),
                            d.observed.values);
  fault.doubt = DoubtOfLines(d, lines);
  return fault;
}

}  // namespace

bool IsPaint(uint8_t byte) { return std::ranges::count(kPaints, byte) > 0; }

std::optional<Fault> MemorySignature(const Discrepancy& discrepancy, bool inputs_verified) {
  const Discrepancy& d = discrepancy;
  if (d.observed.values.empty()) {
    return inputs_verified && d.observed.crc32 ? FlipBehindChecksum(d, *d.observed.crc32)
                                               : std::nullopt;
  }
  const std::vector<size_t> wrong = WrongBytes(d);
  if (wrong.empty()) return std::nullopt;
  const auto flipped = static_cast<uint8_t>(d.observed.values[wrong[0]] ^ d.expected[wrong[0]]);
  if (wrong.size() == 1 && std::has_single_bit(flipped)) {
    // Among a few scores, one changes by a power of two easily enough.
    const bool telling =
        inputs_verified || (flipped >= 16 && d.KnownCount() >= 32 && !d.observed.whole());
    return telling ? std::optional(Flip(d, wrong[0], std::countr_zero(flipped))) : std::nullopt;
  }
  if (std::optional<Fault> fill = Fill(d, wrong, inputs_verified)) return fill;
  return inputs_verified ? StaleLines(d, wrong) : std::nullopt;
}

std::optional<Fault> StaleOutput(const Discrepancy& discrepancy, ByteSpan other,
                                 std::string_view whose) {
  constexpr size_t kLongRange = 4 * kLineBytes;
  const Discrepancy& d = discrepancy;
  if (other.empty()) return std::nullopt;
  const bool same_size = other.size() == d.expected.size();
  if (same_size && d.observed.Agrees(d.tensor, other)) {
    if (std::ranges::adjacent_find(other, std::not_equal_to()) == other.end()) return std::nullopt;
    return ValuesFault("output-stale", fmt::format("the output holds {}", whose), ToBytes(other));
  }
  if (!d.observed.whole()) return std::nullopt;
  const Bytes& values = d.observed.values;
  const size_t first = std::ranges::mismatch(values, d.expected).in1 - values.begin();
  const size_t end =
      values.rend() - std::mismatch(values.rbegin(), values.rend(), d.expected.rbegin()).first;
  if (end < first + kLongRange || end > other.size()) return std::nullopt;
  const ByteSpan range = other.subspan(first, end - first);
  if (!std::equal(range.begin(), range.end(), &values[first]) ||
      std::set(range.begin(), range.end()).size() < 4)
    return std::nullopt;
  return ValuesFault("output-stale",
                     fmt::format("bytes {} to {} of the output hold {}", first, end - 1, whose),
                     values);
}

}  // namespace bittrue
