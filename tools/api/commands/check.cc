#include "conformance/check/check.h"

#include "conformance/check/report.h"
#include "tools/api/commands/loading.h"
#include "tools/api/commands/reporting.h"

namespace bittrue::commands {
namespace {

Result CheckPath(const api::CheckRequest& request, const Reports& reports) {
  Require(request.content.empty(), "check needs the model as a file");
  Require(request.max_subgraphs.value_or(1) >= 1 && request.max_subgraphs.value_or(1) <= 16,
          "expected 1 to 16 for --max-subgraphs, found {}", request.max_subgraphs.value_or(1));
  const LoadOptions load = LoadOptionsOf(request);
  const auto report = Shared(Check(request.model, {.target = request.target,
                                                   .load = {.input_shapes = load.input_shapes,
                                                            .tidl = load.tidl,
                                                            .embedded = load.embedded,
                                                            .stream = load.stream},
                                                   .arena = request.arena,
                                                   .sram = request.sram,
                                                   .parameter_heap = request.param_heap,
                                                   .network_heap = request.network_heap,
                                                   .log = GivenPath(request.log),
                                                   .known_good = GivenPath(request.known_good),
                                                   .model = load.source,
                                                   .runtime = request.runtime,
                                                   .deny = request.deny,
                                                   .max_subgraphs = request.max_subgraphs}));
  reports.ProtectInputs(report->files);
  Result result = ResultOf(report, request.layers);
  reports.Write(result.document, result);
  if (report->Count(Severity::kError) > 0) {
    result.status = Status::kFound;
  } else if (!report->unchecked.empty()) {
    result.status = Status::kNoVerdict;
    result.messages.push_back("no verdict, since this was not checked: " +
                              Join(report->unchecked, "; "));
  }
  return result;
}

}  // namespace

std::vector<std::string> CheckTargetNames() {
  std::vector<std::string> names;
  for (const CheckTarget& target : CheckTargets()) names.push_back(target.name);
  return names;
}

Result Execute(const api::CheckRequest& request, const Progress& /*progress*/) {
  const Reports reports(request, "check", request.model,
                        FilesOf(request, {}, {request.log, request.known_good}));
  return reports.During([&] { return CheckPath(request, reports); });
}

}  // namespace bittrue::commands
