// `suite make` and `suite score`.
#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"

namespace bittrue::cli {
namespace {

Options BatchOptions(commands::BatchOptions& options, const char* seed_help) {
  return {
      {"--filter", &options.filters, "Only cases whose names contain this, or fit it as a pattern"},
      {"--seed", &options.seed, seed_help},
      {"-j,--jobs",
       &options.jobs,
       "Cases at once (default: one for each processor)",
       false,
       {{1, 1024}}}};
}

}  // namespace

Command SuiteMakeCommand() {
  const auto arguments = std::make_shared<Arguments<commands::MakeRequest>>();
  const Options own = {
      {"--target", &arguments->target, "tflm, tflite, an NPU such as ethos-u55-128, or tidl", true},
      {"-o,--output", &arguments->folder, "The suite's folder", true},
      {"--arithmetic", &arguments->arithmetic,
       "Expect this runtime's values, not the target's own"},
      {"--c-arrays", &arguments->c_arrays, "Also write the suite and a runner as C, in board/"},
      {"--vela", &arguments->vela, "Vela's command, with any options (default: vela)"},
      {"--from", &arguments->model, "Make a case of each layer of this model"},
      {"-i,--input", &arguments->inputs, "An input of that model (default: a random frame)"},
      InputShapeOption(*arguments),
      {"--params", &arguments->tidl.params, "Its parameter file, if it is a TIDL network"},
      {"--root", &arguments->tidl.root, "Where its paths start, if it is a TIDL configuration"},
      ForceOption(arguments->force),
      JsonOption(arguments->json)};
  return {"make",
          "Generate conformance cases for a target",
          {own, BatchOptions(*arguments, "Another gives other cases (default: 1)"),
           PictureOptions(arguments->image), FirmwareOptions(*arguments)},
          Action(arguments)};
}

Command SuiteScoreCommand() {
  const auto arguments = std::make_shared<Arguments<commands::ScoreRequest>>();
  const Options own = {{"DIR", &arguments->folder, "The suite", true},
                       {"--strict", &arguments->strict, "Exit 1 if a mutant is missed"},
                       JsonOption(arguments->json)};
  return {"score",
          "Measure which faulty devices a suite would catch",
          {own, BatchOptions(*arguments, "Of the uniform inputs (default: 1)"),
           ReportOptions(*arguments)},
          Action(arguments)};
}

}  // namespace bittrue::cli
