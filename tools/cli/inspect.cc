#include "conformance/report/json.h"
#include "conformance/report/text.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {

ExitStatus InspectCommand(const Arguments& arguments) {
  const auto commands =
      arguments.commands ? LoadModel(arguments)->Disassemble() : std::vector<std::string>();
  const auto program = LoadProgram(arguments);
  Print(arguments.json ? InspectionJson(*program, commands)
                       : InspectionText(*program, commands, OutputStyle()));
  return program->hazards.empty() ? kDone : kFound;
}

}  // namespace bittrue::cli
