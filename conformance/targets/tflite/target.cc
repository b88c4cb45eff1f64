#include "conformance/targets/tflite/target.h"

#include <algorithm>

#include "base/error.h"

namespace bittrue {
namespace checks {
namespace {

using enum Severity;
using tflite::Defect;

// What only the full TFLite runtime minds.
void CheckForTflite(const CheckSubject& subject, CheckReport& report) {
  for (const Node& node : NodesOf(*subject.tflite)) {
    if (node.name().starts_with("CUSTOM:Flex")) {
      node.Report(report, {"flex-operator", kWarning,
                           "it is a TensorFlow operator, which runs only with the Flex delegate",
                           "Link the Flex delegate, or convert with TFLITE_BUILTINS alone."});
    } else if (node.IsCustom() && !node.Is("CUSTOM:TFLite_Detection_PostProcess")) {
      node.Report(report, {"custom-operator", kWarning,
                           "it is a custom operator, which the standard resolver lacks",
                           "Register its kernel, or load the delegate that it belongs to."});
    }
    if (node.Is("CONCATENATION") && node.options().activation != graph::Activation::kNone) {
      node.Report(
          report,
          {"concatenation-activation", kWarning,
           "it has a fused activation, which the format allows but current TFLite kernels refuse",
           "Make the activation an operator of its own."});
    }
    if (const auto defects = node.Defects(subject.defects, Defect::kQuantizedAxis);
        !defects.empty()) {
      node.Report(report, {"quantized-dimension", kWarning,
                           "a vector's quantized_dimension is not 0. TFLite Micro ignores that, "
                           "but TensorFlow Lite 2.19 refuses to load the model",
                           fmt::format("Set quantized_dimension to 0 in tensor {}.",
                                       defects[0].place.index),
                           "", "0"});
    }
  }
}

void CheckOnRuntime(const CheckSubject& subject, const CheckRequest&, CheckReport& report) {
  Require(subject.tflite != nullptr, "expected a TFLite model for the target {}", report.target);
  report.target == "tflm" ? CheckForMicro(subject, report) : CheckForTflite(subject, report);
}

}  // namespace
}  // namespace checks

void NoteMicroArithmetic(DiagnosedComparison& result) {
  const std::vector<Cause>& causes = result.diagnosis.causes;
  if (causes.size() != 1 || std::ranges::count(causes[0].runtimes, "tflm") == 0) return;
  result.comparison.notes.emplace_back(
      "The source matches in TFLite Micro's arithmetic (--arithmetic tflm), so the runtimes "
      "differ and the compiler is not at fault");
}

Target TfliteTarget() {
  return {.names = {"tflite", "tflm"},
          .runs_source_models = true,
          .is_default_for = [](const CheckSubject& subject) { return subject.tflite != nullptr; },
          .check_format = checks::CheckRuntimeVersion,
          .check = checks::CheckOnRuntime,
          .suite =
              [](const std::string& name) {
                return std::optional(suite::TfliteSuite(
                    name, name, name == "tflm" ? suite::Runtime::kMicro : suite::Runtime::kLite));
              },
          .name_known_faults = [](const Model&, const Model&,
                                  DiagnosedComparison& result) { NoteMicroArithmetic(result); }};
}

}  // namespace bittrue
