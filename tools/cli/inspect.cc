#include "conformance/report/json.h"
#include "conformance/report/text.h"
#include "tools/cli/inspect_extras.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {

ExitStatus InspectCommand(const Arguments& arguments) {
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

}  // namespace bittrue::cli
