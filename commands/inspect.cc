// `inspect` and `timeline`.
#include "commands/loading.h"
#include "commands/reporting.h"
#include "conformance/c7x/report.h"
#include "conformance/report/dot.h"
#include "conformance/report/program_report.h"
#include "conformance/tidl/report.h"

namespace bittrue::commands {
namespace {

// Puts it where the request says, never over one of `inputs`.
void PutDiagram(const Diagram& diagram, const InspectRequest& request,
                const std::vector<Path>& inputs, Result& result) {
  if (request.prints_graph()) {
    result.text = [text = DotText(diagram)](const TextStyle&) { return text; };
    return;
  }
  RequireNotAnInput(request.dot.value_or(""), inputs);
  WriteFile(request.dot.value_or(""), AsBytes(DotText(diagram)));
}

Result InspectTidlNetwork(const std::shared_ptr<const tidl::TidlModel>& model,
                          const InspectRequest& request) {
  std::vector<Path> files = model->files();
  if (!request.convert.empty()) {
    RequireNotAnInput(request.convert, files);
    WriteFile(request.convert, tidl::ToCurrentLayout(ReadFile(model->network_file())));
    files.emplace_back(request.convert);
  }
  Result result = ResultOf(model);
  if (request.dot) PutDiagram(NetworkDiagram(model->network()), request, files, result);
  return result;
}

Result InspectC7x(const std::shared_ptr<const c7x::Inspection>& found,
                  const InspectRequest& request) {
  Require(request.convert.empty(), "--convert needs a TIDL network for AM57x");
  Result result = ResultOf(found);
  if (request.dot) PutDiagram(DiagramOf(*found), request, found->files, result);
  return result;
}

}  // namespace

Result Execute(const InspectRequest& request, const Progress& /*progress*/) {
  if (auto found = c7x::Inspect(request.model))
    return InspectC7x(Shared(std::move(*found)), request);
  const std::shared_ptr<const Model> model = LoadModel(request);
  if (const auto network = std::dynamic_pointer_cast<const tidl::TidlModel>(model))
    return InspectTidlNetwork(network, request);
  Require(request.convert.empty(), "--convert needs a TIDL network");
  const auto lines = request.commands ? model->Disassemble() : std::vector<std::string>();
  const auto program = model->Compile(CompileOptionsOf(request));
  Result result = ResultOf(Shared(ProgramInspection{program, lines}));
  if (!program->hazards.empty()) result.status = Status::kFound;
  if (request.dot) PutDiagram(DiagramOf(*program), request, Paths(FilesOf(request, {})), result);
  return result;
}

Result Execute(const TimelineRequest& request, const Progress& /*progress*/) {
  const auto timeline = Shared(InFile(request.log, [&] {
    return tidl::MakeTimeline(tidl::ReadTimestampLog(ReadFile(request.log)));
  }));
  if (!request.output.empty()) {
    RequireNotAnInput(request.output, {request.log});
    WriteFile(request.output, AsBytes(TimelineSvg(*timeline)));
  }
  return ResultOf(timeline, !request.output.empty());
}

}  // namespace bittrue::commands
