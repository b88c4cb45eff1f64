// Why a row loses what it does. A cause is named only if putting that one thing right wins back
// much of the loss, or most of the fall since the baseline.
#pragma once

#include "conformance/accuracy/scale_group.h"
#include "conformance/accuracy/value_sample.h"

namespace bittrue::accuracy {

struct CauseEvidence {
  const LayerAccuracy& row;  // It has a scale and an isolated figure.
  const TensorSums& sums;
  const ScaleGroup& group;
  const ValueSample& sample;  // If it has altered values, their weights have a scale per channel.
  double weight_spread = 1;
  bool fell = false;  // Its isolated SQNR, since the baseline.
};

std::optional<LossCause> FindCause(const AccuracyReport& report, const CauseEvidence& evidence);

}  // namespace bittrue::accuracy
