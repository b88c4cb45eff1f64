// `run` and `explain`.
#include "conformance/diagnose/report.h"
#include "conformance/report/program_report.h"
#include "sim/c7x/c7x_model.h"
#include "sim/run_folder.h"
#include "tools/api/commands/loading.h"
#include "tools/api/commands/reporting.h"

namespace bittrue::commands {
namespace {

Result RunJob(const Job& job, const RunRequest& request, const Progress& progress) {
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
  try {
    return RunJob(LoadJob(request, request), request, progress);
  } catch (const c7x::Stop& stop) {
    if (!request.layers || stop.start->layers.empty()) throw;
    Result result =
        RunJob({stop.start, OpenInputs(*LoadModel(request), request)}, request, progress);
    result.status = Status::kNoVerdict;
    result.messages.emplace_back(stop.what());
    return result;
  }
}

Result Execute(const ExplainRequest& request, const Progress& /*progress*/) {
  const Job job = LoadJob(request, request);
  const auto value =
      Shared(Explain(job.program, job.inputs, request.frame, request.layer, request.position));
  return ResultOf(value, request.all_terms);
}

}  // namespace bittrue::commands
