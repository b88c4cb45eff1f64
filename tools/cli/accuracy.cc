#include "conformance/accuracy/accuracy.h"

#include "base/error.h"
#include "conformance/accuracy/json.h"
#include "conformance/accuracy/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"
#include "tools/cli/reporting.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

struct AccuracyArguments : Arguments {
  std::string float_model, labels, classes, baseline, output;
  AccuracyOptions options;
  BaselineOptions tolerances;
  ReportPaths reports;
};

// The same settings for another of the models, which keeps its own arithmetic.
std::shared_ptr<const Program> LoadUncompiled(Arguments arguments, const std::string& model) {
  arguments.model = model;
  arguments.source = arguments.debug_database = arguments.arithmetic = "";
  return LoadProgram(arguments);
}

// A compiled model's shapes are fixed, so --input-shape is for a model that needs it.
std::shared_ptr<const Program> LoadQuantized(Arguments arguments) {
  const std::vector<std::string> shapes = std::exchange(arguments.input_shapes, {});
  std::shared_ptr<const Program> program = LoadProgram(arguments);
  if (shapes.empty() || program->target != "tflite") return program;
  arguments.input_shapes = shapes;
  return LoadProgram(arguments);
}

void RequireFreeOutput(const AccuracyArguments& arguments) {
  std::vector<Path> inputs = {arguments.float_model,    arguments.model,  arguments.source,
                              arguments.debug_database, arguments.labels, arguments.classes,
                              arguments.baseline};
  inputs.insert(inputs.end(), arguments.inputs.begin(), arguments.inputs.end());
  RequireNotAnInput(arguments.output, inputs);
  Require(!accuracy::IsDataPath(arguments.output),
          "{}: expected a name for a JSON report, found that of a data file", arguments.output);
}

ExitStatus Measure(const AccuracyArguments& arguments, const Reports& reports) {
  if (!arguments.output.empty()) RequireFreeOutput(arguments);
  std::optional<Baseline> baseline;
  if (!arguments.baseline.empty()) baseline = Baseline::Read(arguments.baseline);
  ProgressBar bar;
  AccuracyOptions options = arguments.options;
  options.data.paths = {arguments.inputs.begin(), arguments.inputs.end()};
  options.data.image = arguments.image;
  options.data.not_data = {arguments.baseline, arguments.output};
  if (!arguments.labels.empty()) options.labels.file = arguments.labels;
  if (!arguments.classes.empty()) options.labels.classes = arguments.classes;
  options.maps = reports.wants_maps();
  options.threads = arguments.threads;
  options.progress = bar.callback();
  const auto float_program = LoadUncompiled(arguments, arguments.float_model);
  const auto program = LoadQuantized(arguments);
  if (!arguments.source.empty()) options.source = LoadUncompiled(arguments, arguments.source);

  AccuracyReport report = MeasureAccuracy(float_program, program, options);
  bar.Clear();
  if (baseline) baseline->Judge(report, arguments.tolerances);
  if (!arguments.output.empty()) WriteFile(arguments.output, AsBytes(AccuracyJson(report)));
  reports.Write(report);
  Print(arguments.json ? AccuracyJson(report) : AccuracyText(report, OutputStyle()));
  if (report.verdict() == AccuracyReport::Verdict::kWorse || !report.hazards.empty()) return kFound;
  if (report.verdict() != AccuracyReport::Verdict::kInconclusive) return kDone;
  PrintError(Headline(report));
  return kNoVerdict;
}

ExitStatus MeasureAndReport(const AccuracyArguments& arguments) {
  const Reports reports(
      arguments.reports, "accuracy", Against(arguments.model, {arguments.float_model}),
      FilesOf(arguments, {arguments.float_model, arguments.labels, arguments.classes,
                          arguments.baseline, arguments.output}));
  return reports.During([&] { return Measure(arguments, reports); });
}

}  // namespace

Command AccuracyCommand() {
  const auto arguments = std::make_shared<AccuracyArguments>();
  AccuracyOptions& options = arguments->options;
  const Options files = {
      {"FLOAT", &arguments->float_model, "The float model", true},
      {"QUANTISED", &arguments->model, "Its quantised or compiled form", true},
      {"-i,--input", Words{&arguments->inputs},
       "A folder or file of images or arrays for each input of the float model", true},
      {"-o,--output", &arguments->output, "Also write the JSON report here, for --baseline"},
      {"--source", &arguments->source,
       "What a compiled model was made from, for its layers and scales"},
      {"--raw-is-quantised", &options.data.raw_is_quantized,
       "Raw files have the type of the quantised model's input"},
      {"--reset-state", &options.reset_every_frame, "Reset state before each frame, not each file"},
      {"--threads", &arguments->threads, "How many frames may run at once", false, {{1, 1024}}}};
  const Options labels = {
      {"--labels", &arguments->labels, "The true classes: text, CSV, JSON or .npy"},
      {"--folder-labels", &options.labels.from_folders, "A file's class is its folder's name"},
      {"--classes", &arguments->classes, "The classes' names, one a line, in the model's order"},
      {"--label-offset", &options.labels.offset,
       "Add this to every label: 1 for a background class"},
      {"--label-output", &options.labelled_output,
       "The float model's output that the labels are for"}};
  const Options baseline = {
      {"--baseline", &arguments->baseline, "An earlier JSON report. Exit 1 if anything got worse"},
      {"--tolerance", &arguments->tolerances.decibels,
       "The fall in SQNR to accept, in dB (default: 0.5)"},
      {"--top1-tolerance", &arguments->tolerances.points,
       "The fall in top-1 to accept, in percentage points (default: 0.5)"},
      {"--require-all", &arguments->tolerances.require_all,
       "Exit 3 unless every layer of the baseline was compared"}};
  Options simulation = SimulationOptions(*arguments);
  std::erase_if(simulation, [](const Option& option) { return option.group.starts_with("TIDL"); });
  return {"accuracy",
          "Measure what quantisation loses in each layer, over a data set",
          {files, labels, baseline, simulation, PictureOptions(arguments->image),
           ReportOptions(arguments->reports)},
          [arguments] { return MeasureAndReport(*arguments); }};
}

}  // namespace bittrue::cli
