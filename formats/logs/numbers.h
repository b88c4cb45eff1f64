// Numbers as people print them.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/lines.h"
#include "base/text.h"

namespace bittrue {

inline constexpr std::string_view kDecimalDigits = "0123456789";
inline constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";
inline constexpr std::string_view kValueSeparators = " \t,;[]{}()\"'|";
inline constexpr std::string_view kEllipsis = "...";

bool HasLetter(std::string_view text);
// Takes the first of a row's numbers off it. An ellipsis counts as one. Empty at the row's end.
std::string_view TakeNumber(std::string_view& values);
// Without ellipses.
int64_t CountNumbers(std::string_view values);

enum class NumberSyntax {
  kNone,
  kDigits,    // 80, which may be decimal or hexadecimal.
  kSigned,    // -80
  kBareHex,   // 8a
  kPrefixed,  // 0x80
  kReal,      // 0.5, 1e-3, nan, and the spellings of an overflow
  kElision,   // ...
};

NumberSyntax SyntaxOf(std::string_view token);
// Without 0x, and without C's suffixes.
std::string_view DigitsOf(std::string_view token);
// Null unless all of the token is a number of 64 bits. 0x overrides the radix.
std::optional<int64_t> ReadInteger(std::string_view token, int radix);
// The same for a decimal index. One that no model could have gives INT32_MAX.
std::optional<int64_t> ReadIndex(std::string_view token);

struct PrintedReal {
  double value = 0;
  int decimals = 0;     // The last digit counts 10^-decimals.
  int significant = 0;  // Digits from the first that is not 0.
  bool padded = false;  // It ends in a 0 that only a fixed format would print.
};

// Null for an overflow, which does not say what the value was.
std::optional<PrintedReal> ReadReal(std::string_view token);

}  // namespace bittrue
