// `suite run` and `suite merge`.
#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"

namespace bittrue::cli {
namespace {

Options VerdictOptions(api::SuiteVerdictOptions& options, bool& json) {
  return {{"--baseline", &options.baseline, "A file of known failures, which do not fail the run"},
          {"--write-baseline", &options.write_baseline, "Write this run's failures to such a file"},
          JsonOption(json)};
}

}  // namespace

Command SuiteRunCommand() {
  const auto arguments = std::make_shared<Arguments<api::SuiteRequest>>();
  const Options own = {
      {"DIR", &arguments->folder, "A folder of cases, or one case", true},
      {"--results", &arguments->results,
       "Judge outputs collected earlier: a folder of <case>/output_<k>.bin, or a board's log"},
      {"-j,--jobs",
       &arguments->jobs,
       "How many cases may run at once (default: 1)",
       false,
       {{1, 256}}},
      {"--filter", &arguments->filters,
       "Only the cases whose names contain this, or fit it with * ? []"},
      {"--exclude", &arguments->exclusions, "Not those"},
      {"--shard", &arguments->shard, "I/N: only the I-th of N parts, counted from 1"},
      {"--resume", &arguments->resume, "Record finished cases in this file, and skip those in it"},
      {"--partial", &arguments->partial, "Let a case pass though it lacks some outputs or frames"},
      {"--no-diagnosis", &arguments->no_diagnosis, "Do not look for the causes of mismatches"},
      {"--arithmetic", &arguments->arithmetic, "Simulate this, not each case's own profile"},
      KernelsOption(arguments->kernels)};
  return {"run",
          "Run a suite on the simulator or a device, or judge results collected earlier",
          {own, DeviceOptions(*arguments), VerdictOptions(*arguments, arguments->json),
           ReportOptions(*arguments)},
          Action(arguments)};
}

Command SuiteMergeCommand() {
  const auto arguments = std::make_shared<Arguments<commands::MergeRequest>>();
  return {"merge",
          "Join the JSON reports of a suite's shards",
          {{{"REPORT", &arguments->shards, "What `suite run --shard I/N --json` printed", true}},
           VerdictOptions(*arguments, arguments->json),
           ReportOptions(*arguments)},
          Action(arguments)};
}

}  // namespace bittrue::cli
