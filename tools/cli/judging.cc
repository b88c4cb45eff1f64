#include "tools/cli/judging.h"

#include "conformance/report/json.h"
#include "conformance/report/text.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {

Options JudgingOptions(JudgingArguments& arguments) {
  return {{"--tolerance", &arguments.tolerances,
           "The largest difference to accept: 1 for all layers, 7=1 for one, CONV_2D=1 for a kind"},
          {"--require-all", &arguments.require_all, "Exit 3 unless every layer was compared"}};
}

ExitStatus Conclude(const ComparisonReport& report, const JudgingArguments& arguments) {
  Print(arguments.json ? ComparisonJson(report) : ComparisonText(report, OutputStyle()));
  if (report.verdict() == Verdict::kMatch) return kDone;
  if (report.verdict() == Verdict::kMismatch || !report.hazards.empty()) return kFound;
  PrintError(report.WhyInconclusive());
  return kNoVerdict;
}

}  // namespace bittrue::cli
