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

// Fails on a pattern that is not valid. Only the first 512 characters of a line are searched.
LineMatcher CompileHeadingPattern(const std::string& pattern);

}  // namespace bittrue
