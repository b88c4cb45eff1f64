#include "conformance/report/json.h"
#include "conformance/report/text.h"
#include "sim/c7x/c7x_model.h"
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

ExitStatus RunJob(const Job& job, const RunArguments& arguments) {
  const auto& [program, inputs] = job;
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

ExitStatus RunModel(const RunArguments& arguments) {
  try {
    return RunJob(LoadJob(arguments), arguments);
  } catch (const c7x::Stop& stop) {
    if (arguments.layers && !stop.start->layers.empty()) {
      const std::vector<Path> files(arguments.inputs.begin(), arguments.inputs.end());
      RunJob({stop.start, LoadModel(arguments)->OpenInputs(files, arguments.image)}, arguments);
    }
    throw;
  }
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
