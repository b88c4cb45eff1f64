// A compiler may derive a multiplier in another precision than the source's runtime does. The
// source then takes the compiler's, so that the rest can still be proved.
#pragma once

#include <functional>

#include "conformance/verify/judging.h"
#include "conformance/verify/window_form.h"

namespace bittrue::verify {

// A build has no scales to derive its multipliers from. Two roundings to float32 move one by 2^-23.
void AllowLastBits(WindowForm& ours, const WindowForm& theirs);

// Gives a form of the source, and the source itself, each multiplier that `is_theirs` takes and
// that is its own, derived in another precision. Returns the most that this changes an output.
int64_t AdoptDerivations(Judge& judge, WindowForm& ours,
                         const std::function<bool(int channel, double multiplier)>& is_theirs);

}  // namespace bittrue::verify
