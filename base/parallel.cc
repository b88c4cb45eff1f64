#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace bittrue {

void InParallel(size_t count, int jobs, const std::function<void(size_t)>& work,
                const Progress& progress) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  int64_t done = 0;
  size_t first_failure = count;
  std::exception_ptr error;
  const auto worker = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        work(index);
        const std::lock_guard lock(mutex);
        if (progress) progress(++done, static_cast<int64_t>(count));
      } catch (...) {
        next = count;
        const std::lock_guard lock(mutex);
        if (index < first_failure) error = std::current_exception();
        first_failure = std::min(first_failure, index);
      }
    }
  };
  std::vector<std::jthread> others;
  while (others.size() + 1 < std::min<size_t>(jobs, count)) others.emplace_back(worker);
  worker();
  others.clear();
  if (error) std::rethrow_exception(error);
}

}  // namespace bittrue
