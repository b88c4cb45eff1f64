// The families of targets, and the rules that they share.
#pragma once

#include "conformance/check/check.h"
#include "conformance/check/node.h"

namespace bittrue::checks {

std::vector<CheckTarget> TfliteTargets();
std::vector<CheckTarget> EthosuTargets();
std::vector<CheckTarget> TidlTargets();
std::vector<CheckTarget> C7xTargets();

// All that is wrong with a TFLite model wherever it runs. It is made of the four below and the
// rules for a valid graph.
void CheckForAnyTarget(const CheckSubject& subject, const CheckOptions& options,
                       CheckReport& report);
void CheckQuantization(const Node& node, CheckReport& report);
void CheckShapes(const graph::Model& model, const std::vector<Shape>& input_shapes,
                 CheckReport& report);
void BoundAccumulators(const std::vector<Node>& nodes, CheckReport& report);
void CheckRuntimeVersion(const std::vector<Node>& nodes, const std::string& runtime,
                         CheckReport& report);

// What TFLite Micro refuses or gets wrong in an operator.
std::vector<Finding> MicroFindings(const CheckSubject& subject, const Node& node);
// Lists the calls that register these operators with a MicroMutableOpResolver.
void AddResolverCalls(const std::set<std::string>& operators, CheckReport& report);
void CheckForMicro(const CheckSubject& subject, CheckReport& report);

}  // namespace bittrue::checks
