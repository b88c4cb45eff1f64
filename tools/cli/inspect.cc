#include "base/error.h"
#include "conformance/c7x/inspection.h"
#include "conformance/report/dot.h"
#include "conformance/report/json.h"
#include "conformance/report/text.h"
#include "conformance/tidl/inspection.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

struct InspectArguments : Arguments {
  bool commands = false;
  std::optional<std::string> dot;  // Empty for standard output.
  std::string convert;
};

// Writes it where --dot says, never over one of `inputs`. True if that was standard output.
bool PutDiagram(const Diagram& diagram, const InspectArguments& arguments,
                const std::vector<Path>& inputs) {
  const std::string file = arguments.dot.value_or("");
  if (file.empty() || file == "-") {
    Require(!arguments.json, "--dot needs a file name when it comes with --json");
    Print(DotText(diagram));
    return true;
  }
  RequireNotAnInput(file, inputs);
  WriteFile(file, AsBytes(DotText(diagram)));
  return false;
}

// False if the model is of another kind.
bool InspectTidlNetwork(const Model& model, const InspectArguments& arguments) {
  const auto* tidl = dynamic_cast<const tidl::TidlModel*>(&model);
  Require(tidl != nullptr || arguments.convert.empty(), "--convert needs a TIDL network");
  if (tidl == nullptr) return false;
  std::vector<Path> files = tidl->files();
  if (!arguments.convert.empty()) {
    RequireNotAnInput(arguments.convert, files);
    WriteFile(arguments.convert, tidl::ToCurrentLayout(ReadFile(tidl->network_file())));
    files.emplace_back(arguments.convert);
  }
  if (arguments.dot && PutDiagram(NetworkDiagram(tidl->network()), arguments, files)) return true;
  Print(arguments.json ? NetworkJson(*tidl) : NetworkText(*tidl, OutputStyle()));
  return true;
}

// False if the path is of another kind.
bool InspectC7x(const InspectArguments& arguments) {
  const std::optional<c7x::Inspection> found = c7x::Inspect(arguments.model);
  if (!found) return false;
  Require(arguments.convert.empty(), "--convert needs a TIDL network for AM57x");
  if (arguments.dot && PutDiagram(DiagramOf(*found), arguments, found->files)) return true;
  Print(arguments.json ? InspectionJson(*found) : InspectionText(*found, OutputStyle()));
  return true;
}

ExitStatus InspectModel(const InspectArguments& arguments) {
  if (InspectC7x(arguments)) return kDone;
  const std::unique_ptr<Model> model = LoadModel(arguments);
  if (InspectTidlNetwork(*model, arguments)) return kDone;
  const auto commands = arguments.commands ? model->Disassemble() : std::vector<std::string>();
  const auto program = model->Compile(OptionsOf(arguments));
  if (!arguments.dot ||
      !PutDiagram(DiagramOf(*program), arguments,
                  {arguments.model, arguments.source, arguments.debug_database})) {
    Print(arguments.json ? InspectionJson(*program, commands)
                         : InspectionText(*program, commands, OutputStyle()));
  }
  return program->hazards.empty() ? kDone : kFound;
}

}  // namespace

Command InspectCommand() {
  const auto arguments = std::make_shared<InspectArguments>();
  const Options own = {
      {"--commands", &arguments->commands, "Also disassemble the NPU's command streams"},
      {"--dot", OptionalFile{&arguments->dot},
       "Write the graph for Graphviz to this file, or print it alone"},
      {"--convert", &arguments->convert, "Write a TIDL network in the 1.3 layout"}};
  return {"inspect",
          "Show a model's inputs, outputs, layers and memory",
          {ModelOptions(*arguments), own, SimulationOptions(*arguments)},
          [arguments] { return InspectModel(*arguments); }};
}

}  // namespace bittrue::cli
