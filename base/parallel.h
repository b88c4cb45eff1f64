#pragma once

#include <cstddef>
#include <functional>

#include "base/progress.h"

namespace bittrue {

// Calls `work` for 0 to count - 1, on up to `jobs` threads, of which the caller's is one. After an
// error no more calls start, and that of the lowest index is thrown, as on one thread.
void InParallel(size_t count, int jobs, const std::function<void(size_t)>& work,
                const Progress& progress = {});

}  // namespace bittrue
