#include "formats/logs/log_rows.h"

#include <algorithm>

#include "base/text.h"
#include "formats/logs/log_numbers.h"

namespace bittrue {
namespace {

constexpr std::string_view kLeadSeparators = " \t,;[]{}()\"'|:=<>@+-./*#$";

// An offset with no colon stands out by its width.
bool IsBareOffset(std::string_view first, const std::vector<std::string_view>& rest) {
  const std::string_view digits = DigitsOf(first);
  if (digits.size() < 4 || !ConsistsOf(digits, kHexDigits) || Lowercase(digits).starts_with("ffff"))
    return false;
  const bool even = std::all_of(rest.begin(), rest.end(), [&](std::string_view token) {
    return token.size() == rest[0].size();
  });
  if (rest.empty()) return false;
  const bool narrower = std::all_of(rest.begin(), rest.end(), [&](std::string_view token) {
    return token.size() < first.size();
  });
  return (first[0] == '0' && first == digits && (narrower || !even)) ||
         (digits.size() == 8 && even && narrower && ConsistsOf(DigitsOf(rest[0]), kHexDigits) &&
          rest[0].size() > 1);
}

}  // namespace

std::string_view WithoutGutter(std::string_view line) {
  size_t bytes = 0;
  for (size_t at = line.find_first_not_of(' '); at < line.size() && at < 400;) {
    const size_t end = std::min(line.find(' ', at), line.size());
    const std::string_view token = line.substr(at, end - at);
    const bool hex = token.size() % 2 == 0 && ConsistsOf(token, kHexDigits);
    bytes = hex ? bytes + token.size() / 2 : 0;
    at = line.find_first_not_of(' ', end);
    if (bytes == 0 || at == std::string_view::npos) continue;
    const std::string_view rest = line.substr(at);
    const std::vector<std::string_view> after = SplitAt(rest, kValueSeparators);
    const bool more_bytes =
        std::all_of(after.begin(), after.end(),
                    [](std::string_view each) { return SpellingOf(each) != Spelling::kNone; }) &&
        rest != kEllipsis;
    const bool barred = IsOneOf(rest[0], "|>") && rest.size() <= bytes + bytes / 8 + 2;
    const bool apart = at - end > 1 && rest.size() <= bytes;
    if ((barred && (!more_bytes || rest.size() > 1)) ||
        (apart && (!more_bytes || (at - end > 2 && line.find(": ") == 8))))
      return line.substr(0, end);
  }
  return line;
}

size_t StartOfValues(std::string_view line) {
  constexpr std::string_view kEnds = " \t,;[]{}()\"'|:=";
  std::vector<std::string_view> tokens;
  size_t start = line.size();
  while (start > 0 && !IsOneOf(line[start - 1], ":=")) {
    if (IsOneOf(line[start - 1], kValueSeparators)) {
      --start;
      continue;
    }
    const size_t from = line.find_last_of(kEnds, start - 1) + 1;
    std::string_view token = line.substr(from, start - from);
    const std::string_view whole = token;
    if (token.size() > kEllipsis.size() && token.ends_with(kEllipsis))
      token.remove_suffix(kEllipsis.size());
    if (SpellingOf(token) == Spelling::kNone) break;
    tokens.push_back(whole);
    start = from;
  }
  std::reverse(tokens.begin(), tokens.end());
  const auto end_of = [&](std::string_view token) {
    return static_cast<size_t>(token.data() - line.data()) + token.size();
  };
  // A word such as FC or ADD is no number among decimal ones.
  const auto is_word = [&](std::string_view token) {
    if (SpellingOf(token) != Spelling::kBareHex || !IsLetter(token[0])) return false;
    const std::string_view rest = line.substr(end_of(token));
    const bool odd = token.size() > 1 && token.size() % 2 == 1;
    return (odd && !HasLetter(rest)) ||
           (start > 0 && !IsOneOf(line[start - 1], ":=") && token.size() < 8 &&
            (tokens.size() == 1 || rest.find_first_of("-.") != std::string_view::npos));
  };
  for (size_t i = 1; i < std::min<size_t>(tokens.size(), 3); ++i) {
    if (tokens[i].size() != 3 ||
        tokens[i].find_first_of(kDecimalDigits) != std::string_view::npos ||
        HasLetter(tokens[i - 1]) || !is_word(tokens[i]))
      continue;
    tokens.erase(tokens.begin(), tokens.begin() + static_cast<ptrdiff_t>(i));
    break;
  }
  while (!tokens.empty() && is_word(tokens[0])) {
    start = end_of(tokens[0]);
    tokens.erase(tokens.begin());
  }
  if (tokens.empty()) return start == 0 ? 0 : line.size();
  // Brackets that bare numbers follow, as in "[16] 1 2 3", hold an offset or a shape.
  for (size_t i = std::min<size_t>(tokens.size() - 1, 12); i > 0; --i) {
    const std::string_view gap = line.substr(
        end_of(tokens[i - 1]), end_of(tokens[i]) - tokens[i].size() - end_of(tokens[i - 1]));
    const size_t close = gap.find_last_of("])|");
    if (close != std::string_view::npos &&
        (gap[close] != '|' ||
         (i == 1 && line.find('|', end_of(tokens[i])) == std::string_view::npos)) &&
        gap.find_first_of("[({,", close) == std::string_view::npos && tokens[i] != kEllipsis)
      return end_of(tokens[i - 1]) + close + 1;
  }
  if (IsBareOffset(tokens[0], {tokens.begin() + 1, tokens.end()})) return end_of(tokens[0]);
  return start;
}

std::string ShapeOfLead(std::string_view lead) {
  std::string shape;
  // gdb names the symbol that an address lies in.
  for (const std::string_view word :
       SplitAt(lead.substr(0, lead.starts_with("0x") ? lead.find('<') : std::string_view::npos),
               kLeadSeparators)) {
    std::string form = ConsistsOf(DigitsOf(word), kHexDigits) ? "#" : Lowercase(word);
    std::erase_if(form, IsDigit);
    if (form != "data" && form != "values") shape += form + " ";
  }
  return shape;
}

std::vector<std::string> LabelsIn(std::string_view lead) {
  std::vector<std::string> labels;
  for (const std::string_view word :
       SplitAt(lead.substr(0, lead.starts_with("0x") ? lead.find('<') : std::string_view::npos),
               kLeadSeparators)) {
    if (ConsistsOf(DigitsOf(word), kHexDigits)) labels.insert(labels.begin(), std::string(word));
  }
  labels.resize(std::min<size_t>(labels.size(), 2));
  return labels;
}

}  // namespace bittrue
