#include "formats/logs/pattern.h"

#include <re2/re2.h>

#include <memory>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace bittrue {

LineMatcher CompileHeadingPattern(const std::string& pattern) {
  RE2::Options options(RE2::Latin1);  // It then matches bytes: a log need not be valid UTF-8.
  options.set_log_errors(false);
  const auto expression = std::make_shared<const RE2>(pattern, options);
  const RE2::ErrorCode error = expression->error_code();
  Require(expression->ok(), "expected a regular expression after --heading, found '{}': {}{}",
          Printable(pattern), Printable(expression->error()),
          error == RE2::ErrorBadPerlOp || error == RE2::ErrorBadEscape
              ? ". The syntax is RE2's, which has no lookahead, no back references and no \\u"
              : "");
  return [expression](std::string_view line) -> std::optional<PatternMatch> {
    std::vector<re2::StringPiece> found(1 + expression->NumberOfCapturingGroups());
    if (!expression->Match({line.data(), line.size()}, 0, line.size(), RE2::UNANCHORED,
                           found.data(), static_cast<int>(found.size())))
      return std::nullopt;
    PatternMatch match{"", static_cast<size_t>(found[0].data() - line.data()) + found[0].size()};
    for (size_t group = 1; group < found.size() && match.subject.empty(); ++group)
      match.subject.assign(found[group].begin(), found[group].end());
    return match;
  };
}

}  // namespace bittrue
