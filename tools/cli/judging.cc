#include "tools/cli/judging.h"

#include "conformance/report/json.h"
#include "conformance/report/text.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {

Options JudgingOptions(JudgingArguments& arguments) {
  return {{"--tolerance", &arguments.tolerances,
           "The largest difference to accept: 1 for all layers, 7=1 for one, CONV_2D=1 for a kind"},
          {"--require-all", &arguments.require_all, "Exit 3 unless every layer was compared"},
          {"--no-diagnosis", &arguments.no_diagnosis, "Do not look for the cause of a mismatch"}};
}

Recompile Recompiler(const Arguments& arguments, const std::optional<Inputs>& inputs) {
  return [&arguments, inputs](const std::string& arithmetic) {
    CompileOptions options = inputs ? OptionsOf(arguments, *inputs) : OptionsOf(arguments);
    options.arithmetic = arithmetic;
    return LoadModel(arguments)->Compile(options);
  };
}

ExitStatus Conclude(const ComparisonReport& report, const JudgingArguments& arguments,
                    const Reports& reports) {
  reports.Write(report);
  if (reports.wants_overlay() && report.program->target != "tflite" && arguments.source.empty() &&
      arguments.debug_database.empty()) {
    PrintError(
        "warning: these layers are not numbered as a .tflite file's operators are, so the "
        "overlay fits none. For a compiled model, give --source");
  }
  Print(arguments.json ? ComparisonJson(report) : ComparisonText(report, OutputStyle()));
  return StatusOf(report);
}

ExitStatus StatusOf(const ComparisonReport& report) {
  if (report.verdict() == Verdict::kMatch) return kDone;
  if (report.verdict() == Verdict::kMismatch || !report.hazards.empty()) return kFound;
  PrintError(report.WhyInconclusive());
  return kNoVerdict;
}

}  // namespace bittrue::cli
