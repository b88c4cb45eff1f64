#pragma once

#include "sim/inputs.h"

namespace bittrue {

inline constexpr int kSampleFrames = 8;

// Seeded frames for a program: random, smooth and extreme ones in turn. Where an operator cannot
// take a frame, as with an index out of range or a zero divisor, tamer values replace it. Wide
// integers are within 1000 in the first eight frames, and grow from each eight to the next as far
// as no layer may overflow. Floats that no layer quantises are within 1, and grow likewise if
// asked.
Inputs SampleInputs(const std::shared_ptr<const Program>& program, int frames = kSampleFrames,
                    uint32_t seed = 1, bool floats_grow = false);

}  // namespace bittrue
