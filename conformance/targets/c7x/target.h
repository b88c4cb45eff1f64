// TIDL on C7x: estimating how a model will be divided, checking and inspecting a folder of
// artifacts, and reading a board's traces. It gives the table its row.
#pragma once

#include "conformance/targets/target.h"

namespace bittrue {

Target C7xTarget();

namespace c7x {
// Null unless `path` is a net, a descriptor or a folder.
std::optional<TargetInspection> InspectPath(const Path& path);
}  // namespace c7x

}  // namespace bittrue
