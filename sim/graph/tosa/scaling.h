// RESCALE and CLAMP, which other operators take in as their output stage.
#pragma once

#include "layers/checked.h"
#include "sim/graph/tosa/operands.h"

namespace bittrue::tosa {

// Each checks its operator, and declares its output.
CheckedRescale DescribeRescale(Op& op);
Range DescribeClamp(Op& op);

// The values of a narrow type, less a zero point.
Range Centred(ElementType type, int32_t zero_point);

// These lower a folded operator as one step, given its RESCALE with any CLAMP in the stage's range.
// They emit nothing, and return false, unless bounds prove that no requirement can fail.
bool EmitScaledProducts(Op& whole, Op& products, const CheckedRescale& rescale);
// `before` has the RESCALEs of the operands that are folded in too.
bool EmitScaledBinary(Op& whole, std::span<Op> before, Op& binary, const CheckedRescale& rescale);

}  // namespace bittrue::tosa
