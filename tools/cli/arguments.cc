#include "tools/cli/arguments.h"

namespace bittrue::cli {
namespace {

Options Grouped(const std::string& heading, Options options) {
  for (Option& option : options) option.group = heading;
  return options;
}

Options Joined(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Options TidlFrameOptions(tidl::Options& tidl) {
  return Grouped("TIDL frames",
                 {{"--frames", &tidl.frames, "How many to run; the input repeats as needed"},
                  {"--execution-objects", &tidl.execution_objects,
                   "Give frame i to object i mod N; with --pipeline, N,N,... for each group"},
                  {"--input-q", &tidl.input_q, "Each input's dataQ, with commas"},
                  {"--preprocess", &tidl.preprocessing, "preProcType, for an image"},
                  {"--quant-history1", &tidl.early_history, "quantHistoryParam1"},
                  {"--quant-history2", &tidl.late_history, "quantHistoryParam2"},
                  {"--quant-margin", &tidl.margin, "quantMargin"}});
}

}  // namespace

Options TidlFileOptions(tidl::Options& tidl) {
  return Grouped("TIDL networks",
                 {{"--params", &tidl.parameter_file, "The parameter file of a network file"},
                  {"--root", &tidl.root,
                   "Where a configuration's paths start (default: the working directory)"},
                  {"--group", &tidl.group, "Take one layer group, not the whole network"},
                  {"--pipeline", &tidl.pipeline, "Chain the layer groups, if a board could"}});
}

Option JsonOption(bool& json) {
  return {"--json", &json, "Print the report as JSON, and nothing else"};
}

Options ModelOptions(Arguments& arguments) {
  return {
      {"MODEL", &arguments.model, "The model file", true},
      {"--source", &arguments.source, "What a compiled model was made from, to name its layers"},
      {"--debug-db", &arguments.debug_database,
       "Vela's debug database, to name the layers without --source"}};
}

Options SimulationOptions(Arguments& arguments) {
  return Joined({JsonOption(arguments.json),
                 {"--arithmetic", &arguments.arithmetic,
                  "Whose arithmetic to reproduce (default: the target's own)"},
                 {"--kernels", &arguments.kernels,
                  "auto, reference, or an instruction set: sse4.1, avx2, neon"},
                 {"--input-shape", &arguments.input_shapes,
                  "A shape such as 1x224x224x3 for each input, where the model leaves sizes open"}},
                TidlFileOptions(arguments.tidl));
}

Options InputOptions(Arguments& arguments) {
  const Options files = {
      {"-i,--input", Words{&arguments.inputs},
       "A raw, .npy, PNG or JPEG file for each model input, in the graph's order"},
      {"--threads", &arguments.threads, "How many frames may run at once", false, {{1, 1024}}}};
  return Joined(Joined(files, TidlFrameOptions(arguments.tidl)), PictureOptions(arguments.image));
}

Options PictureOptions(ImageOptions& image) {
  using Resize = ImageOptions::Resize;
  return Grouped(
      "Images",
      {{"--resize",
        ChoiceOf(image.resize, {{"bilinear", Resize::kBilinear}, {"nearest", Resize::kNearest}}),
        "Stretch an image to the input's size"},
       {"--channel-order", ChoiceOf(image.bgr, {{"rgb", false}, {"bgr", true}}),
        "The order that the model expects (default: rgb)"},
       {"--mean", &image.mean,
        "The real input is (pixel - mean) * scale; one value, or one per channel with commas"},
       {"--scale", &image.scale, "See --mean"}});
}

}  // namespace bittrue::cli
