// Choosing among a suite's cases, and working through them.
#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <string>
#include <vector>

#include "base/progress.h"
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

// Calls `work` for 0 to count - 1. An error stops the rest.
inline void InParallel(size_t count, int jobs, const std::function<void(size_t)>& work,
                       const Progress& progress = {}) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  int64_t done = 0;
  const auto worker = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) {
        work(index);
        const std::lock_guard lock(mutex);
        if (progress) progress(++done, static_cast<int64_t>(count));
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> workers(std::min<size_t>(jobs, count));
  // The caller's thread is the first worker.
  for (size_t k = 0; k < workers.size(); ++k)
    workers[k] = std::async(k == 0 ? std::launch::deferred : std::launch::async, worker);
  for (std::future<void>& future : workers) future.get();
}

}  // namespace bittrue::suite
