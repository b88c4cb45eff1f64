// `suite run` and `suite merge`.
#include "base/error.h"
#include "base/text.h"
#include "conformance/suite/run.h"
#include "conformance/suite/run_files.h"
#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"
#include "tools/cli/device_options.h"
#include "tools/cli/reporting.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

using suite::Baseline;
using suite::Outcome;
using suite::SuiteReport;

struct ConclusionArguments {
  std::string baseline, new_baseline;
  bool json = false;
  ReportPaths reports;
};

struct SuiteRunArguments : ConclusionArguments {
  std::string folder, journal;
  std::vector<std::string> results;  // A list, so that an empty name is not taken for none.
  std::string shard = "1/1", kernels = "auto";
  DeviceArguments device;
  suite::SuiteOptions options;
};

struct MergeArguments : ConclusionArguments {
  std::vector<std::string> shards;
};

Options ConclusionOptions(ConclusionArguments& arguments) {
  return {
      {"--baseline", &arguments.baseline, "A file of known failures, which do not fail the run"},
      {"--write-baseline", &arguments.new_baseline, "Write this run's failures to such a file"},
      JsonOption(arguments.json)};
}

// `inputs` are the files that a new baseline may not replace.
ExitStatus ConcludeSuite(const ConclusionArguments& arguments, const Reports& reports,
                         const std::vector<std::string>& inputs,
                         const std::function<SuiteReport()>& run) {
  RequireNotAnInput(arguments.new_baseline, {inputs.begin(), inputs.end()});
  reports.Spare({inputs.begin(), inputs.end()});
  reports.Spare({arguments.baseline, arguments.new_baseline});
  std::optional<Baseline> baseline;
  if (!arguments.baseline.empty()) baseline = Baseline::Read(arguments.baseline);
  SuiteReport report = run();
  if (baseline) baseline->Apply(report);
  reports.Write(report);
  Print(arguments.json ? suite::SuiteJson(report) : suite::SuiteText(report, OutputStyle()));
  if (!arguments.new_baseline.empty()) Baseline::Write(report, arguments.new_baseline);

  const std::string doubt = report.WhyInconclusive();
  if (!doubt.empty()) PrintError(doubt);
  if (report.CountNew(Outcome::kFailed) > 0) return kFound;
  if (report.Count(Outcome::kUnreadable) > 0) return kBadCall;
  return doubt.empty() ? kDone : kNoVerdict;
}

SuiteReport RunCases(const SuiteRunArguments& arguments) {
  if (!arguments.new_baseline.empty())
    suite::RequireOutsideSuite(arguments.new_baseline, arguments.folder);
  Require(arguments.journal.empty() || arguments.journal != arguments.new_baseline,
          "--resume and --write-baseline name the same file");
  suite::SuiteOptions options = arguments.options;
  options.shard = suite::ParseShard(arguments.shard);
  options.simulation.kernels = FindInstructionSet(arguments.kernels);
  options.keep = GivenPath(arguments.device.keep);
  Require(arguments.results.size() <= 1, "expected --results at most once");
  if (!arguments.results.empty()) options.results = arguments.results[0];
  options.journal = GivenPath(arguments.journal);
  std::optional<Device> device;
  if (arguments.device.command != DeviceArguments::kNone)
    options.device = &device.emplace(arguments.device.command, arguments.device.seconds);
  ProgressBar bar;
  options.progress = bar.callback();
  return suite::RunSuite(arguments.folder, options);
}

Reports OpenReports(const SuiteRunArguments& arguments) {
  std::string subject = Against(arguments.folder, arguments.results);
  if (arguments.device.command != DeviceArguments::kNone)
    subject += " on " + arguments.device.command;
  if (arguments.shard != "1/1") subject += ", shard " + arguments.shard;
  std::vector<std::string> files = FilesOfSuite(arguments.folder, arguments.reports);
  files.push_back(arguments.journal);
  return {arguments.reports, "suite run", subject, files};
}

SuiteReport MergeReports(const MergeArguments& arguments) {
  std::vector<SuiteReport> shards;
  shards.reserve(arguments.shards.size());
  for (const std::string& path : arguments.shards) shards.push_back(suite::ReadSuiteReport(path));
  return suite::MergeShards(shards);
}

}  // namespace

Command SuiteRunCommand() {
  const auto arguments = std::make_shared<SuiteRunArguments>();
  suite::SuiteOptions& options = arguments->options;
  const Options own = {
      {"DIR", &arguments->folder, "A folder of cases, or one case", true},
      {"--results", &arguments->results,
       "Judge outputs collected earlier: a folder of <case>/output_<k>.bin, or a board's log"},
      {"-j,--jobs",
       &options.jobs,
       "How many cases may run at once (default: 1)",
       false,
       {{1, 256}}},
      {"--filter", &options.filters,
       "Only the cases whose names contain this, or fit it with * ? []"},
      {"--exclude", &options.exclusions, "Not those"},
      {"--shard", &arguments->shard, "I/N: only the I-th of N parts, counted from 1"},
      {"--resume", &arguments->journal, "Record finished cases in this file, and skip those in it"},
      {"--no-diagnosis", &options.skip_diagnosis, "Do not look for the causes of mismatches"},
      {"--arithmetic", &options.simulation.arithmetic,
       "Simulate this, not each case's own profile"},
      {"--kernels", &arguments->kernels, "auto, reference, or an instruction set"}};
  return {"run",
          "Run a suite on the simulator or a device, or judge results collected earlier",
          {own, DeviceOptions(arguments->device), ConclusionOptions(*arguments),
           ReportOptions(arguments->reports)},
          [arguments] {
            return ConcludeSuite(*arguments, OpenReports(*arguments), arguments->results,
                                 [&] { return RunCases(*arguments); });
          }};
}

Command SuiteMergeCommand() {
  const auto arguments = std::make_shared<MergeArguments>();
  return {"merge",
          "Join the JSON reports of a suite's shards",
          {{{"REPORT", &arguments->shards, "What `suite run --shard I/N --json` printed", true}},
           ConclusionOptions(*arguments),
           ReportOptions(arguments->reports)},
          [arguments] {
            const Reports reports(arguments->reports, "suite merge", Join(arguments->shards, ", "),
                                  {});
            return ConcludeSuite(*arguments, reports, arguments->shards,
                                 [&] { return MergeReports(*arguments); });
          }};
}

}  // namespace bittrue::cli
