// Running a group alone on constructed inputs.
#pragma once

#include "conformance/verify/judging.h"

namespace bittrue::verify {

// An input of the part, of the kind that has this number. Kinds repeat, with other values.
Values ConstructInputs(const Part& part, const Side& side, int64_t number, Random& random);

struct Trials {
  int64_t compared = 0;
  std::optional<Witness> witness;
};

// Until one differs, `count` at the most. With `steers`, the sums of a convolution are aimed at
// the edges of its steps.
Trials RunTrials(Judge& judge, int64_t count, bool steers, Random& random);

}  // namespace bittrue::verify
