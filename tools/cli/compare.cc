#include "base/error.h"
#include "tools/cli/commands.h"
#include "tools/cli/compare_traces.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

struct CompareArguments : TraceArguments {
  std::vector<std::string> arena_dumps;
  ReadOptions reading;
};

ExitStatus CompareDumps(const CompareArguments& arguments, const Reports& reports) {
  Require(!arguments.dumps.empty() || !arguments.arena_dumps.empty() || arguments.tidl.calibrate,
          "expected at least one DUMP after the model, and before -i");
  if (const auto status = CompareTraces(arguments, arguments.reading.match, reports))
    return *status;
  const std::vector<Path> dumps(arguments.dumps.begin(), arguments.dumps.end());
  const auto [program, inputs] =
      LoadJob(arguments, arguments.inputs.empty() ? RecordedInputs(dumps) : std::nullopt);
  reports.Spare(program->files);
  Evidence evidence = ReadEvidence(program, inputs, dumps, arguments.reading);
  evidence.stored_ranges = arguments.tidl.calibrate;
  ProgressBar bar;
  ComparisonReport report = Compare(program, inputs, evidence,
                                    {arguments.tolerances,
                                     arguments.require_all,
                                     bar.callback(),
                                     {arguments.arena_dumps.begin(), arguments.arena_dumps.end()},
                                     reports.wants_maps()});
  bar.Clear();
  if (!arguments.no_diagnosis)
    report.diagnosis = Diagnose(report, inputs, evidence, Recompiler(arguments, inputs));
  return Conclude(report, arguments, reports);
}

ExitStatus CompareAndReport(const CompareArguments& arguments) {
  std::vector<std::string> dumps = arguments.dumps;
  dumps.insert(dumps.end(), arguments.arena_dumps.begin(), arguments.arena_dumps.end());
  dumps.insert(dumps.end(), arguments.against.begin(), arguments.against.end());
  const Reports reports(arguments.reports, "compare", Against(arguments.model, dumps),
                        FilesOf(arguments, dumps));
  reports.Spare({arguments.artifacts});
  return reports.During([&] { return CompareDumps(arguments, reports); });
}

}  // namespace

Command CompareCommand() {
  const auto arguments = std::make_shared<CompareArguments>();
  const Options own = {
      {"DUMP", &arguments->dumps, "Logs, raw, .npy, .npz or text files, or folders of them"},
      {"--heading", &arguments->reading.heading,
       "A regular expression for a log's headings; its first group is an index or a name"},
      {"--stored-ranges", &arguments->tidl.calibrate,
       "Hold a TIDL network's stored ranges against its calibration input"},
      {"--arena-dump", &arguments->arena_dumps, "A dump of the tensor arena, whatever its name"},
      {"--match",
       ChoiceOf(arguments->reading.match, {{"auto", MatchBy::kAuto},
                                           {"op", MatchBy::kOperator},
                                           {"tensor", MatchBy::kTensor},
                                           {"name", MatchBy::kName}}),
       "What file names and headings give: an operator index, a tensor index or a tensor name"}};
  return {
      "compare",
      "Compare a device's dumps with the simulation",
      {ModelOptions(*arguments), own, TraceOptions(*arguments), JudgingOptions(*arguments),
       SimulationOptions(*arguments), InputOptions(*arguments), ReportOptions(arguments->reports)},
      [arguments] { return CompareAndReport(*arguments); }};
}

}  // namespace bittrue::cli
