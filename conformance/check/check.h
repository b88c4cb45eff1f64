// Finds what will go wrong on a target, without running the model. It takes a request and the rules
// of one target, applies the rules for any graph and then those, and gives the findings.
// targets/table/ chooses the target and calls it.
#pragma once

#include <memory>

#include "base/files.h"
#include "base/include/bittrue/requests.h"
#include "conformance/check/finding.h"
#include "formats/tflite/reader.h"

namespace bittrue {

using api::CheckRequest;

// What is checked.
struct CheckSubject {
  Path path;  // A file or a folder.
  // Set for a .tflite file. Its operators may be invalid.
  std::shared_ptr<const graph::Model> tflite;
  std::vector<tflite::Defect> defects;
  // Set for a command stream outside such a file.
  std::shared_ptr<const graph::Model> stream;
};

// Of the rules for any graph.
inline constexpr std::string_view kCommonFindingIds =
    "accumulator-bound accumulator-overflow bias-scale bias-type buffer-size concatenation-axis "
    "concatenation-dimension concatenation-quantization concatenation-rank constant-written "
    "fused-activation "
    "invalid-call invalid-operands invalid-operator invalid-tensor non-finite-constant "
    "not-simulated open-input-shape operand-shapes output-shape placeholder-shape "
    "quantization-channels quantization-missing quantization-multiplier quantization-scale "
    "quantization-zero-point surplus-operand tensor-written-twice type-mismatch unwritten-tensor";

// Adds to a report that names its target. Throws for a subject of a kind that it does not take.
using CheckRules = void (*)(const CheckSubject&, const CheckRequest&, CheckReport&);

CheckSubject OpenSubject(const CheckRequest& request);

// The findings that hold on any target are in the report before `rules` see it, in their order.
CheckReport Check(const CheckSubject& subject, const CheckRequest& request,
                  const std::string& target, const std::vector<CheckRules>& rules);

}  // namespace bittrue
