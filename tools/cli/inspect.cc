#include "conformance/report/json.h"
#include "conformance/report/text.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {

ExitStatus InspectCommand(const Arguments& arguments) {
  const auto program = LoadProgram(arguments);
  Print(arguments.json ? InspectionJson(*program) : InspectionText(*program, OutputStyle()));
  return kDone;
}

}  // namespace bittrue::cli
