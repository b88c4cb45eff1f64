// What must not outlive the process: unfinished files, temporary folders, other programs. The
// library installs no signal handler; a program that does calls AbandonWork().
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>

namespace bittrue {

// Runs its action once: in the destructor, or in AbandonWork(). The action must not throw.
class Cleanup {
 public:
  explicit Cleanup(std::function<void()> action);
  ~Cleanup();
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;

 private:
  uint64_t id_ = 0;
};

// While the result lives, AbandonWork() waits. It may be nested.
[[nodiscard]] std::unique_lock<std::recursive_mutex> Uninterrupted();

// Runs all pending actions, newest first. From then on, every other thread that would start, finish
// or clean up anything blocks, so the caller must end the process. Not for use inside a handler.
void AbandonWork();

}  // namespace bittrue
