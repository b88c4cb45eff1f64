#include "tools/cli/inspect_extras.h"

#include "base/error.h"
#include "conformance/tidl/inspection.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {

bool PutDiagram(const Diagram& diagram, const Arguments& arguments,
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

bool InspectTidlNetwork(const Model& model, const Arguments& arguments) {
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

}  // namespace bittrue::cli
