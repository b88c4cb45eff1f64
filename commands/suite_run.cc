// `suite run` and `suite merge`.
#include "commands/loading.h"
#include "commands/reporting.h"
#include "conformance/suite/run.h"
#include "conformance/suite/run_files.h"

namespace bittrue::commands {
namespace {

using suite::SuiteReport;

// `inputs` are the files and folders that no output may replace.
Result ConcludeSuite(const api::SuiteVerdictOptions& options, const Reports& reports,
                     std::vector<Path> inputs, const std::function<SuiteReport()>& run) {
  inputs.emplace_back(options.baseline);
  reports.Spare(inputs);
  reports.Spare({options.write_baseline});
  if (!options.write_baseline.empty())
    suite::Baseline::RequireWritable(options.write_baseline, inputs);
  std::optional<suite::Baseline> baseline;
  if (!options.baseline.empty()) baseline = suite::Baseline::Read(options.baseline);
  SuiteReport finished = run();
  if (baseline) baseline->Apply(finished);

  const auto report = Shared(std::move(finished));
  const std::string doubt = report->WhyInconclusive();
  Result result{report->CountNew(suite::Outcome::kFailed) > 0    ? Status::kFound
                : report->Count(suite::Outcome::kUnreadable) > 0 ? Status::kBadCall
                : doubt.empty()                                  ? Status::kDone
                                                                 : Status::kNoVerdict,
                [report](const TextStyle& style) { return SuiteText(*report, style); },
                [report] { return SuiteJson(*report); }};
  reports.Write([report] { return ToDocument(*report); }, result);
  if (!doubt.empty()) result.messages.push_back(doubt);
  try {
    if (!options.write_baseline.empty()) suite::Baseline::Write(*report, options.write_baseline);
  } catch (const Error& error) {
    // The run may have taken hours, so its report is still given.
    result.status = Status::kBadCall;
    result.messages.emplace_back(error.what());
  }
  return result;
}

SuiteReport RunCases(const api::SuiteRequest& request, suite::Shard shard,
                     const Progress& progress) {
  Require(request.jobs >= 1 && request.jobs <= 256, "expected 1 to 256 jobs, found {}",
          request.jobs);
  std::optional<Device> device;
  if (request.device) device.emplace(*request.device, request.timeout);
  return suite::RunSuite(request.folder,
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
                          .progress = progress});
}

std::vector<Path> InputsOfRun(const api::SuiteRequest& request) {
  std::vector<Path> inputs =
      Paths(FilesOfSuite(request.folder, {{{"baseline", request.write_baseline}}}));
  if (request.results) inputs.emplace_back(*request.results);
  if (request.device) {
    const std::vector<Path> named = FilesOfCommand(*request.device);
    inputs.insert(inputs.end(), named.begin(), named.end());
  }
  return inputs;
}

SuiteReport JoinParts(const std::vector<std::string>& parts) {
  Require(!parts.empty(), "expected at least one part");
  std::vector<SuiteReport> shards;
  shards.reserve(parts.size());
  for (const std::string& part : parts) shards.push_back(suite::ParseSuiteReport(part));
  SuiteReport merged = MergeShards(shards);
  merged.notes = shards[0].notes;  // Every part has the same ones, in a whole run's order.
  return merged;
}

}  // namespace

Result Execute(const api::SuiteRequest& request, const Progress& progress) {
  const auto results = request.results ? std::vector{*request.results} : std::vector<std::string>();
  std::string subject = Against(request.folder, results);
  if (request.device) subject += " on " + *request.device;
  if (request.shard != "1/1") subject += ", shard " + request.shard;
  std::vector<std::string> files = FilesOfSuite(request.folder, request);
  files.push_back(request.resume);
  const Reports reports(request, "suite run", subject, files);
  return ConcludeSuite(request, reports, InputsOfRun(request), [&] {
    Require(request.resume.empty() || !IsSamePlace(request.resume, request.write_baseline),
            "--resume and --write-baseline name the same file");
    return request.parts ? JoinParts(request.parts())
                         : RunCases(request, suite::ParseShard(request.shard), progress);
  });
}

std::string ExecutePart(const api::SuiteRequest& request, int index, int count) {
  Require(index >= 0 && index < count, "expected a part below {}, found {}", count, index);
  Require(request.shard == "1/1" && request.resume.empty(),
          "a suite that runs in parts takes neither --shard nor --resume");
  return SuiteJson(RunCases(request, {index + 1, count}, {}));
}

Result Execute(const MergeRequest& request, const Progress& /*progress*/) {
  const Reports reports(request, "suite merge", Join(request.shards, ", "), {});
  return ConcludeSuite(request, reports, Paths(request.shards), [&] {
    std::vector<SuiteReport> shards;
    shards.reserve(request.shards.size());
    for (const std::string& path : request.shards) shards.push_back(suite::ReadSuiteReport(path));
    return MergeShards(shards);
  });
}

}  // namespace bittrue::commands
