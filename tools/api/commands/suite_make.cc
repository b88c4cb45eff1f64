// `suite make` and `suite score`.
#include <thread>

#include "conformance/suite/report.h"
#include "conformance/targets/table/table.h"
#include "tools/api/commands/loading.h"
#include "tools/api/commands/reporting.h"

namespace bittrue::commands {
namespace {

int JobsOf(const BatchOptions& options) {
  return options.jobs.value_or(static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U)));
}

}  // namespace

Result Execute(const MakeRequest& request, const Progress& progress) {
  const std::unique_ptr<Model> model = request.model.empty() ? nullptr : LoadModel(request);
  suite::MakeOptions options{.target = FindSuiteTarget(request.target),
                             .arithmetic = request.arithmetic,
                             .seed = request.seed,
                             .filters = request.filters,
                             .c_arrays = request.c_arrays,
                             .compiler = request.vela,
                             .jobs = JobsOf(request),
                             .progress = progress,
                             .from = model.get()};
  options.guard = {suite::kMakeCommand, request.force, Paths(FilesOf(request, request.inputs))};
  if (model && HasInputs(request)) options.from_inputs = OpenInputs(*model, request);
  const auto made = Shared(MakeSuite(options, request.folder));
  return WithRemovals(ResultOf(made, Path(request.folder)), options.guard);
}

Result Execute(const ScoreRequest& request, const Progress& progress) {
  const Reports reports(request, "suite score", request.folder,
                        FilesOfSuite(request.folder, request));
  const auto score = Shared(suite::ScoreSuite(
      request.folder, {request.filters, request.seed, JobsOf(request), progress}));
  const bool misses = score->Total(&suite::MutantScore::caught).mutants < score->Possible().mutants;
  Result result = ResultOf(score, request.strict);
  if (request.strict && misses) result.status = Status::kFound;
  reports.Write(result.document, result);
  return result;
}

}  // namespace bittrue::commands
