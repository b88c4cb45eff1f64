// Kernels work on dense tensors, and the NPU's feature maps seldom are. So a result stays dense, in
// the space kForwarded, and goes from there to the tasks that are proved to read just those bytes.
//
// An observed frame still writes each result to the modelled memory. Another frame leaves out the
// writes that nothing reads from there and that later ones replace, so it ends with the same
// memory.
#pragma once

#include "sim/ethosu/routine.h"
#include "sim/ethosu/tasks.h"

namespace bittrue::ethosu {

// Where a task finds its inputs and leaves its result, if not in the modelled memory.
struct Route {
  std::array<std::optional<FeatureMap>, 3> inputs;
  std::optional<FeatureMap> output;
  bool must_write = true;  // To the modelled memory, also where nobody observes.

  Places PlacesOf(const Operation& op) const;
};

struct Routes {
  explicit Routes(size_t tasks) : of_task(tasks) {}

  std::vector<Route> of_task;
  size_t bytes = 0;  // Of kForwarded, which must keep its content while the stream runs.
};

// No feature map may leave its region.
Routes Forward(const Stream& stream, std::span<const Task> tasks);

}  // namespace bittrue::ethosu
