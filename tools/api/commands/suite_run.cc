// `suite run` and `suite merge`.
#include "base/lists.h"
#include "conformance/report/json_text.h"
#include "conformance/suite/baseline.h"
#include "conformance/suite/report.h"
#include "conformance/suite/run.h"
#include "conformance/suite/stored.h"
#include "conformance/targets/table/table.h"
#include "tools/api/commands/loading.h"
#include "tools/api/commands/reporting.h"

namespace bittrue::commands {
namespace {

using suite::SuiteReport;

// `files` are the files and folders that no output may replace.
Result ConcludeSuite(const api::SuiteVerdictOptions& options, const std::string& command,
                     const std::string& subject, std::vector<std::string> files,
                     const std::function<SuiteReport()>& run) {
  files.push_back(options.baseline);
  const std::vector<Path> inputs = Paths(files);
  files.push_back(options.write_baseline);
  const Reports reports(options, command, subject, files);
  if (!options.write_baseline.empty())
    suite::Baseline::RequireWritable(options.write_baseline, inputs, options.force);
  std::optional<suite::Baseline> baseline;
  if (!options.baseline.empty()) baseline = suite::Baseline::Read(options.baseline);
  SuiteReport finished = run();
  if (baseline) baseline->Apply(finished);

  const auto report = Shared(std::move(finished));
  const std::string doubt = report->WhyInconclusive();
  Result result = ResultOf(report);
  result.status = report->CountNew(suite::Outcome::kFailed) > 0    ? Status::kFound
                  : report->Count(suite::Outcome::kUnreadable) > 0 ? Status::kBadCall
                  : doubt.empty()                                  ? Status::kDone
                                                                   : Status::kNoVerdict;
  reports.Write(result.document, result);
  if (!doubt.empty()) result.messages.push_back(doubt);
  try {
    if (options.write_baseline.empty()) return result;
    // A file may have appeared during the run.
    suite::Baseline::RequireWritable(options.write_baseline, inputs, options.force);
    suite::Baseline::Write(*report, options.write_baseline);
  } catch (const Error& error) {
    // The run may have taken hours, so its report is still given.
    result.status = Status::kBadCall;
    result.messages.emplace_back(error.what());
  }
  return result;
}

SuiteReport RunCases(const api::SuiteRequest& request, suite::Shard shard, const OutputGuard& guard,
                     const Progress& progress) {
  std::optional<Device> device;
  if (request.device) device.emplace(*request.device, request.timeout);
  if (device) guard.Protect(device->files());
  guard.Protect({request.baseline});
  return suite::RunSuite(
      request.folder,
      {.device = device ? &*device : nullptr,
       .keep = GivenPath(request.keep),
       .results = request.results,
       .filters = request.filters,
       .exclusions = request.exclusions,
       .shard = shard,
       .jobs = request.jobs,
       .journal = GivenPath(request.resume),
       .simulation = {request.arithmetic, FindInstructionSet(request.kernels)},
       .skip_diagnosis = request.no_diagnosis,
       .progress = progress,
       .diagnose_anyway = request.no_diagnosis && !request.baseline.empty()
                              ? suite::Baseline::Read(request.baseline).CasesWithCauses()
                              : std::set<std::string>(),
       .partial = request.partial,
       .guard = guard,
       .target_files = ReadTargetFile,
       .point_to_findings = PointToTargetFindings});
}

std::vector<std::string> InputsOfRun(const api::SuiteRequest& request) {
  api::ReportOptions outputs{request.reports};
  outputs.reports["baseline"] = request.write_baseline;
  std::vector<std::string> inputs = FilesOfSuite(request.folder, outputs);
  inputs.insert(inputs.end(), {request.resume, request.results.value_or("")});
  if (request.device) {
    for (const auto& [text, path] : CommandLine(*request.device).files()) inputs.push_back(path);
  }
  return inputs;
}

SuiteReport JoinParts(const std::vector<std::string>& parts) {
  Require(!parts.empty(), "expected at least one part");
  const std::vector<SuiteReport> shards = Mapped(parts, suite::ParseSuiteReport);
  SuiteReport merged = MergeShards(shards);
  merged.notes = shards[0].notes;  // Every part has the same ones, in a whole run's order.
  // Only a shard needs what ties it to the others.
  merged.content.clear();
  merged.device_files.clear();
  return merged;
}

}  // namespace

Result Execute(const api::SuiteRequest& request, const Progress& progress) {
  const auto results = request.results ? std::vector{*request.results} : std::vector<std::string>();
  std::string subject = Against(request.folder, results);
  if (request.device) subject += " on " + CommandLine(*request.device).program();
  if (request.shard != "1/1") subject += ", shard " + request.shard;
  Require(request.resume.empty() || !IsSamePlace(request.resume, request.write_baseline),
          "--resume and --write-baseline name the same file");
  const OutputGuard guard(kKeepCommand, request.force);
  const auto run = [&] {
    return request.parts ? JoinParts(request.parts())
                         : RunCases(request, suite::ParseShard(request.shard), guard, progress);
  };
  return WithRemovals(ConcludeSuite(request, "suite run", subject, InputsOfRun(request), run),
                      guard);
}

std::string ExecutePart(const api::SuiteRequest& request, int index, int count) {
  Require(index >= 0 && index < count, "expected a part below {}, found {}", count, index);
  Require(request.shard == "1/1" && request.resume.empty(),
          "a suite that runs in parts takes neither --shard nor --resume");
  return JsonText(ToJson(RunCases(request, {index + 1, count}, {kKeepCommand, request.force}, {})));
}

Result Execute(const MergeRequest& request, const Progress& /*progress*/) {
  return ConcludeSuite(request, "suite merge", Join(request.shards, ", "), request.shards,
                       [&] { return MergeShards(Mapped(request.shards, suite::ReadSuiteReport)); });
}

}  // namespace bittrue::commands
