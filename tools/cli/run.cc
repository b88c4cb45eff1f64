#include "conformance/report/json.h"
#include "conformance/report/text.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {

ExitStatus RunCommand(const Arguments& arguments) {
  const auto [program, inputs] = LoadJob(arguments);
  ProgressBar bar;
  RunOptions options{.layers = arguments.layers || arguments.board_names,
                     .protected_files = {arguments.inputs.begin(), arguments.inputs.end()},
                     .threads = arguments.threads,
                     .progress = bar.callback(),
                     .board_names = arguments.board_names};
  options.protected_files.emplace_back(arguments.model);
  if (!arguments.output.empty()) options.folder = arguments.output;
  const RunResult result = RunFrames(program, inputs, options);
  bar.Clear();
  Print(arguments.json ? RunJson(*program, result, options.layers)
                       : RunText(*program, result, OutputStyle()));
  return result.hazards.empty() ? kDone : kFound;
}

}  // namespace bittrue::cli
