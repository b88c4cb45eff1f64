#include "base/output_folder.h"
#include "conformance/report/dot.h"
#include "conformance/report/program_report.h"
#include "conformance/targets/table/table.h"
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

Result InspectOwn(const Target& target, const TargetInspection& found,
                  const InspectRequest& request) {
  RefuseOptionsOfOthers(&target, InspectOptions{request.convert});
  std::vector<std::pair<Path, Bytes>> files;
  if (!request.convert.empty()) files.emplace_back(request.convert, found.converted());
  return WithFiles(ResultOf(found.json, found.document), request, found.files, found.diagram,
                   std::move(files));
}

bool OnlyLists(const std::vector<firmware::EmbeddedModel>& models, const InspectRequest& request) {
  return request.embedded.empty() && !models.empty() &&
         (models.size() > 1 || models[0].kind == firmware::EmbeddedModel::Kind::kCommandStream);
}

}  // namespace

Result Execute(const InspectRequest& request, const Progress& /*progress*/) {
  for (const Target& target : Targets()) {
    // With its source, it is a program like any other.
    if (target.inspect_path == nullptr || !request.source.empty()) continue;
    if (const auto found = target.inspect_path(request.model))
      return InspectOwn(target, *found, request);
  }
  ProgramInspection inspection{.file = request.model};
  if (!HasStreamOptions(request) && !std::filesystem::is_directory(request.model))
    inspection.embedded = InFile(request.model, [&] { return EmbeddedModels(ContentOf(request)); });
  if (OnlyLists(inspection.embedded, request)) {
    Require(!request.commands && !request.dot && request.convert.empty() &&
                request.source.empty() && request.debug_db.empty() && request.modules.empty(),
            "without --embedded to pick one, inspect only lists the models of {}", request.model);
    return ResultOf(Shared(std::move(inspection)));
  }
  const std::shared_ptr<const Model> model = LoadModel(request);
  for (const Target& target : Targets()) {
    if (target.inspect_model == nullptr) continue;
    if (const auto found = target.inspect_model(model)) return InspectOwn(target, *found, request);
  }
  RefuseOptionsOfOthers(nullptr, InspectOptions{request.convert});
  if (request.commands) inspection.commands = model->Disassemble();
  const auto program = inspection.program = model->Compile(CompileOptionsOf(request, true));
  Result result = ResultOf(Shared(std::move(inspection)));
  if (!program->hazards.empty()) result.status = Status::kFound;
  return WithFiles(std::move(result), request, program->files, [&] { return DiagramOf(*program); });
}

}  // namespace bittrue::commands
