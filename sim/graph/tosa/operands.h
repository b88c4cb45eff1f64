// sim/graph/tosa/ lowers the integer operators of TOSA 1.0 onto layers/, as one family of
// graph::Operators(). Each lower_*.cc has a group of them, and folding.h joins those that an
// accelerator runs as one.
//
// What the specification calls an error fails when the model is loaded. What it calls unpredictable
// is refused, when the model is loaded if constants decide that, and otherwise by the frame.
#pragma once

#include "formats/tosa/attributes.h"
#include "sim/graph/op.h"
#include "sim/graph/operators.h"

namespace bittrue::tosa {

using graph::Integers;
using graph::Op;
using graph::OperatorTable;

inline const Attributes& AttributesOf(const Op& op) { return *op.options().tosa; }

// The names lack the prefix.
OperatorTable ElementwiseOperators();
OperatorTable MovementOperators();
OperatorTable ProductOperators();
OperatorTable ScalingOperators();
OperatorTable SpatialOperators();

// Fails unless the file gives the output this shape, and refuses it with another type.
void Declare(Op& op, ElementType type, const Shape& shape);

// The values of a constant, which must have so many.
Integers ConstantOf(const Op& op, int input, int64_t count);
// The same for a list of sizes or positions. Each fits an int.
std::vector<int> SizesOf(const Op& op, int input, int64_t count);
// Only int8 may have another than 0.
int32_t ZeroPointOf(const Op& op, int input, ElementType type);
// The attribute, which counts from 0.
int AxisOf(const Op& op);
// Of inputs 0 to count - 1, which must have one rank.
Shape BroadcastOf(const Op& op, int count);

// The window of a convolution or a pooling along its spatial axis `axis` of `axes`.
WindowAxis WindowAlong(const Op& op, int axis, int axes, int taps, bool dilates);

// `why` is a requirement of the specification that does not hold.
[[noreturn]] void RefuseUnpredictable(std::string_view why);
// Where the kernel fails, it is refused so.
Kernel Guarded(Kernel kernel);

// A step from the first `inputs` inputs to the output.
void EmitStep(const Op& op, Kernel kernel, int inputs = 1);
template <class Description>
void EmitLayer(const Op& op, Description description, int inputs = 1) {
  EmitStep(op, Prepare(std::move(description), op.program().kernels), inputs);
}
template <class Description>
void EmitGuarded(const Op& op, Description description, int inputs = 1) {
  EmitStep(op, Guarded(ReferenceKernel(std::move(description))), inputs);
}

}  // namespace bittrue::tosa
