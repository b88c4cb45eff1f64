// Choosing among a suite's cases, and working through them.
#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/parallel.h"
#include "base/text.h"

namespace bittrue::suite {

// A name fits a filter that it contains, or that it fits as a pattern with * ? [].
inline bool FitsAny(const std::string& name, const std::vector<std::string>& filters) {
  return std::any_of(filters.begin(), filters.end(), [&](const std::string& filter) {
    return name.find(filter) != std::string::npos || fnmatch(filter.c_str(), name.c_str(), 0) == 0;
  });
}

// A message on the first filter that no name fits, as after a slip of the pen. Empty if none is.
inline std::string IdleFilter(const std::vector<std::string>& names,
                              const std::vector<std::string>& filters) {
  for (const std::string& filter : filters) {
    if (std::ranges::none_of(names, [&](const auto& name) { return FitsAny(name, {filter}); }))
      return "no case fits --filter '" + Printable(filter) + "'";
  }
  return "";
}

}  // namespace bittrue::suite
