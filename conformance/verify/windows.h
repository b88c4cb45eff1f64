// Parts of ProveWindows(), for groups whose windows do not line up.
#pragma once

#include "conformance/verify/judging.h"
#include "conformance/verify/window_form.h"

namespace bittrue::verify {

// Gives a form of the source, and the source itself, each multiplier that `is_theirs` takes and
// that is its own, derived in another precision. Returns the most that this changes an output.
int64_t AdoptDerivations(Judge& judge, WindowForm& ours,
                         const std::function<bool(int channel, double multiplier)>& is_theirs);

// An input on which a form of the source differs in this channel from an altered copy of it, and on
// which the group does too.
std::optional<Witness> FindWitnessInChannel(Judge& judge, Random& random, const WindowForm& ours,
                                            const WindowForm& altered, int channel);

}  // namespace bittrue::verify
