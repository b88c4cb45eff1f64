#include "conformance/report/json.h"
#include "conformance/report/text.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {

ExitStatus CompareCommand(const Arguments& arguments) {
  const auto [program, inputs] = LoadJob(arguments);
  const Evidence evidence = GatherEvidence(
      *program, {arguments.dumps.begin(), arguments.dumps.end()}, inputs.frames(), arguments.match);
  ProgressBar bar;
  const ComparisonReport report = Compare(
      program, inputs, evidence, {arguments.tolerances, arguments.require_all, bar.callback()});
  bar.Clear();
  Print(arguments.json ? ComparisonJson(report) : ComparisonText(report, OutputStyle()));
  if (report.verdict() != Verdict::kInconclusive)
    return report.verdict() == Verdict::kMatch ? kDone : kFound;
  PrintError(report.WhyInconclusive());
  return kNoVerdict;
}

}  // namespace bittrue::cli
