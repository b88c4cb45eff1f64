#include "formats/logs/pattern.h"

#include <regex>

#include "base/error.h"

namespace bittrue {

constexpr size_t kLongest = 512;  // std::regex recurses for each character.

LineMatcher CompileHeadingPattern(const std::string& pattern) {
  Require(pattern.size() <= kLongest, "--heading takes at most {} characters", kLongest);
  std::regex expression;
  try {
    expression.assign(pattern);
  } catch (const std::regex_error& error) {
    Fail("expected a regular expression after --heading, found '{}': {}", pattern, error.what());
  }
  return [expression](std::string_view line) -> std::optional<PatternMatch> {
    std::cmatch found;
    if (!std::regex_search(line.data(), line.data() + std::min(line.size(), kLongest), found,
                           expression))
      return std::nullopt;
    PatternMatch match{"", static_cast<size_t>(found[0].second - line.data())};
    for (size_t group = 1; group < found.size() && match.subject.empty(); ++group)
      match.subject = found[group];
    return match;
  };
}

}  // namespace bittrue
