// TensorFlow Lite and TFLite Micro: what each runtime refuses, and the recipes of their suites. It
// gives the table its row. Ethos-U calls the rest, since its models are TFLite's and its CPU runs
// TFLite Micro.
#pragma once

#include "conformance/check/node.h"
#include "conformance/targets/target.h"
#include "conformance/targets/tflite/model_builder.h"

namespace bittrue {

Target TfliteTarget();

// If the one cause is TFLite Micro's arithmetic, says that no compiler is at fault.
void NoteMicroArithmetic(DiagnosedComparison& result);

namespace suite {
SuiteTarget TfliteSuite(const std::string& name, const std::string& arithmetic, Runtime runtime);
}  // namespace suite

namespace checks {
void CheckRuntimeVersion(const CheckSubject& subject, const CheckRequest& request,
                         CheckReport& report);

// What TFLite Micro refuses or gets wrong in an operator.
std::vector<Finding> MicroFindings(const CheckSubject& subject, const Node& node);
// Lists the calls that register these operators with a MicroMutableOpResolver.
void AddResolverCalls(const std::set<std::string>& operators, CheckReport& report);
void CheckForMicro(const CheckSubject& subject, CheckReport& report);
}  // namespace checks

}  // namespace bittrue
