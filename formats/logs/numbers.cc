#include "formats/logs/numbers.h"

#include <algorithm>
#include <array>
#include <cstdint>

namespace bittrue {
namespace {

bool HasHexPrefix(std::string_view token) {
  return token.size() > 1 && token[0] == '0' && (token[1] == 'x' || token[1] == 'X');
}

// Arduino's, Microsoft's and spreadsheets' words for a number that cannot be printed.
bool IsOverflow(std::string_view token) {
  if (IsOneOf(token[0], "+-")) token.remove_prefix(1);
  return token == "ovf" || token == "OVF" || token.starts_with("1.#") || token == "n/a" ||
         token == "N/A" || token == "null" || token == "None";
}

constexpr auto kSeparatesValues = [] {
  std::array<bool, 256> table{};
  for (const char c : kValueSeparators) table[static_cast<uint8_t>(c)] = true;
  return table;
}();

}  // namespace

bool HasLetter(std::string_view text) { return std::any_of(text.begin(), text.end(), IsLetter); }

std::string_view TakeNumber(std::string_view& values) {
  const auto separates = [](char c) { return kSeparatesValues[static_cast<uint8_t>(c)]; };
  const char* start = std::find_if_not(values.begin(), values.end(), separates);
  std::string_view number(start, std::find_if(start, values.end(), separates));
  if (number.size() > kEllipsis.size() && Contains(number, kEllipsis))
    number = number.substr(0, number.starts_with(kEllipsis) ? 3 : number.find(kEllipsis));
  values = {start + number.size(), values.end()};
  return number;
}

int64_t CountNumbers(std::string_view values) {
  int64_t count = 0;
  for (std::string_view number; !(number = TakeNumber(values)).empty();)
    count += number == kEllipsis ? 0 : 1;
  return count;
}

std::string_view DigitsOf(std::string_view token) {
  if (HasHexPrefix(token)) token.remove_prefix(2);
  while (!token.empty() && !IsDigit(token.back()) && IsOneOf(token.back(), "uUlL"))
    token.remove_suffix(1);
  return token;
}

NumberSyntax SyntaxOf(std::string_view token) {
  if (token.empty()) return NumberSyntax::kNone;
  if (IsDigit(token.back()) && std::all_of(token.begin() + 1, token.end(), IsDigit)) {
    if (IsDigit(token[0])) return NumberSyntax::kDigits;
    if (token[0] == '-') return NumberSyntax::kSigned;
  }
  if (token == kEllipsis) return NumberSyntax::kElision;
  const std::string_view digits = DigitsOf(token);
  if (HasHexPrefix(token))
    return ConsistsOf(digits, kHexDigits) ? NumberSyntax::kPrefixed : NumberSyntax::kNone;
  if (ConsistsOf(digits, kDecimalDigits)) return NumberSyntax::kDigits;
  if (IsOneOf(token[0], "+-") && ConsistsOf(digits.substr(1), kDecimalDigits))
    return NumberSyntax::kSigned;
  if (ConsistsOf(token, kHexDigits)) return NumberSyntax::kBareHex;
  if (ReadInteger(token, 10)) return NumberSyntax::kSigned;
  return ReadReal(token) || IsOverflow(token) ? NumberSyntax::kReal : NumberSyntax::kNone;
}

std::optional<int64_t> ReadInteger(std::string_view token, int radix) {
  if (token == "True" || token == "true") return 1;
  if (token == "False" || token == "false") return 0;
  if (HasHexPrefix(token)) radix = 16;
  token = DigitsOf(token);
  const bool negative = token.starts_with('-');
  if (negative || token.starts_with('+')) token.remove_prefix(1);
  const std::optional<uint64_t> value = ParseWhole<uint64_t>(token, radix);
  if (!value || (negative && *value > uint64_t{1} << 63)) return std::nullopt;
  return static_cast<int64_t>(negative ? 0 - *value : *value);
}

std::optional<int64_t> ReadIndex(std::string_view token) {
  const std::optional<int64_t> value = ReadInteger(token, 10);
  return value && (*value < 0 || *value > INT32_MAX) ? INT32_MAX : value;
}

std::optional<PrintedReal> ReadReal(std::string_view token) {
  if (token.starts_with('+')) token.remove_prefix(1);
  if (token.size() > 1 && IsOneOf(token.back(), "fF") && !IsLetter(token[token.size() - 2]))
    token.remove_suffix(1);
  const std::optional<double> value = ParseWhole<double>(token);
  if (!value) return std::nullopt;
  PrintedReal real{*value};
  const std::string_view mantissa = token.substr(0, token.find_first_of("eE"));
  if (const size_t point = mantissa.find('.'); point != std::string_view::npos)
    real.decimals = static_cast<int>(mantissa.size() - point - 1);
  real.padded = real.decimals > 1 && mantissa.ends_with('0');
  for (const char c : mantissa)
    real.significant += IsDigit(c) && (c != '0' || real.significant > 0) ? 1 : 0;
  if (mantissa.size() < token.size()) {
    const int64_t exponent = ReadInteger(token.substr(mantissa.size() + 1), 10).value_or(0);
    real.decimals -= static_cast<int>(std::clamp<int64_t>(exponent, -400, 400));
    if (real.significant == 0) real.decimals = 400;  // With an exponent, only zero prints as zero.
  }
  return real;
}

}  // namespace bittrue
