// A serial line that loses or repeats bytes may leave a block with its full count of values, all of
// them right for another place.
#pragma once

#include "conformance/evidence/evidence.h"
#include "conformance/evidence/expectation.h"

namespace bittrue {

// Moves the logs' wrong blocks to the account, as unread, if that explains every one of them. A
// real fault spreads to later layers, whose values are then found nowhere.
void DoubtSplices(const Program& program, int64_t frames, Expectation& expectation,
                  Evidence& evidence);

}  // namespace bittrue
