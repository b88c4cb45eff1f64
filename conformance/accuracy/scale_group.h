// Tensors that must have one range, because layers pass stored values between them. Calibration
// chooses that range for all of them together, so no one of them can be judged alone.
#pragma once

#include "conformance/accuracy/pairing.h"
#include "conformance/accuracy/sums.h"

namespace bittrue::accuracy {

struct ScaleGroup {
  std::set<TensorId> members;  // Of the quantised model.
  Extremes values;             // The float model's, in all of them.
  std::string join;            // The nearest layer that concatenates members, if there is one.
  Extremes before_join;        // The values of the tensor and of the members that it comes from.
  bool is_whole = true;        // False if a concatenation has parts that were not measured.
  bool is_fixed = false;       // The format prescribes the range.
  // A later layer drops the values that the tensor itself clips, as a ReLU would.
  bool clipping_is_harmless = false;
};

// The float values that a tensor has to hold, with exact inputs and with quantised ones.
Extremes ValuesOf(const TensorSums& sums);

// `id` must be paired. The ties are read from the float graph, which no compiler has fused.
ScaleGroup GroupOf(const Pairing& pairing, const Sums& sums, TensorId id);

}  // namespace bittrue::accuracy
