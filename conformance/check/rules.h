// The rules that hold on any target.
#pragma once

#include "conformance/check/check.h"
#include "conformance/check/node.h"

namespace bittrue::checks {

// All that is wrong with a TFLite model wherever it runs. It is made of the four below and the
// rules for a valid graph.
void CheckForAnyTarget(const CheckSubject& subject, const std::vector<Shape>& input_shapes,
                       CheckReport& report);
void CheckSubgraphCalls(const graph::Model& model, CheckReport& report);
void CheckQuantization(const Node& node, CheckReport& report);
// Which shape the next operator gets, where the stored one does not follow from the inputs.
// A stored shape wins only if it has the right size.
enum class Disputes { kWhicheverFits, kInferredWins, kStoredWins };
void CheckShapes(const graph::Model& model, const std::vector<Shape>& input_shapes,
                 CheckReport& report, Disputes disputes = Disputes::kWhicheverFits);
void BoundAccumulators(const std::vector<Node>& nodes, CheckReport& report);
void ReportAccumulators(std::vector<AccumulatorBound> rows, CheckReport& report);

bool ComputesWithScales(const Node& node);
// The operator without the inputs and outputs that are more than its kind has.
graph::Operator WithoutSurplus(const Node& node);

}  // namespace bittrue::checks
