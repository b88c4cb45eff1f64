// Why a row loses what it does. A cause is named only if putting that one thing right wins back
// much of the loss, or most of the fall since the baseline.
#pragma once

#include "conformance/accuracy/scale_group.h"
#include "conformance/accuracy/value_sample.h"

namespace bittrue::accuracy {

// An input of a concatenation that has no row in the concatenation's range, as where a compiler has
// fused the two. Over the sampled frames, it is the float values stored in that range.
struct JoinedPart {
  JoinedPart(size_t its_position, TensorId its_tensor, const Coding& coding, int64_t frames)
      : position(its_position), tensor(its_tensor), sample(sums, coding, frames) {}
  JoinedPart(const JoinedPart&) = delete;

  size_t position;
  TensorId tensor;  // The float model's.
  LossSums sums;
  ValueSample sample;
};

struct CauseEvidence {
  const LayerAccuracy& row;  // It has a scale and an isolated figure.
  const TensorSums& sums;
  const ScaleGroup& group;
  const ValueSample& sample;  // If it has altered values, their weights have a scale per channel.
  const std::deque<JoinedPart>& parts;
  double weight_spread = 1;
  bool fell = false;  // Its isolated SQNR, since the baseline.
};

std::optional<LossCause> FindCause(const AccuracyReport& report, const CauseEvidence& evidence);
// The cause of a range that is too wide, however little the row loses by it.
std::optional<LossCause> FindWastedRange(const AccuracyReport& report,
                                         const CauseEvidence& evidence);

// Whether a row with a scale loses enough for its range to be a cause.
bool LosesBadly(const LayerAccuracy& row);
// Whether an output keeps so little that one row's loss may hide another's.
bool HasRuinedOutput(const AccuracyReport& report);
// Whether no range or type would save the layer, since it computes other values.
bool Miscomputes(const CauseEvidence& evidence);
// Whether a row has far more range than its values need.
bool HasWideRange(const AccuracyReport& report, const LayerAccuracy& row);

}  // namespace bittrue::accuracy
