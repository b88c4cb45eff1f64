// A part of ProveWindows(), for groups whose windows do not line up.
#pragma once

#include "conformance/verify/judging.h"
#include "conformance/verify/window_form.h"

namespace bittrue::verify {

// An input on which a form of the source differs in this channel from an altered copy of it, and on
// which the group does too.
std::optional<Witness> FindWitnessInChannel(Judge& judge, Random& random, const WindowForm& ours,
                                            const WindowForm& altered, int channel);

}  // namespace bittrue::verify
