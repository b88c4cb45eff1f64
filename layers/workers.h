// Threads that share the work of one layer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>

#include "layers/kernel.h"

namespace bittrue {

// Serves one caller at a time, whose thread is one of the `count`.
class Workers {
 public:
  using Task = std::function<void(int64_t index, void* scratch)>;

  explicit Workers(int count);
  ~Workers();

  int count() const;
  // Runs tasks 0 to `tasks` - 1, which must not throw. The other threads have their own scratch.
  void Run(int64_t tasks, const Task& task, void* scratch, size_t scratch_bytes);

 private:
  struct Crew;
  std::unique_ptr<Crew> crew_;
};

// How many threads repay waking for `work`, in multiply-accumulates or the like.
inline int ThreadsFor(const Operands& operands, int64_t work) {
  constexpr int64_t kWorkPerThread = 1 << 20;
  if (operands.workers == nullptr) return 1;
  return static_cast<int>(std::clamp<int64_t>(work / kWorkPerThread, 1, operands.workers->count()));
}

// Calls task(index, scratch) for each index below `tasks`, in any order.
template <class Task>
void Share(const Operands& operands, int64_t work, int64_t tasks, size_t scratch_bytes, Task task) {
  if (tasks == 1 || ThreadsFor(operands, work) == 1) {
    for (int64_t index = 0; index < tasks; ++index) task(index, operands.scratch);
    return;
  }
  operands.workers->Run(tasks, std::ref(task), operands.scratch, scratch_bytes);
}

// Calls task(first, end) for ranges that make up [0, count).
template <class Task>
void ShareRange(const Operands& operands, int64_t work, int64_t count, Task task) {
  const int threads = ThreadsFor(operands, work);
  const int64_t parts = threads == 1 ? 1 : std::min<int64_t>(count, 8 * threads);
  Share(operands, work, parts, 0,
        [&](int64_t part, void*) { task(count * part / parts, count * (part + 1) / parts); });
}

}  // namespace bittrue
