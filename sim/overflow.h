// Runtimes do not define what happens when plain integers overflow, so made-up inputs avoid it.
#pragma once

#include <array>

#include "sim/program.h"

namespace bittrue {

// Sizes to try, just past 15, 16, 24 and 32 bits, then as far as an int32 sum and each type go. The
// last is the largest that a double holds exactly below 2^63.
inline constexpr std::array<int64_t, 7> kMagnitudes = {
    1000, 40000, 1 << 17, 1 << 25, (1 << 30) - 1, int64_t{1} << 33, INT64_MAX - 1023};

bool IsWideInteger(ElementType type);
// The values of the type that are no larger than that.
Range Within(ElementType type, int64_t magnitude);

// Its inputs may then say how often, so large ones would take for ever.
bool Loops(const Program& program, const Layer& layer);

// By the largest values of the layer's inputs, which `read` gives. It errs towards true.
bool MayOverflow(const Program& program, const Layer& layer,
                 const std::function<ByteSpan(TensorId)>& read);

}  // namespace bittrue
