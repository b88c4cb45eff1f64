#include "base/text.h"

#include <fmt/core.h>

#include <cctype>
#include <charconv>
#include <map>

#include "base/error.h"

namespace bittrue {

std::string Printable(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    result += std::iscntrl(code) != 0 ? fmt::format("\\x{:02x}", code) : std::string(1, c);
  }
  return result;
}

std::string Lowercase(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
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

std::string Counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

int64_t ParseSize(std::string_view text, std::string_view what) {
  const std::string lower = Lowercase(text);
  const bool hex = lower.starts_with("0x");
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(lower.data() + (hex ? 2 : 0),
                                            lower.data() + lower.size(), number, hex ? 16 : 10);
  std::string unit(end);
  std::erase(unit, ' ');
  static const std::map<std::string, int> kShifts = {
      {"", 0}, {"b", 0}, {"k", 10}, {"kb", 10}, {"kib", 10}, {"m", 20}, {"mb", 20}, {"mib", 20}};
  Require(error == std::errc() && kShifts.contains(unit),
          "expected a size such as 131072, 0x20000, 128K or 2M for {}, found '{}'", what,
          Printable(text));
  return int64_t{number} << kShifts.at(unit);
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, status] = std::from_chars(text.data(), end, value);
  if (status != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace bittrue
