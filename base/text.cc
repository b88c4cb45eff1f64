#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"
#include "base/lines.h"

namespace bittrue {

std::string Printable(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (std::iscntrl(code) != 0) {
      result += fmt::format("\\x{:02x}", code);
    } else {
      result += c;
    }
  }
  return result;
}

bool IsOneOf(std::string_view word, std::string_view words) {
  for (size_t first = 0; first < words.size();) {
    const size_t end = std::min(words.find(' ', first), words.size());
    if (words.substr(first, end - first) == word) return true;
    first = end + 1;
  }
  return false;
}

std::string Lowercase(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) result += separator;
    result += parts[i];
  }
  return result;
}

std::vector<std::string_view> SplitAt(std::string_view text, std::string_view separators) {
  std::array<bool, 256> separates{};
  for (const char c : separators) separates[static_cast<uint8_t>(c)] = true;
  std::vector<std::string_view> parts;
  parts.reserve(std::min<size_t>(text.size() / 3 + 1, 64));
  for (size_t at = 0, end = 0; at < text.size(); at = end + 1) {
    for (end = at; end < text.size() && !separates[static_cast<uint8_t>(text[end])];) ++end;
    if (end > at) parts.emplace_back(&text[at], end - at);
  }
  return parts;
}

std::vector<std::string> SplitCsv(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char c : line) {
    quoted ^= c == '"';
    if (c != separator || quoted) {
      cells.back() += c;
    } else if (separator != ' ' || !cells.back().empty()) {
      cells.emplace_back();
    }
  }
  for (std::string& cell : cells) cell = std::string(Trimmed(cell, " \t\r\f\v\""));
  return cells;
}

std::string FormatRanges(const std::vector<int>& indices) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < indices.size(); first = ++last) {
    while (last + 1 < indices.size() && indices[last + 1] == indices[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(indices[first])
                                   : fmt::format("{}-{}", indices[first], indices[last]));
  }
  return Join(ranges, ", ");
}

std::string FormatRanges(std::string_view noun, const std::vector<int>& indices) {
  return fmt::format("{}{} {}", noun, indices.size() == 1 ? "" : "s", FormatRanges(indices));
}

std::string Counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<int64_t> ParseAmount(std::string_view text) {
  const std::string lower = Lowercase(text);
  const bool hex = lower.starts_with("0x");
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(lower.data() + (hex ? 2 : 0),
                                            lower.data() + lower.size(), number, hex ? 16 : 10);
  std::string unit(end);
  std::erase(unit, ' ');
  const size_t prefix =
      unit.empty() ? std::string_view::npos : std::string_view("kmgt").find(unit[0]);
  const size_t shift = prefix == std::string_view::npos ? 0 : 10 * (prefix + 1);
  if (shift > 0) unit.erase(0, unit.substr(1) == "ib" ? 2 : 1);
  if (error != std::errc() || (!unit.empty() && unit != "b") ||
      number > uint64_t{INT64_MAX} >> shift)
    return std::nullopt;
  return static_cast<int64_t>(number << shift);
}

int64_t ParseSize(std::string_view text, std::string_view what) {
  constexpr int64_t kTooMuch = int64_t{1} << 52;  // Sums of sizes must not overflow.
  const int64_t bytes = ParseAmount(text).value_or(kTooMuch);
  Require(bytes < kTooMuch,
          "expected a size such as 131072, 0x20000, 128K or 2M for {}, found '{}'", what,
          Printable(text));
  return bytes;
}

}  // namespace bittrue
