// Each row's cause is found from that row alone. Here they are compared with each other and with
// the outputs, so that a consequence, or a harmless loss, is not given as the thing to put right.
#pragma once

#include "conformance/accuracy/scale_group.h"

namespace bittrue::accuracy {

struct ExaminedRow {
  size_t row = 0;
  std::set<TensorId> group;  // The tensors that share its range.
  bool fell = false, miscomputes = false;
  std::vector<OutputGain> if_unclipped;  // Empty unless clipping is most of a bad loss.
  // An input's, for when it loses little itself, yet has widened the ranges behind it.
  std::optional<LossCause> wasted_range;
};

// Sets each row's root, and withdraws the causes that do not stand.
void TraceCauses(const Pairing& pairing, const std::vector<ExaminedRow>& examined,
                 AccuracyReport& report);

}  // namespace bittrue::accuracy
