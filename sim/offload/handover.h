// What TIDL's runtime does to a tensor on its way between the CPU and a net. Where it is no plain
// copy, the rule is assumed.
#pragma once

#include <optional>

#include "sim/program.h"

namespace bittrue::c7x {

// The operator of such a layer. It has the place of the net's data layer.
inline constexpr std::string_view kHandoverOperator = "Data";

enum class Toward { kNet, kCpu };

// Adds the layer that copies `on_cpu`, a tensor of the source, to `in_net`, or back. Fails if their
// shapes do not fit.
void AddHandover(Program& program, int index, TensorId on_cpu, TensorId in_net, Toward toward);

// The values that `on_cpu` has when `in_net` has these. Null unless the layer only moves them.
std::optional<Bytes> AsOnCpu(const Program& program, TensorId on_cpu, TensorId in_net,
                             ByteSpan values);

}  // namespace bittrue::c7x
