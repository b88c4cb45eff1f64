// What LiteRT and TFLite Micro refuse, abort on or silently get wrong, and what they let pass.
#pragma once

#include "conformance/targets/tflite/kernel.h"

namespace bittrue::checks {

// In one operator.
std::vector<Finding> RuntimeFindings(CpuRuntime runtime, const CheckSubject& subject,
                                     const CheckRequest& request, const Node& node);
// In the whole model: its tensors, its operators and its memory plan.
std::vector<Finding> RuntimeFindings(CpuRuntime runtime, const CheckSubject& subject,
                                     const CheckRequest& request);

// The rules for any graph say what is invalid. This gives their findings the severity that they
// have on the runtime: an error only if it stops, or computes something else than the file says.
// The report must hold the runtime's own findings too.
void WeighForRuntime(CpuRuntime runtime, const CheckSubject& subject, const CheckRequest& request,
                     CheckReport& report);

// A SPACE_TO_BATCH_ND with padding, which TFLite Micro leaves uninitialised.
bool PadsItsBatches(const Node& node);

// Such as "AddConv2D()". None if TFLite Micro has no kernel, so no name from a file gets into it.
std::optional<std::string> ResolverCallOf(const std::string& operator_name);
// Lists the calls that register these operators with a MicroMutableOpResolver.
void AddResolverCalls(const std::set<std::string>& operators, CheckReport& report);

void CheckRuntimeVersion(const CheckSubject& subject, const CheckRequest& request,
                         CheckReport& report);
// Of the operator, in any release of TensorFlow Lite. 0 if none has it.
int NewestVersion(const Node& node);

}  // namespace bittrue::checks
