// A user's regular expression for headings.
#pragma once

#include <functional>
#include <optional>
#include <string>

namespace bittrue {

struct PatternMatch {
  std::string subject;  // The first group that took part; empty without one.
  size_t end = 0;
};

using LineMatcher = std::function<std::optional<PatternMatch>(std::string_view line)>;

// Fails on a pattern that is not in RE2's syntax.
LineMatcher CompileHeadingPattern(const std::string& pattern);

}  // namespace bittrue
