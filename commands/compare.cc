#include "commands/arrays.h"
#include "commands/compare_traces.h"
#include "commands/loading.h"
#include "conformance/evidence/trace_evidence.h"

namespace bittrue::commands {
namespace {

Result CompareDumps(const api::CompareRequest& request, const Reports& reports,
                    const Progress& progress) {
  Require(!request.dumps.empty() || !request.dump_arrays.empty() || !request.arena_dumps.empty() ||
              request.tidl.stored_ranges,
          "expected at least one DUMP after the model, and before -i");
  const auto match = Choose<MatchBy>(request.match, "--match",
                                     {{"auto", MatchBy::kAuto},
                                      {"op", MatchBy::kOperator},
                                      {"tensor", MatchBy::kTensor},
                                      {"name", MatchBy::kName}});
  if (auto report = CompareTraces(request, match, CompareOptionsOf(request, reports))) {
    reports.Spare(report->comparison.program->files);
    return Conclude(std::move(*report), request, reports);
  }
  const std::vector<Path> dumps = Paths(request.dumps);
  const auto [program, inputs] =
      LoadJob(request, request, HasInputs(request) ? std::nullopt : RecordedInputs(dumps));
  reports.Spare(program->files);
  Evidence evidence = ReadEvidence(program, inputs, dumps, {match, request.heading});
  Evidence arrays{DumpsOf(request.dump_arrays, *program, inputs.frames())};
  ClearUnusedDetections(*program, arrays);
  for (const auto& [id, given] : arrays.dumps)
    evidence.dumps[id].insert(evidence.dumps[id].end(), given.begin(), given.end());
  evidence.stored_ranges = request.tidl.stored_ranges;
  CompareOptions options = CompareOptionsOf(request, reports, progress);
  options.arena_dumps = Paths(request.arena_dumps);
  ComparisonReport report = Compare(program, inputs, evidence, options);
  Diagnosis diagnosis;
  if (!request.no_diagnosis)
    diagnosis = Diagnose(report, inputs, evidence, Recompiler(request, inputs));
  return Conclude({std::move(report), std::move(diagnosis)}, request, reports);
}

}  // namespace

Result Execute(const api::CompareRequest& request, const Progress& progress) {
  std::vector<std::string> dumps = request.dumps;
  dumps.insert(dumps.end(), request.arena_dumps.begin(), request.arena_dumps.end());
  dumps.insert(dumps.end(), request.against.begin(), request.against.end());
  const Reports reports(request, "compare", Against(request.model, dumps),
                        FilesOf(request, request.inputs, dumps));
  reports.Spare({request.artifacts});
  return reports.During([&] { return CompareDumps(request, reports, progress); });
}

}  // namespace bittrue::commands
