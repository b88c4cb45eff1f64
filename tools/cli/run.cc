#include "conformance/report/json.h"
#include "conformance/report/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

struct RunArguments : Arguments {
  std::string output;
  bool layers = false;
  bool board_names = false;
};

ExitStatus RunModel(const RunArguments& arguments) {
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

}  // namespace

Command RunCommand() {
  const auto arguments = std::make_shared<RunArguments>();
  const Options own = {
      {"-o,--output", &arguments->output, "The folder for output_<k>.bin"},
      {"--layers", &arguments->layers,
       "Also list each layer's hash, and write its output to layers/"},
      {"--board-names", &arguments->board_names,
       "As --layers, but write a TIDL board's trace_dump_<id>_<W>x<H>.bin and .info"}};
  return {"run",
          "Simulate a model",
          {ModelOptions(*arguments), own, SimulationOptions(*arguments), InputOptions(*arguments)},
          [arguments] { return RunModel(*arguments); }};
}

}  // namespace bittrue::cli
