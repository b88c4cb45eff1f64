// What the shape of a tensor's errors tells, without simulating anything.
#pragma once

#include "conformance/diagnose/faults.h"
#include "conformance/evidence/observation.h"

namespace bittrue {

// An observation that disagrees with what its layer should give.
struct Discrepancy {
  const TensorInfo& tensor;
  ByteSpan expected;
  const Observation& observed;
  int channel_axis = -1;
  size_t output = 0;  // Which of the layer's it is.
};

// The known elements that differ, in order. None for a checksum.
std::vector<int64_t> WrongElements(const Discrepancy& discrepancy);

// The memory fault whose signature it is, if any. Unless `inputs_verified`, a small fault upstream
// could have left a few errors too, so only a fill or a flip of a high bit counts.
std::optional<Fault> MemorySignature(const Discrepancy& discrepancy, bool inputs_verified);

// Where the errors lie and how large they are, as hints.
std::vector<std::string> DescribePattern(const Discrepancy& discrepancy);

// About how many bits one would have to guess to get the observation from `expected`. Positions
// count only in the layer at fault: downstream, any fault disturbs the same few scores.
double Surprise(const Discrepancy& discrepancy, bool at_fault);

}  // namespace bittrue
