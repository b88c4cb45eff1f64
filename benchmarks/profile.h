#pragma once

#include <memory>

#include "sim/program.h"

namespace bittrue {

// Prints each layer's best time over a second of frames, then the totals of each operator.
void PrintProfile(const std::shared_ptr<const Program>& program);

}  // namespace bittrue
