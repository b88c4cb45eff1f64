#include "base/error.h"
#include "conformance/report/json.h"
#include "conformance/report/text.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {

ExitStatus CompareCommand(const Arguments& arguments) {
  Require(!arguments.dumps.empty() || !arguments.arena_dumps.empty() || arguments.tidl.calibrate,
          "expected at least one DUMP after the model, and before -i");
  const auto [program, inputs] = LoadJob(arguments);
  Evidence evidence = GatherEvidence(*program, {arguments.dumps.begin(), arguments.dumps.end()},
                                     inputs.frames(), arguments.match);
  evidence.stored_ranges = arguments.tidl.calibrate;
  ProgressBar bar;
  const ComparisonReport report =
      Compare(program, inputs, evidence,
              {arguments.tolerances,
               arguments.require_all,
               bar.callback(),
               {arguments.arena_dumps.begin(), arguments.arena_dumps.end()}});
  bar.Clear();
  return Conclude(report, arguments);
}

ExitStatus Conclude(const ComparisonReport& report, const Arguments& arguments) {
  Print(arguments.json ? ComparisonJson(report) : ComparisonText(report, OutputStyle()));
  if (report.verdict() == Verdict::kMatch) return kDone;
  if (report.verdict() == Verdict::kMismatch || !report.hazards.empty()) return kFound;
  PrintError(report.WhyInconclusive());
  return kNoVerdict;
}

}  // namespace bittrue::cli
