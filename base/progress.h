#pragma once

#include <cstdint>
#include <functional>

namespace bittrue {

// Told how much of a long job is done. It may be empty, and is never called by two threads at once.
using Progress = std::function<void(int64_t done, int64_t total)>;

}  // namespace bittrue
