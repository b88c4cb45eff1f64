#include "layers/workers.h"

#include <atomic>
#include <thread>
#include <unsupported/Eigen/CXX11/ThreadPool>

#include "layers/aligned_vector.h"

namespace bittrue {

struct Workers::Crew {
  explicit Crew(int others) : scratch(others), pool(others) {}

  void Work(void* own_scratch) {
    for (int64_t index = 0; (index = next++) < tasks;) (*task)(index, own_scratch);
  }

  // Takes a seat in whichever run is open, if one is left.
  void Join() {
    for (int64_t seat = seats; seat > 0;) {
      if (!seats.compare_exchange_weak(seat, seat - 1)) continue;
      Work(scratch[seat - 1].data());
      --busy;
      return;
    }
  }

  std::vector<AlignedVector<uint8_t>> scratch;
  const Task* task = nullptr;
  int64_t tasks = 0;
  std::atomic<int64_t> next = 0, busy = 0, seats = 0;
  Eigen::ThreadPool pool;  // Last, so that its threads end first.
};

Workers::Workers(int count) : crew_(std::make_unique<Crew>(count - 1)) {}
Workers::~Workers() = default;

int Workers::count() const { return crew_->pool.NumThreads() + 1; }

void Workers::Run(int64_t tasks, const Task& task, void* scratch, size_t scratch_bytes) {
  Crew& crew = *crew_;
  const int64_t others = std::min<int64_t>(count(), tasks) - 1;
  for (int64_t i = 0; i < others; ++i) {
    if (crew.scratch[i].size() < scratch_bytes) crew.scratch[i].resize(scratch_bytes);
  }
  crew.task = &task;
  crew.tasks = tasks;
  crew.next = 0;
  crew.busy = others;
  crew.seats = others;
  for (int64_t i = 0; i < others; ++i) crew.pool.Schedule([&crew] { crew.Join(); });
  crew.Work(scratch);
  // A thread that has not started, as on a busy machine, is not waited for.
  crew.busy -= crew.seats.exchange(0);
  // The others are on their last task, which is shorter than sleeping and waking.
  while (crew.busy > 0) std::this_thread::yield();
}

}  // namespace bittrue
