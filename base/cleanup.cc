#include "base/cleanup.h"

#include <map>
#include <utility>

namespace bittrue {
namespace {

struct PendingActions {
  std::recursive_mutex mutex;
  std::map<uint64_t, std::function<void()>, std::greater<>> by_age;
  uint64_t made = 0;
};

// Never destroyed, since a signal may come while the process exits.
PendingActions& Pending() {
  static auto* const pending = new PendingActions;
  return *pending;
}

}  // namespace

Cleanup::Cleanup(std::function<void()> action) {
  const auto lock = Uninterrupted();
  id_ = ++Pending().made;
  Pending().by_age[id_] = std::move(action);
}

Cleanup::~Cleanup() {
  const auto lock = Uninterrupted();
  if (const auto entry = Pending().by_age.extract(id_)) entry.mapped()();
}

std::unique_lock<std::recursive_mutex> Uninterrupted() { return std::unique_lock(Pending().mutex); }

void AbandonWork() {
  Pending().mutex.lock();
  for (const auto& [id, action] : std::exchange(Pending().by_age, {})) action();
}

}  // namespace bittrue
