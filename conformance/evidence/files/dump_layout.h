// Dumps whose axes are in another order than the target's.
#pragma once

#include "conformance/evidence/evidence.h"
#include "conformance/evidence/expectation.h"

namespace bittrue {

// The shape with its channels moved from last to first, or back. Null unless it is a picture's.
std::optional<Shape> TransposedShape(const ProgramTensor& tensor);

// A frame that was dumped in that shape, in the target's order. The tensor must be a picture.
Bytes Untransposed(const ProgramTensor& tensor, ByteSpan values);

// Transposes the dumps of pictures, and sets the evidence's flag, if inner layers then match
// exactly, if several then come much closer and none gets worse, or if files' headers say so. A
// model's output alone is left unread: the application would read it in the wrong order. So is a
// layer of which no later dump shows in which order the device read it. If one shows that it read
// the bytes as they lie, the order is the layer's fault, and the dumps stay as they are.
void SettleLayout(const Program& program, Expectation& expectation, Evidence& evidence);

}  // namespace bittrue
