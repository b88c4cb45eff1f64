// `inspect` and `timeline`.
#include "base/output_folder.h"
#include "conformance/report/dot.h"
#include "conformance/report/program_report.h"
#include "conformance/targets/c7x/report.h"
#include "conformance/targets/tidl/report.h"
#include "sim/load/model_file.h"
#include "tools/api/commands/loading.h"
#include "tools/api/commands/reporting.h"

namespace bittrue::commands {
namespace {

// Writes `files`, and puts the diagram where the request says.
Result WithFiles(Result result, const InspectRequest& request, const std::vector<Path>& inputs,
                 const std::function<Diagram()>& diagram,
                 std::vector<std::pair<Path, Bytes>> files = {}) {
  if (request.prints_graph()) {
    result.text = [text = DotText(diagram())](const TextStyle&) { return text; };
  } else if (request.dot) {
    Require(!IsSamePlace(*request.dot, request.convert), "--dot and --convert name the same file");
    files.emplace_back(*request.dot, ToBytes(AsBytes(DotText(diagram()))));
  }
  const OutputGuard guard("inspect", request.force, Paths(FilesOf(request, {})));
  guard.Protect(inputs);
  WriteGuardedFiles(files, guard);
  return result;
}

Result InspectTidlNetwork(const std::shared_ptr<const tidl::TidlModel>& model,
                          const InspectRequest& request) {
  std::vector<std::pair<Path, Bytes>> files;
  if (!request.convert.empty())
    files.emplace_back(request.convert, tidl::ToCurrentLayout(ReadFile(model->network_file())));
  const auto diagram = [&] { return NetworkDiagram(model->network()); };
  return WithFiles(ResultOf(model), request, model->files(), diagram, std::move(files));
}

Result InspectC7x(const std::shared_ptr<const c7x::Inspection>& found,
                  const InspectRequest& request) {
  Require(request.convert.empty(), "--convert needs a TIDL network for AM57x");
  return WithFiles(ResultOf(found), request, found->files, [&] { return DiagramOf(*found); });
}

bool OnlyLists(const std::vector<firmware::EmbeddedModel>& models, const InspectRequest& request) {
  return request.embedded.empty() && !models.empty() &&
         (models.size() > 1 || models[0].kind == firmware::EmbeddedModel::Kind::kCommandStream);
}

}  // namespace

Result Execute(const InspectRequest& request, const Progress& /*progress*/) {
  if (auto found = c7x::Inspect(request.model))
    return InspectC7x(Shared(std::move(*found)), request);
  ProgramInspection inspection{.file = request.model};
  if (!HasStreamOptions(request) && !std::filesystem::is_directory(request.model))
    inspection.embedded = InFile(request.model, [&] { return EmbeddedModels(ContentOf(request)); });
  if (OnlyLists(inspection.embedded, request)) {
    Require(!request.commands && !request.dot && request.convert.empty() &&
                request.source.empty() && request.debug_db.empty(),
            "without --embedded to pick one, inspect only lists the models of {}", request.model);
    return ResultOf(Shared(std::move(inspection)));
  }
  const std::shared_ptr<const Model> model = LoadModel(request);
  if (const auto network = std::dynamic_pointer_cast<const tidl::TidlModel>(model))
    return InspectTidlNetwork(network, request);
  Require(request.convert.empty(), "--convert needs a TIDL network");
  if (request.commands) inspection.commands = model->Disassemble();
  const auto program = inspection.program = model->Compile(CompileOptionsOf(request));
  Result result = ResultOf(Shared(std::move(inspection)));
  if (!program->hazards.empty()) result.status = Status::kFound;
  return WithFiles(std::move(result), request, program->files, [&] { return DiagramOf(*program); });
}

Result Execute(const TimelineRequest& request, const Progress& /*progress*/) {
  const auto timeline = Shared(InFile(request.log, [&] {
    return tidl::MakeTimeline(tidl::ReadTimestampLog(ReadFile(request.log)));
  }));
  if (!request.output.empty()) {
    WriteGuardedFiles({{request.output, ToBytes(AsBytes(TimelineSvg(*timeline)))}},
                      {"timeline", request.force, {request.log}});
  }
  return ResultOf(timeline, !request.output.empty());
}

}  // namespace bittrue::commands
