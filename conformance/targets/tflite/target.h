// TensorFlow Lite and TFLite Micro: what each runtime refuses, and the recipes of their suites. It
// gives the table its row. Ethos-U calls the rest, since its models are TFLite's and its CPU runs
// TFLite Micro.
#pragma once

#include "conformance/check/node.h"
#include "conformance/targets/target.h"
#include "conformance/targets/tflite/model_builder.h"
#include "conformance/targets/tflite/runtimes.h"

namespace bittrue {

Target TfliteTarget();

// If the one cause is TFLite Micro's arithmetic, says that no compiler is at fault.
void NoteMicroArithmetic(DiagnosedComparison& result);

namespace suite {
SuiteTarget TfliteSuite(const std::string& name, const std::string& arithmetic, Runtime runtime);
}  // namespace suite

namespace checks {
std::vector<std::string> RuntimeWarnings(const Model& model, const Program& program);

inline constexpr OwnOptions kArenaOption{
    +[](const CheckRequest& request) { return request.arena.has_value(); },
    "--arena is for the target tflm, or for a compiled Ethos-U model"};
inline constexpr OwnOptions kCustomOpOption{
    +[](const CheckRequest& request) { return !request.custom_ops.empty(); },
    "--custom-op is for the targets tflite and tflm, and for Ethos-U"};
}  // namespace checks

}  // namespace bittrue
