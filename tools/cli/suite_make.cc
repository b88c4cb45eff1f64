#include <thread>

#include "base/error.h"
#include "conformance/suite/summaries.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"
#include "tools/cli/reporting.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

struct MakeArguments : Arguments {
  std::string folder;
  suite::MakeOptions options;
};

struct ScoreArguments {
  std::string folder;
  suite::ScoreOptions options;
  bool strict = false, json = false;
  ReportPaths reports;
};

template <class SuiteOptions>
Options BatchOptions(SuiteOptions& options, const char* seed_help) {
  options.jobs = static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
  return {
      {"--filter", &options.filters, "Only cases whose names contain this, or fit it as a pattern"},
      {"--seed", &options.seed, seed_help},
      {"-j,--jobs",
       &options.jobs,
       "Cases at once (default: one for each processor)",
       false,
       {{1, 1024}}}};
}

ExitStatus Make(MakeArguments& arguments) {
  Require(!arguments.model.empty() || (arguments.inputs.empty() && arguments.input_shapes.empty() &&
                                       arguments.tidl == tidl::Options()),
          "inputs, their shapes and a TIDL network's files go with --from");
  suite::MakeOptions& options = arguments.options;
  const std::unique_ptr<Model> model = arguments.model.empty() ? nullptr : LoadModel(arguments);
  options.from = model.get();
  if (!arguments.inputs.empty())
    options.from_inputs =
        model->OpenInputs({arguments.inputs.begin(), arguments.inputs.end()}, arguments.image);
  ProgressBar bar;
  options.progress = bar.callback();
  const suite::MadeSuite made = MakeSuite(options, arguments.folder);
  bar.Clear();
  Print(arguments.json ? MadeJson(made) : MadeText(made, arguments.folder));
  return kDone;
}

ExitStatus Score(ScoreArguments& arguments) {
  const Reports reports(arguments.reports, "suite score", arguments.folder,
                        FilesOfSuite(arguments.folder, arguments.reports));
  ProgressBar bar;
  arguments.options.progress = bar.callback();
  const suite::SuiteScore score = ScoreSuite(arguments.folder, arguments.options);
  bar.Clear();
  reports.Write(score, arguments.strict);
  Print(arguments.json ? ScoreJson(score) : ScoreText(score, OutputStyle()));
  const bool misses = score.Total(&suite::MutantScore::caught).mutants < score.Possible().mutants;
  return arguments.strict && misses ? kFound : kDone;
}

}  // namespace

Command SuiteMakeCommand() {
  const auto arguments = std::make_shared<MakeArguments>();
  suite::MakeOptions& options = arguments->options;
  const Options own = {
      {"--target", &options.target, "tflm, tflite, an NPU such as ethos-u55-128, or tidl", true},
      {"-o,--output", &arguments->folder, "The suite's folder", true},
      {"--arithmetic", &options.arithmetic, "Expect this runtime's values, not the target's own"},
      {"--c-arrays", &options.c_arrays, "Also write the suite and a runner as C, in board/"},
      {"--vela", &options.vela, "Vela's command, with any options (default: vela)"},
      {"--from", &arguments->model, "Make a case of each layer of this model"},
      {"-i,--input", &arguments->inputs, "An input of that model (default: a random frame)"},
      {"--input-shape", &arguments->input_shapes,
       "For each of its inputs, if it leaves sizes open"},
      {"--params", &arguments->tidl.parameter_file, "Its parameter file, if it is a TIDL network"},
      {"--root", &arguments->tidl.root, "Where its paths start, if it is a TIDL configuration"},
      JsonOption(arguments->json)};
  return {"make",
          "Generate conformance cases for a target",
          {own, BatchOptions(options, "Another gives other cases (default: 1)"),
           PictureOptions(arguments->image)},
          [arguments] { return Make(*arguments); }};
}

Command SuiteScoreCommand() {
  const auto arguments = std::make_shared<ScoreArguments>();
  const Options own = {{"DIR", &arguments->folder, "The suite", true},
                       {"--strict", &arguments->strict, "Exit 1 if a mutant is missed"},
                       JsonOption(arguments->json)};
  return {"score",
          "Measure which faulty devices a suite would catch",
          {own, BatchOptions(arguments->options, "Of the uniform inputs (default: 1)"),
           ReportOptions(arguments->reports)},
          [arguments] { return Score(*arguments); }};
}

}  // namespace bittrue::cli
