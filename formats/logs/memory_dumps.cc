// hexdump, xxd, od, gdb's x, and the hexdumps of Zephyr and ESP-IDF: an address, groups of digits,
// and perhaps the same bytes as characters.
#include <algorithm>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"
#include "formats/logs/numbers.h"
#include "formats/logs/producers.h"

namespace bittrue {
namespace {

std::string_view WithoutGutter(std::string_view line) {
  size_t bytes = 0;
  for (size_t at = 0; at < line.size() && at < 400;) {
    const size_t end = std::min(line.find(' ', at), line.size());
    const std::string_view token = line.substr(at, end - at);
    const bool hex = token.size() % 2 == 0 && ConsistsOf(token, kHexDigits);
    bytes = hex ? bytes + token.size() / 2 : 0;
    at = line.find_first_not_of(' ', end);
    if (bytes == 0 || at == std::string_view::npos) continue;
    const std::string_view rest = line.substr(at);
    const bool barred = IsOneOf(rest[0], "|>") && rest.size() <= bytes + bytes / 8 + 2;
    const bool apart = at - end > 1 && rest.size() <= bytes;
    if (!barred && !apart) continue;
    const bool more_bytes =
        rest != kEllipsis &&
        std::ranges::all_of(SplitAt(rest, kValueSeparators), [](std::string_view each) {
          return SyntaxOf(each) != NumberSyntax::kNone;
        });
    // xxd's gutter has a character for each byte, which may all be digits.
    if (barred || !more_bytes || (line.find(": ") == 8 && rest.size() == bytes))
      return line.substr(0, end);
  }
  return line;
}

// An offset with no colon stands out by its width.
bool IsBareOffset(std::string_view first, std::string_view rest) {
  const std::string_view digits = DigitsOf(first);
  if (digits.size() < 4 || !ConsistsOf(digits, kHexDigits) || Lowercase(digits).starts_with("ffff"))
    return false;
  const std::vector<std::string_view> values = SplitAt(rest.substr(0, 400), " \t");
  const auto all = [&](const auto& test) { return std::ranges::all_of(values, test); };
  if (values.empty() || !all([](std::string_view v) { return SyntaxOf(v) != NumberSyntax::kNone; }))
    return false;
  const bool even = all([&](std::string_view v) { return v.size() == values[0].size(); });
  const bool narrower = all([&](std::string_view v) { return v.size() < first.size(); });
  return (first[0] == '0' && first == digits && (narrower || !even || first.size() == 7)) ||
         (digits.size() == 8 && even && narrower && values[0].size() > 1 &&
          ConsistsOf(DigitsOf(values[0]), kHexDigits));
}

class MemoryDumpReader : public Producer {
  bool Read(const LogLine& line, LogSink& sink) override {
    if (line.text == "*" && !address_.empty()) return Repeat(line, sink);
    // hexdump and od end with an offset alone.
    if (line.text.size() == address_.size() && address_.size() > 4 &&
        ConsistsOf(DigitsOf(line.text), kHexDigits)) {
      address_.clear();
      sink.blocks().AddText(line);
      return true;
    }
    if (!IsOneOf(line.text[0], kHexDigits)) return false;
    const std::string_view text = WithoutGutter(line.text);
    const std::string_view first = text.substr(0, text.find_first_of(" \t:"));
    std::string_view rest = text.substr(first.size());
    // gdb names the symbol that an address lies in.
    if (rest.starts_with(" <") && Contains(rest, ">:")) rest.remove_prefix(rest.find(">:") + 1);
    const bool marked = rest.starts_with(':') && first.size() >= 4 &&
                        ConsistsOf(DigitsOf(first), kHexDigits) && HasDigitsOnly(rest.substr(1));
    const bool bare = !marked && IsBareOffset(first, rest);
    if (!marked && !bare) {
      if (text.size() == line.text.size()) return false;
      sink.ReadAs(line, text);
      return true;
    }

    address_ = first;
    values_ = Trimmed(rest, " \t:");
    AddRow(line, sink);
    return true;
  }

  static bool HasDigitsOnly(std::string_view values) {
    return ConsistsOf(values, "0123456789abcdefABCDEFx- \t") && CountNumbers(values) > 0 &&
           std::ranges::none_of(SplitAt(values, " \t"), [](std::string_view value) {
             return SyntaxOf(value) == NumberSyntax::kNone;
           });
  }

  void AddRow(const LogLine& line, LogSink& sink) const {
    sink.blocks().Add(line, {.label = address_.substr(0, 24),
                             .values = values_,
                             .count = static_cast<int>(CountNumbers(values_))});
  }

  // "*" stands for rows of 16 bytes like the one before. od counts in seven octal digits.
  bool Repeat(const LogLine& line, LogSink& sink) {
    const std::string_view next = line.next.substr(0, line.next.find_first_of(" :"));
    const bool octal = address_.size() == 7 && ConsistsOf(address_ + std::string(next), "01234567");
    const std::optional<int64_t> from = ReadInteger(address_, octal ? 8 : 16);
    const std::optional<int64_t> to = ReadInteger(next, octal ? 8 : 16);
    if (!from || !to || next.size() != address_.size() || next.size() > 12 || *from < 0 ||
        *to < *from)
      return false;
    sink.CountRepeated(static_cast<double>(*to - *from) / 16 *
                       static_cast<double>(values_.size() + 24));
    for (int64_t at = *from + 16; at < *to; at += 16) {
      address_ = octal ? fmt::format("{:07o}", at) : fmt::format("{:0{}x}", at, next.size());
      AddRow(line, sink);
    }
    return true;
  }

  std::string address_, values_;  // Of the last row.
};

}  // namespace

std::unique_ptr<Producer> MakeMemoryDumpReader() { return std::make_unique<MemoryDumpReader>(); }

}  // namespace bittrue
