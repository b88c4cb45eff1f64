#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bittrue {

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool IsLetterOrDigit(char c) { return IsLetter(c) || IsDigit(c); }
constexpr bool IsOneOf(char c, std::string_view set) {
  return set.find(c) != std::string_view::npos;
}
// Whether `word` is among the space-separated `words`.
bool IsOneOf(std::string_view word, std::string_view words);
// False for an empty text.
constexpr bool ConsistsOf(std::string_view text, std::string_view set) {
  return !text.empty() && text.find_first_not_of(set) == std::string_view::npos;
}
constexpr bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Control characters become \xNN, so that a name from a file cannot steer a terminal.
std::string Printable(std::string_view text);

std::string Lowercase(std::string_view text);
std::string Join(const std::vector<std::string>& parts, std::string_view separator);
// The parts between runs of separators. They point into `text`.
std::vector<std::string_view> SplitAt(std::string_view text, std::string_view separators);

// The cells of a line, without the blanks and double quotes around them. Those quotes protect a
// separator. Empty cells keep their place, but spaces that separate count once.
std::vector<std::string> SplitCsv(std::string_view line, char separator = ',');

// "1 error", "2 errors".
std::string Counted(int64_t count, std::string_view noun);
// Sorted indices as "0-3, 7".
std::string FormatRanges(const std::vector<int>& indices);
// The same after their noun: "layer 7", "layers 0-3, 7".
std::string FormatRanges(std::string_view noun, const std::vector<int>& indices);

// Null unless the whole text is a number that fits a T. An integer may have a `radix`.
template <class T, class... Radix>
std::optional<T> ParseWhole(std::string_view text, Radix... radix) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, radix...);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

inline std::optional<int64_t> ParseInteger(std::string_view text) {
  return ParseWhole<int64_t>(text);
}

// "131072", "0x20000", "128K" or "8GiB", with K = 1024 and units up to T. Null for other text.
std::optional<int64_t> ParseAmount(std::string_view text);
// The same for a device's bytes, but it fails. Messages call it `what`.
int64_t ParseSize(std::string_view text, std::string_view what);

}  // namespace bittrue
