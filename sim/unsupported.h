// Making the most of a program with layers that cannot run. It takes a program that was compiled
// with `marks_unsupported`, and gives one that a Session accepts. `run` and `compare` call it.
#pragma once

#include <set>

#include "sim/program.h"

namespace bittrue {

// Records that the last layer so far cannot run. It must have no steps of its own.
void MarkUnsupported(Program& program, std::string why);

// The first such layer and its reason, and a count of the others.
std::string DescribeStop(const Program& program);

// Null if every layer is simulated.
const Layer* FirstNotSimulated(const Program& program);

// In the result, no layer runs whose values are unknown, and each of those says why. The `given`
// outputs of such layers keep their memory, for the caller to fill before each frame. With several
// `frames`, a layer is also unknown if a later one writes its state.
std::shared_ptr<Program> SkipUnknownLayers(const std::shared_ptr<const Program>& marked,
                                           const std::set<TensorId>& given, int64_t frames);

// The layers before the first unknown one, with no outputs. `program` itself if all of it can run.
std::shared_ptr<const Program> BeforeStop(const std::shared_ptr<const Program>& program,
                                          int64_t frames);

}  // namespace bittrue
