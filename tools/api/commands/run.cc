// `run` and `explain`.
#include <algorithm>

#include "conformance/diagnose/report.h"
#include "conformance/report/program_report.h"
#include "sim/runner.h"
#include "sim/unsupported.h"
#include "tools/api/commands/loading.h"
#include "tools/api/commands/reporting.h"

namespace bittrue::commands {
namespace {

Result RunJob(const ObservedRun& job, const RunRequest& request, const Progress& progress) {
  const std::shared_ptr<const Program> program = job.program;
  const bool layers = request.layers || request.board_names;
  const OutputGuard guard(kRunCommand, request.force, Paths(FilesOf(request, request.inputs)));
  RunResult run = RunFrames(program, job.inputs,
                            {.folder = GivenPath(request.output),
                             .layers = layers,
                             .guard = guard,
                             .threads = request.threads,
                             .progress = progress,
                             .board_names = request.board_names});
  const Status status = run.hazards.empty() ? Status::kDone : Status::kFound;
  Result result = ResultOf(Shared(RunReport{program, std::move(run), layers}));
  result.status = status;
  return WithRemovals(std::move(result), guard);
}

}  // namespace

Result Execute(const RunRequest& request, const Progress& progress) {
  const ObservedRun job = LoadJob(request, request, true);
  if (!job.program->stops_at) return RunJob(job, request, progress);
  const std::string stop = DescribeStop(*job.program);
  const ObservedRun start{BeforeStop(job.program, job.inputs.frames()), job.inputs};
  if (start.program->layers.empty()) InFile(job.program->file, [&] { Refuse("{}", stop); });
  // It has no outputs to give.
  RunRequest of_layers = request;
  of_layers.layers = true;
  Result result = RunJob(start, of_layers, progress);
  if (result.status == Status::kDone) result.status = Status::kNoVerdict;
  result.messages.push_back(stop);
  return result;
}

Result Execute(const ExplainRequest& request, const Progress& /*progress*/) {
  const ObservedRun job = LoadJob(request, request, true);
  const std::shared_ptr<const Program> start = BeforeStop(job.program, job.inputs.frames());
  if (job.program->stops_at && std::ranges::count(start->layers, request.layer, &Layer::index) == 0)
    InFile(start->file, [&] { Refuse("{}", DescribeStop(*job.program)); });
  const auto value =
      Shared(Explain(start, job.inputs, request.frame, request.layer, request.position));
  return ResultOf(value, request.all_terms);
}

}  // namespace bittrue::commands
