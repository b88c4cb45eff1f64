#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"

namespace bittrue::cli {

Command AccuracyCommand() {
  const auto arguments = std::make_shared<Arguments<api::AccuracyRequest>>();
  const Options files = {
      {"FLOAT", &arguments->float_model, "The float model", true},
      {"QUANTISED", &arguments->model, "Its quantised or compiled form", true},
      {"-i,--input", Words{&arguments->inputs},
       "A folder or file of images or arrays for each input of the float model", true},
      {"-o,--output", &arguments->output, "Also write the JSON report here, for --baseline"},
      {"--source", &arguments->source,
       "What a compiled model was made from, for its layers and scales"},
      {"--raw-is-quantised", &arguments->raw_is_quantised,
       "Raw files have the type of the quantised model's input"},
      {"--reset-state", &arguments->reset_state, "Reset state before each frame, not each file"},
      ThreadsOption(*arguments)};
  const Options labels = {
      {"--labels", &arguments->labels, "The true classes: text, CSV, JSON or .npy"},
      {"--folder-labels", &arguments->folder_labels, "A file's class is its folder's name"},
      {"--classes", &arguments->classes, "The classes' names, one a line, in the model's order"},
      {"--label-offset", &arguments->label_offset,
       "Add this to every label: 1 for a background class"},
      {"--label-output", &arguments->label_output,
       "The float model's output that the labels are for"}};
  const Options baseline = {
      {"--baseline", &arguments->baseline, "An earlier JSON report. Exit 1 if anything got worse"},
      {"--tolerance", &arguments->tolerance, "The fall in SQNR to accept, in dB (default: 0.5)"},
      {"--top1-tolerance", &arguments->top1_tolerance,
       "The fall in top-1 to accept, in percentage points (default: 0.5)"},
      {"--require-all", &arguments->require_all,
       "Exit 3 unless every layer of the baseline was compared"}};
  Options simulation = SimulationOptions(*arguments, arguments->json);
  std::erase_if(simulation, [](const Option& option) { return option.group.starts_with("TIDL"); });
  return {"accuracy",
          "Measure what quantisation loses in each layer, over a data set",
          {files, labels, baseline, simulation, PictureOptions(arguments->image),
           ReportOptions(*arguments)},
          Action(arguments)};
}

}  // namespace bittrue::cli
