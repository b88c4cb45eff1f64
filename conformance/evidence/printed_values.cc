#include "conformance/evidence/printed_values.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/bytes.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/logs/log_numbers.h"

namespace bittrue {
namespace {

using Kind = Cell::Kind;

enum class Style {
  kDecimal,
  kHex,
  kDecimalBytes,
  kHexBytes,  // In the order of memory, however they are grouped.
  kHexWords,  // Little-endian.
  kReal,
  kStoredAsReal,  // -128.0
};

std::vector<std::string_view> NumbersIn(const LogRow& row) {
  std::vector<std::string_view> numbers = SplitAt(row.values, kValueSeparators);
  for (std::string_view& number : numbers) {
    if (number.back() == '.' && number.ends_with(kEllipsis)) number.remove_suffix(kEllipsis.size());
  }
  std::erase_if(numbers, [](std::string_view number) { return number.empty(); });
  return numbers;
}

struct Survey {
  int64_t numbers = 0, hex_digits = 0;
  unsigned spellings = 0;                   // A bit for each.
  size_t narrowest = SIZE_MAX, widest = 0;  // In digits, leaving out the last number.
  size_t last_width = 0;
  bool leading_zero = false, beyond_a_byte = false, sign_extended = true;

  explicit Survey(const LogBlock& block) {
    for (const LogRow& row : block.rows) {
      for (const std::string_view number : NumbersIn(row)) {
        const std::string_view digits = DigitsOf(number);
        if (numbers++ > 0) narrowest = std::min(narrowest, last_width);
        last_width = digits.size();
        widest = std::max(widest, last_width);
        hex_digits += static_cast<int64_t>(RoundUp<size_t>(last_width, 2));
        spellings |= 1U << static_cast<int>(SpellingOf(number));
        leading_zero |= digits.size() > 1 && digits[0] == '0';
        beyond_a_byte =
            beyond_a_byte ||
            (digits.size() > 2 && !Range{-128, 255}.Contains(ReadInteger(number, 10).value_or(0)));
        sign_extended &= digits.size() <= 4 ||
                         (digits.size() == 8 &&
                          (Lowercase(digits).starts_with("ffff") || digits.starts_with("0000")));
      }
    }
  }

  bool Has(Spelling spelling) const { return (spellings >> static_cast<int>(spelling) & 1) != 0; }
  bool even() const { return narrowest >= widest && widest % 2 == 0; }
  bool may_be_hex() const { return !Has(Spelling::kSigned) && !Has(Spelling::kReal); }
};

std::vector<Style> HexStyles(const Survey& survey, const TensorInfo& tensor) {
  const size_t digits = 2 * SizeOf(tensor.type);
  const bool bare = !survey.Has(Spelling::kPrefixed);
  if (survey.widest <= 2)
    return {digits > 2 && (survey.even() || survey.numbers != tensor.elements()) ? Style::kHexBytes
                                                                                 : Style::kHex};
  // printf's %02x widens a negative int8 to ffffff80.
  const bool widened = survey.widest == 8 && survey.sign_extended &&
                       (!survey.even() || survey.numbers == tensor.elements());
  if (widened && digits < 8) return {Style::kHex};
  if (survey.widest <= digits && !(bare && survey.even())) return {Style::kHex};
  if (!bare) return {Style::kHexWords};
  if (survey.widest > 16) return {Style::kHexBytes};
  if (survey.widest == digits) return {Style::kHexWords, Style::kHexBytes};
  return {Style::kHexBytes, Style::kHexWords};
}

std::vector<Style> StylesOf(const LogBlock& block, const TensorInfo& tensor,
                            const PrintingHabits& habits) {
  const Survey survey(block);
  const bool is_float = tensor.type == ElementType::kFloat32;
  const bool surely_hex = survey.Has(Spelling::kPrefixed) || survey.Has(Spelling::kBareHex);
  // %g prints a block of zeros without a point.
  const bool zeros = survey.widest == 1 && habits.mostly_real;
  if (survey.Has(Spelling::kReal) || (!surely_hex && (block.heading.real || zeros))) {
    const bool stored =
        !is_float &&
        ((!habits.fractions && !habits.only_zeros && !block.heading.real) || !tensor.quantized());
    return {stored ? Style::kStoredAsReal : Style::kReal};
  }
  std::vector<Style> hex = HexStyles(survey, tensor);
  if (survey.may_be_hex() && (surely_hex || block.heading.hex)) return hex;
  const bool bytes = SizeOf(tensor.type) > 1 && !survey.beyond_a_byte &&
                     survey.numbers == static_cast<int64_t>(tensor.bytes());
  const Style decimal = bytes ? Style::kDecimalBytes : is_float ? Style::kReal : Style::kDecimal;
  if (!survey.may_be_hex() || !(survey.even() || (habits.hex && survey.widest <= 2)))
    return {decimal};
  const bool too_long = survey.widest > 10 || (survey.widest > 2 && SizeOf(tensor.type) == 1);
  hex.insert(habits.hex || survey.leading_zero || too_long ? hex.end() : hex.begin(), decimal);
  return hex;
}

// Either signedness will do, as will C's promotion to 32 bits.
Cell FromInteger(std::optional<int64_t> value, size_t size) {
  if (!value) return {.below = INFINITY, .above = INFINITY, .kind = Kind::kImpossible};
  if (size == 8) return {*value};
  const int64_t span = int64_t{1} << (8 * size);
  const Range printable{-span / 2, span - 1};
  const bool promoted = *value <= UINT32_MAX && *value > INT32_MAX &&
                        printable.Contains(static_cast<int32_t>(*value));
  return printable.Contains(*value) || promoted ? Cell{*value} : FromInteger(std::nullopt, size);
}

// Half a unit of the last digit. %g and Python leave out closing zeros, so unless the format is
// fixed, a number has as many digits as the longest in the log.
double MarginOf(const PrintedReal& real, bool fixed, const PrintingHabits& habits) {
  int decimals = real.decimals;
  if (!fixed) {
    const int by_significance = real.significant == 0
                                    ? habits.decimals
                                    : real.decimals + habits.significant - real.significant;
    decimals = std::max(decimals, std::min(habits.decimals, by_significance));
  }
  return 0.5 * std::pow(10.0, -decimals);
}

Cell FromReal(double real, double margin) {
  const auto nearest = static_cast<float>(std::abs(real) > 3.5e38 ? real * INFINITY : real);
  const Cell exact{std::bit_cast<uint32_t>(nearest)};
  if (!std::isfinite(nearest)) return exact;
  const auto inside = [&](float value) { return std::abs(value - real) <= margin; };
  if (!inside(std::nextafter(nearest, INFINITY)) && !inside(std::nextafter(nearest, -INFINITY)))
    return exact;
  // A tie in printing may go either way.
  const double wide = margin * (1 + 0x1p-20);
  return {exact.bits, static_cast<float>(nearest - real + wide),
          static_cast<float>(real - nearest + wide), Kind::kRounded};
}

class Decoder {
 public:
  Decoder(const LogBlock& block, const TensorInfo& tensor, const PrintingHabits& habits,
          Style style)
      : tensor_(tensor), habits_(habits), style_(style), size_(SizeOf(tensor.type)) {
    for (const LogRow& row : block.rows) {
      if (style != Style::kReal || fixed_) break;
      for (const std::string_view number : NumbersIn(row))
        fixed_ |= ReadReal(number).value_or(PrintedReal{}).padded;
    }
    // Every number is padded to the widest, but no register has more than 64 bytes.
    if (style == Style::kHexWords)
      word_ = std::min<size_t>(DivideUp<size_t>(Survey(block).widest, 2), 64);
  }

  void Add(std::string_view number, std::vector<Cell>& cells) {
    if (style_ == Style::kDecimal || style_ == Style::kHex) {
      cells.push_back(FromInteger(ReadInteger(number, style_ == Style::kHex ? 16 : 10), size_));
    } else if (style_ == Style::kReal || style_ == Style::kStoredAsReal) {
      cells.push_back(FromPrinted(ReadReal(number)));
    } else {
      AddBytes(number, cells);
    }
    ++index_;
  }

  bool between_elements() const { return held_.empty(); }

 private:
  Cell FromPrinted(const std::optional<PrintedReal>& real) const {
    if (!real) return FromInteger(std::nullopt, size_);
    if (style_ == Style::kStoredAsReal) {
      const bool whole = std::abs(real->value) < 0x1p53 && real->value == std::floor(real->value);
      return FromInteger(whole ? std::optional(static_cast<int64_t>(real->value)) : std::nullopt,
                         size_);
    }
    const double margin = MarginOf(*real, fixed_, habits_);
    // Nine digits tell any two floats apart, and then only zero prints as 0.
    const bool exact_zero = real->value == 0 && !fixed_ && habits_.significant >= 9;
    if (tensor_.type == ElementType::kFloat32)
      return FromReal(real->value, exact_zero ? 0 : margin);
    const Cell rounded = Requantize(real->value, margin, tensor_, index_);
    // Firmware without floats in its printf cuts the digits off instead.
    return rounded.kind == Kind::kImpossible
               ? Requantize(real->value + std::copysign(margin, real->value), margin, tensor_,
                            index_)
               : rounded;
  }

  void AddBytes(std::string_view number, std::vector<Cell>& cells) {
    std::string digits(DigitsOf(number));
    if (style_ == Style::kDecimalBytes) {
      held_.push_back(ReadInteger(number, 10).value_or(0) & 255);
    } else {
      const bool pads = style_ == Style::kHexWords && digits.size() < number.size();
      digits.insert(
          0, std::max(pads ? 2 * word_ : 0, RoundUp<size_t>(digits.size(), 2)) - digits.size(),
          '0');
      for (size_t i = 0; i < digits.size(); i += 2) {
        const size_t at = style_ == Style::kHexWords ? digits.size() - 2 - i : i;
        held_.push_back(ReadInteger(std::string_view(digits).substr(at, 2), 16).value_or(0));
      }
    }
    size_t used = 0;
    for (; used + size_ <= held_.size(); used += size_)
      std::memcpy(&cells.emplace_back().bits, &held_[used], size_);
    held_.erase(held_.begin(), held_.begin() + static_cast<ptrdiff_t>(used));
  }

  const TensorInfo& tensor_;
  const PrintingHabits& habits_;
  Style style_;
  size_t size_, word_ = 0;
  bool fixed_ = false;
  int64_t index_ = 0;
  Bytes held_;
};

// An ellipsis that ends a flat list only says that it is a prefix.
bool IsElided(const LogBlock& block) {
  bool seen = false;
  for (const LogRow& row : block.rows) {
    const size_t at = seen ? 0 : row.values.find(kEllipsis);
    seen |= at != std::string::npos;
    if (seen && row.values.find_first_of(kHexDigits, at) != std::string::npos) return true;
  }
  return false;
}

// NumPy leaves out the middle of each long axis: what follows "..." counts from the axis's end.
// Returns each number's element, or nothing if the brackets do not fit the tensor.
std::vector<int64_t> ElidedPositions(const LogBlock& block, const TensorInfo& tensor) {
  std::string text;
  for (const LogRow& row : block.rows) text += row.values + " ";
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
    int64_t items = 0;
    std::optional<size_t> tail;  // The first number after "...".
  };
  std::vector<Axis> open;
  std::vector<int64_t> positions;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '[') {
      if (open.size() == shape.size()) return {};
      open.emplace_back();
    } else if (open.empty() && !IsOneOf(text[at], kValueSeparators)) {
      return {};
    } else if (text[at] == ']' && !open.empty()) {
      const size_t axis = open.size() - 1;
      const int64_t skipped = shape[axis] - open.back().items;
      if (skipped < 0 || (skipped > 0 && !open.back().tail)) return {};
      for (size_t i = open.back().tail.value_or(positions.size()); i < positions.size(); ++i)
        positions[i] += skipped * strides[axis];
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
        positions.push_back(position);
        ++open.back().items;
      }
      if (!token.ends_with(kEllipsis)) continue;
      if (open.back().tail) return {};
      open.back().tail = positions.size();
    }
  }
  return open.empty() ? positions : std::vector<int64_t>{};
}

Reading Decode(const LogBlock& block, const TensorInfo& tensor, const PrintingHabits& habits,
               Style style) {
  Decoder decoder(block, tensor, habits, style);
  Reading reading;
  for (const LogRow& row : block.rows) {
    if (decoder.between_elements())
      reading.push_back({{}, row.line, row.labels, {}, row.may_be_cut});
    for (const std::string_view number : NumbersIn(row)) decoder.Add(number, reading.back().cells);
  }
  std::erase_if(reading, [](const Run& run) { return run.cells.empty(); });
  if (!IsElided(block)) return reading;
  const std::vector<int64_t> positions = ElidedPositions(block, tensor);
  Reading placed;
  for (const Run& run : reading) {
    for (const Cell& cell : run.cells) {
      if (placed.size() == positions.size()) return {};
      placed.push_back({{cell}, run.line, {}, positions[placed.size()]});
    }
  }
  return placed.size() == positions.size() ? placed : Reading{};
}

}  // namespace

PrintingHabits HabitsOf(const std::vector<LogBlock>& blocks) {
  PrintingHabits habits;
  int64_t lead_of_reals = 0;
  bool lettered_checksums = false;
  for (const LogBlock& block : blocks) {
    habits.decimal_checksums |=
        ConsistsOf(block.heading.crc, "-0123456789") && block.heading.crc.size() > 8;
    lettered_checksums |= HasLetter(block.heading.crc);
    bool real = false;
    for (const LogRow& row : block.rows) {
      for (const std::string_view number : NumbersIn(row)) {
        const Spelling spelling = SpellingOf(number);
        habits.hex |= spelling == Spelling::kBareHex;
        const std::optional<PrintedReal> printed =
            spelling == Spelling::kReal ? ReadReal(number) : std::nullopt;
        if (!printed) continue;
        real = true;
        habits.only_zeros &= printed->value == 0;
        if (printed->value == 0 || !std::isfinite(printed->value)) continue;
        habits.fractions |= printed->value != std::floor(printed->value);
        habits.decimals = std::max(habits.decimals, printed->decimals);
        habits.significant = std::max(habits.significant, printed->significant);
      }
    }
    if (!block.rows.empty()) lead_of_reals += real ? 1 : -1;
  }
  habits.mostly_real = lead_of_reals >= 0 && habits.fractions;
  habits.decimal_checksums &= !lettered_checksums;
  return habits;
}

PrintedAmount AmountOf(const LogBlock& block) {
  const Survey survey(block);
  PrintedAmount amount{survey.numbers,
                       survey.may_be_hex() && (survey.even() || survey.Has(Spelling::kPrefixed))
                           ? survey.hex_digits / 2
                           : 0};
  amount.elided = IsElided(block);
  return amount;
}

std::vector<Reading> ReadingsOf(const LogBlock& block, const TensorInfo& tensor,
                                const PrintingHabits& habits) {
  const auto same_length = [](const Run& a, const Run& b) {
    return a.cells.size() == b.cells.size();
  };
  std::vector<Reading> readings;
  for (const Style style : StylesOf(block, tensor, habits)) {
    Reading reading = Decode(block, tensor, habits, style);
    if (readings.empty() || std::equal(reading.begin(), reading.end(), readings[0].begin(),
                                       readings[0].end(), same_length))
      readings.push_back(std::move(reading));
  }
  return readings;
}

Cell Requantize(double real, double margin, const TensorInfo& tensor, int64_t index) {
  const std::vector<Affine>& channels = tensor.quantization.channels;
  const Cell impossible = FromInteger(std::nullopt, 1);
  if (channels.empty() || !std::isfinite(real) || SizeOf(tensor.type) > 4) return impossible;
  const int64_t stride =
      channels.size() == 1
          ? 1
          : ElementCount(tensor.shape, tensor.quantization.axis + 1, tensor.shape.size());
  const Affine& affine = channels[index / std::max<int64_t>(stride, 1) % std::ssize(channels)];
  if (!(affine.scale > 0)) return impossible;
  // The device multiplied in float32.
  const double reach = (margin + std::abs(real) * 0x1p-22) / affine.scale;
  const double steps = real / affine.scale + affine.zero_point;
  const Range range = RangeOf(tensor.type);
  const auto lowest = static_cast<double>(range.min), highest = static_cast<double>(range.max);
  const double low = std::max(std::ceil(steps - reach), lowest),
               high = std::min(std::floor(steps + reach), highest);
  if (low > high) {
    const double nearest = std::clamp(std::round(steps), lowest, highest);
    return {static_cast<int64_t>(nearest), 1, 1, Kind::kImpossible};
  }
  const double nearest = std::clamp(std::round(steps), low, high);
  return {static_cast<int64_t>(nearest), static_cast<float>(nearest - low),
          static_cast<float>(high - nearest), low == high ? Kind::kExact : Kind::kUndetermined};
}

std::optional<uint32_t> ChecksumOf(const Heading& heading, const PrintingHabits& habits) {
  const std::optional<int64_t> value =
      ReadInteger(heading.crc, habits.decimal_checksums || heading.crc.starts_with('-') ? 10 : 16);
  if (!value || !Range{INT32_MIN, UINT32_MAX}.Contains(*value)) return std::nullopt;
  return static_cast<uint32_t>(*value);
}

}  // namespace bittrue
