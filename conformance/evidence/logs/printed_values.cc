#include "conformance/evidence/logs/printed_values.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/limits.h"
#include "base/text.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

using Style = Notation::Style;

template <class Visit>
void ForEachNumber(std::string_view values, const Visit& visit) {
  for (std::string_view number; !(number = TakeNumber(values)).empty();) {
    if (number != kEllipsis) visit(number);
  }
}

struct Survey {
  int64_t numbers = 0;
  unsigned syntaxes = 0;                    // A bit for each.
  size_t narrowest = SIZE_MAX, widest = 0;  // In digits; the first leaves out the last number.
  size_t last_width = 0;
  bool leading_zero = false, beyond_a_byte = false, sign_extended = true;

  explicit Survey(LogRows rows) {
    rows.ForEach(
        [&](const LogRow& row) { ForEachNumber(row.values, [&](std::string_view n) { Add(n); }); });
  }

  void Add(std::string_view number) {
    const std::string_view digits = DigitsOf(number);
    if (numbers++ > 0) narrowest = std::min(narrowest, last_width);
    last_width = digits.size();
    widest = std::max(widest, last_width);
    syntaxes |= 1U << static_cast<int>(SyntaxOf(number));
    leading_zero |= digits.size() > 1 && digits[0] == '0';
    beyond_a_byte =
        beyond_a_byte ||
        (digits.size() > 2 && !Range{-128, 255}.Contains(ReadInteger(number, 10).value_or(0)));
    sign_extended =
        sign_extended &&
        (digits.size() <= 4 || (digits.size() == 8 && (Lowercase(digits).starts_with("ffff") ||
                                                       digits.starts_with("0000"))));
  }

  bool Has(NumberSyntax syntax) const { return (syntaxes >> static_cast<int>(syntax) & 1) != 0; }
  bool even() const { return narrowest >= widest && widest % 2 == 0; }
  bool may_be_hex() const { return !Has(NumberSyntax::kSigned) && !Has(NumberSyntax::kReal); }
};

std::vector<Notation> HexNotations(const Survey& survey, const TensorInfo& tensor) {
  const size_t size = SizeOf(tensor.type), digits = 2 * size;
  // Every number is padded to the widest, but no register has more than 64 bytes.
  const size_t group = std::clamp<size_t>(DivideUp<size_t>(survey.widest, 2), 1, 64);
  const Notation elements{Style::kHex, size}, bytes{Style::kHexBytes, group},
      words{Style::kHexWords, group};
  const bool bare = !survey.Has(NumberSyntax::kPrefixed);
  if (survey.widest <= 2)
    return {size > 1 && (survey.even() || survey.numbers != tensor.elements()) ? bytes : elements};
  // printf's %02x widens a negative int8 to ffffff80.
  if (survey.widest == 8 && survey.sign_extended && digits < 8) {
    const bool as_words = survey.even() && words.NumbersFor(tensor) == survey.numbers;
    return as_words ? std::vector{words, elements} : std::vector{elements, words};
  }
  if (survey.widest <= digits && !(bare && survey.even())) return {elements};
  if (!bare) return {words};
  return survey.widest == digits ? std::vector{words, bytes} : std::vector{bytes, words};
}

// Half a unit of the last digit. %g and Python leave out closing zeros, so unless the format is
// fixed, a number has as many digits as the longest in the log.
double MarginOf(const PrintedReal& real, bool fixed, const PrintingHabits& habits) {
  int decimals = real.decimals;
  if (!fixed || real.decimals == 0) {
    const int by_significance = real.significant == 0
                                    ? habits.decimals
                                    : real.decimals + habits.significant - real.significant;
    decimals = std::max(decimals, std::min(habits.decimals, by_significance));
  }
  return 0.5 * std::pow(10.0, -decimals);
}

class Decoder {
 public:
  Decoder(LogRows rows, Notation notation, const TensorInfo& tensor, const PrintingHabits& habits)
      : tensor_(tensor), habits_(habits), notation_(notation), size_(SizeOf(tensor.type)) {
    if (notation.style != Style::kReal) return;
    rows.ForEach([&](const LogRow& row) {
      ForEachNumber(fixed_ ? "" : row.values, [&](std::string_view number) {
        fixed_ |= ReadReal(number).value_or(PrintedReal{}).padded;
      });
    });
  }

  void AddRow(const LogRow& row) {
    line_ = row.line;
    ForEachNumber(row.values, [&](std::string_view number) {
      if (notation_.style == Style::kDecimal || notation_.style == Style::kHex) {
        AddInteger(ReadInteger(number, notation_.hex() ? 16 : 10));
      } else if (notation_.style == Style::kReal || notation_.style == Style::kStoredAsReal) {
        AddReal(ReadReal(number));
      } else {
        AddBytes(number);
      }
    });
    printed.count = static_cast<int>(printed.values.size() / size_);
    printed.row_ends.push_back(printed.count);
  }

  PrintedValues printed;

 private:
  void Store(int64_t bits) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(&bits);
    printed.values.insert(printed.values.end(), bytes, bytes + size_);
  }

  void StoreBetween(int64_t bits, double low, double high, bool counts) {
    printed.bounds.push_back(
        {static_cast<int64_t>(printed.values.size() / size_), low, high, counts});
    Store(bits);
  }

  // Either signedness will do, as will C's promotion to 32 bits.
  void AddInteger(std::optional<int64_t> value) {
    const int64_t span = int64_t{1} << std::min<size_t>(8 * size_, 32);
    const Range printable{-span / 2, span - 1};
    const bool promoted = value && *value <= UINT32_MAX && *value > INT32_MAX &&
                          printable.Contains(static_cast<int32_t>(*value));
    // But one printer does not change between them.
    if (value && size_ < 8 && !notation_.hex()) {
      has_negative_ |= *value < 0;
      has_unsigned_ |= *value >= span / 2;
    }
    const bool mixed =
        value && has_negative_ && has_unsigned_ && (*value < 0 || *value >= span / 2);
    if ((mixed || !(value && (size_ == 8 || printable.Contains(*value) || promoted))) &&
        printed.impossible++ == 0)
      printed.impossible_line = line_;
    Store(value.value_or(0));
  }

  void AddReal(const std::optional<PrintedReal>& real) {
    if (!real) return AddInteger(std::nullopt);
    const double value = real->value;
    if (notation_.style == Style::kStoredAsReal) {
      const bool whole = std::abs(value) < 0x1p53 && value == std::floor(value);
      return AddInteger(whole ? std::optional(static_cast<int64_t>(value)) : std::nullopt);
    }
    const double margin = MarginOf(*real, fixed_, habits_);
    if (tensor_.type == ElementType::kFloat32) {
      if (notation_.cut_off) return AddFloat(value + std::copysign(margin, value), margin);
      // Nine digits tell any two floats apart, and then only zero prints as 0.
      return AddFloat(value, value == 0 && !fixed_ && habits_.significant >= 9 ? 0 : margin);
    }
    // Firmware without floats in its printf cuts the digits off, and does not round.
    if (!AddDequantized(value, margin) &&
        !AddDequantized(value + std::copysign(margin, value), margin))
      AddInteger(std::nullopt);
  }

  void AddFloat(double value, double margin) {
    const auto nearest = static_cast<float>(std::abs(value) > 3.5e38 ? value * INFINITY : value);
    const auto inside = [&](float other) { return std::abs(other - value) <= margin; };
    const int64_t bits = std::bit_cast<uint32_t>(nearest);
    if (!std::isfinite(nearest) ||
        (!inside(std::nextafter(nearest, INFINITY)) && !inside(std::nextafter(nearest, -INFINITY))))
      return Store(bits);
    // A tie in printing may go either way.
    const double wide = margin * (1 + 0x1p-20);
    StoreBetween(bits, value - wide, value + wide, true);
  }

  // False if no stored value dequantises to `real`, give or take `margin`.
  bool AddDequantized(double real, double margin) {
    const std::vector<Affine>& channels = tensor_.quantization.channels;
    if (channels.empty() || !std::isfinite(real) || size_ > 4) return false;
    const int64_t stride =
        channels.size() == 1
            ? 1
            : ElementCount(tensor_.shape, tensor_.quantization.axis + 1, tensor_.shape.size());
    const auto index = static_cast<int64_t>(printed.values.size() / size_);
    const Affine& affine = channels[index / std::max<int64_t>(stride, 1) % std::ssize(channels)];
    if (!(affine.scale > 0)) return false;
    // The device multiplied in float32.
    const double reach = (margin + std::abs(real) * 0x1p-22) / affine.scale;
    const double steps = real / affine.scale + affine.zero_point;
    const Range range = RangeOf(tensor_.type);
    const double low = std::max(std::ceil(steps - reach), static_cast<double>(range.min));
    const double high = std::min(std::floor(steps + reach), static_cast<double>(range.max));
    if (low > high) return false;
    const auto nearest = static_cast<int64_t>(std::clamp(std::round(steps), low, high));
    low == high ? Store(nearest) : StoreBetween(nearest, low, high, false);
    return true;
  }

  void AddBytes(std::string_view number) {
    if (notation_.style == Style::kDecimalBytes) {
      printed.values.push_back(ReadInteger(number, 10).value_or(0) & 255);
      return;
    }
    std::string digits(DigitsOf(number));
    const bool words = notation_.style == Style::kHexWords;
    // Only the last group may be narrower.
    if (std::exchange(narrow_,
                      digits.size() == number.size() && digits.size() + 1 < 2 * notation_.bytes) &&
        printed.impossible++ == 0)
      printed.impossible_line = line_;
    const size_t width = words && digits.size() < number.size() ? 2 * notation_.bytes : 0;
    digits.insert(0, std::max(width, RoundUp<size_t>(digits.size(), 2)) - digits.size(), '0');
    for (size_t i = 0; i < digits.size(); i += 2) {
      const std::string_view byte =
          std::string_view(digits).substr(words ? digits.size() - 2 - i : i, 2);
      printed.values.push_back(ReadInteger(byte, 16).value_or(0));
    }
  }

  const TensorInfo& tensor_;
  const PrintingHabits& habits_;
  Notation notation_;
  size_t size_;
  bool fixed_ = false, narrow_ = false, has_negative_ = false, has_unsigned_ = false;
  int line_ = 0;
};

}  // namespace

PrintingHabits HabitsOf(const Log& log) {
  PrintingHabits habits;
  const auto counts = [&](const LogBlock& block) {
    const Heading& heading = log.HeadingOf(block);
    return heading.identifies() && heading.caveat <= Heading::Caveat::kRemark;
  };
  const bool any_counts = std::ranges::any_of(log.blocks, counts);
  bool lettered_checksums = false;
  int64_t lead_of_reals = 0;
  for (const LogBlock& block : log.blocks) {
    if (any_counts && !counts(block) && log.HeadingOf(block).caveat != Heading::Caveat::kColumn)
      continue;
    const std::string_view crc = log.ChecksumOf(block);
    lettered_checksums |= HasLetter(crc);
    habits.decimal_checksums |= crc.size() > 8 || crc.starts_with('-');
    bool real = false;
    log.RowsOf(block).ForEach([&](const LogRow& row) {
      if (ConsistsOf(row.values, "0123456789-, \t")) return;
      ForEachNumber(row.values, [&](std::string_view number) {
        const NumberSyntax syntax = SyntaxOf(number);
        habits.hex |= syntax == NumberSyntax::kBareHex;
        const std::optional<PrintedReal> printed =
            syntax == NumberSyntax::kReal ? ReadReal(number) : std::nullopt;
        if (!printed) return;
        real = true;
        habits.fractions |=
            printed->value != std::floor(printed->value) && std::isfinite(printed->value);
        habits.only_zeros &= printed->value == 0;
        habits.decimals =
            std::max(habits.decimals, printed->significant > 0 ? printed->decimals : 0);
        habits.significant = std::max(habits.significant, printed->significant);
      });
    });
    if (block.numbers > 1) lead_of_reals += real ? 1 : -1;
  }
  habits.mostly_real = lead_of_reals >= 0 && habits.fractions;
  habits.decimal_checksums &= !lettered_checksums;
  return habits;
}

std::vector<Notation> NotationsOf(LogRows rows, const Heading& heading, const TensorInfo& tensor,
                                  const PrintingHabits& habits) {
  const Survey survey(rows);
  const size_t size = SizeOf(tensor.type);
  const bool is_float = tensor.type == ElementType::kFloat32;
  const bool surely_hex = survey.Has(NumberSyntax::kPrefixed) || survey.Has(NumberSyntax::kBareHex);
  const Notation real{Style::kReal, size}, stored{Style::kStoredAsReal, size};
  if (survey.Has(NumberSyntax::kReal) || (!surely_hex && heading.real)) {
    if (is_float || !tensor.quantized()) return {is_float ? real : stored};
    return {habits.fractions || habits.only_zeros || heading.real ? real : stored};
  }
  std::vector<Notation> notations = HexNotations(survey, tensor);
  if (survey.may_be_hex() && (surely_hex || heading.hex)) return notations;
  std::vector<Notation> decimal = {is_float ? real : Notation{Style::kDecimal, size}};
  if (size > 1 && !survey.beyond_a_byte) {
    const bool as_many = survey.numbers == static_cast<int64_t>(tensor.bytes());
    decimal.insert(as_many ? decimal.begin() : decimal.end(), {Style::kDecimalBytes, 1});
  }
  // %g prints a block of zeros without a point.
  if (survey.widest == 1 && habits.mostly_real && tensor.quantized())
    decimal.insert(decimal.begin(), real);
  if (!survey.may_be_hex() || !(survey.even() || (habits.hex && survey.widest <= 2)))
    return decimal;
  const bool too_long = survey.widest > 10 || (survey.widest > 2 && size == 1);
  notations.insert(
      habits.hex || survey.leading_zero || too_long ? notations.end() : notations.begin(),
      decimal.begin(), decimal.end());
  return notations;
}

PrintedValues Decode(LogRows rows, Notation notation, const TensorInfo& tensor,
                     const PrintingHabits& habits) {
  Decoder decoder(rows, notation, tensor, habits);
  rows.ForEach([&](const LogRow& row) { decoder.AddRow(row); });
  return std::move(decoder.printed);
}

bool IsElided(LogRows rows) {
  const size_t first = rows.packed.find(kEllipsis);
  return first != std::string_view::npos &&
         rows.packed.find_first_of(kHexDigits, first) != std::string_view::npos;
}

std::vector<int> ElidedPositions(LogRows rows, const TensorInfo& tensor) {
  std::string text;
  rows.ForEach([&](const LogRow& row) { text.append(row.values) += ' '; });
  const std::string_view opening =
      std::string_view(text).substr(0, text.find_first_not_of(" \t,([{"));
  const auto depth = static_cast<size_t>(std::count(opening.begin(), opening.end(), '['));
  if (std::cmp_greater(depth, 2 * limits::kRank.value())) return {};
  Shape shape = tensor.shape;
  while (shape.size() > depth && std::count(shape.begin(), shape.end(), 1) > 0)
    shape.erase(std::find(shape.begin(), shape.end(), 1));
  if (depth <= 1) shape = {static_cast<int>(tensor.elements())};
  if (depth > 1 && depth > shape.size()) shape.insert(shape.begin(), depth - shape.size(), 1);
  if (depth > 1 && shape.size() != depth) return {};
  if (depth == 0) text = "[" + text + "]";
  const std::vector<int64_t> strides = Strides(shape);

  struct Axis {
    int64_t items = 0, head = 0;
    std::optional<size_t> tail;  // The first number after "...".
  };
  std::vector<Axis> open;
  std::vector<int> positions;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '[') {
      if (open.size() == shape.size()) return {};
      open.emplace_back();
    } else if (open.empty() && !IsOneOf(text[at], kValueSeparators)) {
      return {};
    } else if (text[at] == ']' && !open.empty()) {
      const size_t axis = open.size() - 1;
      const int64_t skipped = shape[axis] - open.back().items;
      // Both ends of an axis are as long, unless a line was lost.
      const bool lopsided =
          depth > 1 && open.back().tail && open.back().items != 2 * open.back().head;
      if (skipped < 0 || (skipped > 0 && !open.back().tail) || lopsided) return {};
      for (size_t i = open.back().tail.value_or(positions.size()); i < positions.size(); ++i)
        positions[i] += static_cast<int>(skipped * strides[axis]);
      open.pop_back();
      if (!open.empty()) ++open.back().items;
    } else if (!IsOneOf(text[at], kValueSeparators)) {
      const std::string_view token =
          std::string_view(text).substr(at, text.find_first_of(kValueSeparators, at) - at);
      at += token.size() - 1;
      if (token != kEllipsis) {
        if (open.size() != shape.size()) return {};
        int64_t position = 0;
        for (size_t axis = 0; axis < open.size(); ++axis)
          position += open[axis].items * strides[axis];
        positions.push_back(static_cast<int>(std::min<int64_t>(position, INT32_MAX / 2)));
        ++open.back().items;
      }
      if (!token.ends_with(kEllipsis)) continue;
      if (open.back().tail) return {};
      open.back().tail = positions.size();
      open.back().head = open.back().items;
    }
  }
  return open.empty() ? positions : std::vector<int>{};
}

std::optional<uint32_t> ReadChecksum(std::string_view printed, const PrintingHabits& habits) {
  const std::optional<int64_t> value = ReadInteger(printed, habits.decimal_checksums ? 10 : 16);
  if (!value || !Range{INT32_MIN, UINT32_MAX}.Contains(*value)) return std::nullopt;
  return static_cast<uint32_t>(*value);
}

}  // namespace bittrue
