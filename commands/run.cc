// `run` and `explain`.
#include "commands/loading.h"
#include "commands/reporting.h"
#include "conformance/report/explanation.h"
#include "conformance/report/json.h"
#include "conformance/report/text.h"
#include "sim/c7x/c7x_model.h"

namespace bittrue::commands {
namespace {

Result RunJob(const Job& job, const RunRequest& request, const Progress& progress) {
  const std::shared_ptr<const Program> program = job.program;
  const bool layers = request.layers || request.board_names;
  const auto run = Shared(RunFrames(program, job.inputs,
                                    {.folder = GivenPath(request.output),
                                     .layers = layers,
                                     .protected_files = Paths(FilesOf(request, request.inputs)),
                                     .threads = request.threads,
                                     .progress = progress,
                                     .board_names = request.board_names}));
  return {run->hazards.empty() ? Status::kDone : Status::kFound,
          [=](const TextStyle& style) { return RunText(*program, *run, style); },
          [=] { return RunJson(*program, *run, layers); }};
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
  // The value points into the program.
  return {.text = [value, program = job.program, all = request.all_terms](
                      const TextStyle& style) { return ExplanationText(*value, all, style); },
          .json = [value, program = job.program] { return ExplanationJson(*value); }};
}

}  // namespace bittrue::commands
