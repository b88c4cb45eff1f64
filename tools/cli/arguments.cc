#include "tools/cli/arguments.h"

#include "quant/tensor.h"
#include "tools/cli/terminal.h"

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

Options TidlFrameOptions(api::TidlOptions& tidl) {
  return Grouped("TIDL frames",
                 {{"--frames", &tidl.frames, "How many to run; the input repeats as needed"},
                  {"--execution-objects", &tidl.execution_objects,
                   "Give frame i to object i mod N; with --pipeline, N,N,... for each group"},
                  {"--input-q", &tidl.input_q, "Each input's dataQ, with commas"},
                  {"--preprocess", &tidl.preprocess, "preProcType, for an image"},
                  {"--quant-history1", &tidl.quant_history1, "quantHistoryParam1"},
                  {"--quant-history2", &tidl.quant_history2, "quantHistoryParam2"},
                  {"--quant-margin", &tidl.quant_margin, "quantMargin"}});
}

}  // namespace

Options TidlFileOptions(api::TidlOptions& tidl) {
  return Grouped("TIDL networks",
                 {{"--params", &tidl.params, "The parameter file of a network file"},
                  {"--root", &tidl.root,
                   "Where a configuration's paths start (default: the working directory)"},
                  {"--group", &tidl.group, "Take one layer group, not the whole network"},
                  {"--pipeline", &tidl.pipeline, "Chain the layer groups, if a board could"}});
}

Options FirmwareOptions(api::ModelOptions& arguments) {
  api::StreamOptions& stream = arguments.stream;
  const Options picking = {
      {"--embedded", &arguments.embedded,
       "Which model of C source or a firmware image: its number, name or address"}};
  return Joined(
      picking,
      Grouped(
          "Bare Ethos-U command streams",
          {{"--stream-input", &stream.inputs, "For each input: 1x8x8x16,int8,region=1,offset=0"},
           {"--stream-output", &stream.outputs, "The same for each output"},
           {"--weights", &stream.weights, "The file with the weights"},
           {"--embedded-weights", &stream.embedded_weights,
            "Their name or address in that file, or else in the stream's"},
           {"--region", &stream.regions,
            "N=weights (default: 0), or a size as in 1=64K (default: as large as it is used)"},
           {"--npu", &stream.npu, "Such as ethos-u55-128, if the stream does not name it"}}));
}

Option JsonOption(bool& json) {
  return {"--json", &json, "Print the report as JSON, and nothing else"};
}

Option ForceOption(bool& force) {
  return {"--force", &force, "Replace files that bittrue did not write, unless they are inputs"};
}

Option KernelsOption(std::string& kernels) {
  return {"--kernels", &kernels, "auto, reference, or an instruction set such as avx2"};
}

Option ThreadsOption(api::ModelOptions& arguments) {
  return {"--threads",
          &arguments.threads,
          "Threads, for frames or for large layers",
          false,
          {{1, 1024}}};
}

Option InputShapeOption(api::ModelOptions& arguments) {
  const auto store = [&arguments](const std::string& text) {
    const Shape shape = ParseShape(text);
    arguments.input_shapes.emplace_back(shape.begin(), shape.end());
  };
  return {"--input-shape", Parsed{store, true},
          "A shape such as 1x224x224x3 for each input, where the model leaves sizes open"};
}

Options ModelOptions(api::ModelOptions& arguments) {
  return {
      {"MODEL", &arguments.model, "The model file", true},
      {"--source", &arguments.source, "What a compiled model was made from, to name its layers"},
      {"--debug-db", &arguments.debug_db,
       "Vela's debug database, to name the layers without --source"}};
}

Options SimulationOptions(api::ModelOptions& arguments, bool& json) {
  return Joined({JsonOption(json),
                 {"--arithmetic", &arguments.arithmetic,
                  "Whose arithmetic to reproduce (default: the target's own)"},
                 KernelsOption(arguments.kernels),
                 InputShapeOption(arguments)},
                Joined(FirmwareOptions(arguments), TidlFileOptions(arguments.tidl)));
}

Options InputOptions(api::InputOptions& inputs, api::ModelOptions& arguments) {
  const Options files = {
      {"-i,--input", Words{&inputs.inputs},
       "A raw, .npy, text or image file for each model input, in the graph's order"},
      ThreadsOption(arguments)};
  return Joined(Joined(files, TidlFrameOptions(arguments.tidl)), PictureOptions(inputs.image));
}

Options PictureOptions(api::ImageOptions& image) {
  return Grouped(
      "Images",
      {{"--resize", Choice{{"bilinear", "nearest"}, &image.resize},
        "Stretch an image to the input's size"},
       {"--channel-order", Choice{{"rgb", "bgr"}, &image.channel_order},
        "The order that the model expects (default: rgb)"},
       {"--mean", &image.mean,
        "The real input is (pixel - mean) * scale; one value, or one per channel with commas"},
       {"--scale", &image.scale, "See --mean"}});
}

Options JudgingOptions(api::JudgingOptions& arguments) {
  return {{"--tolerance", &arguments.tolerances,
           "The largest difference to accept: 1 for all layers, 7=1 for one, CONV_2D=1 for a kind"},
          {"--require-all", &arguments.require_all, "Exit 3 unless every layer was compared"},
          {"--no-diagnosis", &arguments.no_diagnosis, "Do not look for the cause of a mismatch"}};
}

Options ReportOptions(api::ReportOptions& arguments) {
  Options options;
  for (const auto& [name, purpose] : commands::ReportFormats())
    options.push_back({"--" + name, &arguments.reports[name], purpose});
  return Joined(Grouped("Report files", options), {ForceOption(arguments.force)});
}

Options DeviceOptions(api::DeviceOptions& arguments) {
  return {
      {"--device", &arguments.device,
       "'CMD {case} {out}': runs the case in one folder, and writes output_<k>.bin to the other"},
      {"--timeout", &arguments.timeout, "Seconds after which a run is killed (default: 300)"},
      {"--keep", &arguments.keep, "A folder that keeps what the device wrote"}};
}

ExitStatus Show(const std::function<commands::Result(const Progress&)>& work, bool json) {
  ProgressBar bar;
  const commands::Result result = work(bar.callback());
  bar.Clear();
  Print(json ? result.json() : result.text(OutputStyle()));
  for (const std::string& message : result.messages) PrintError(message);
  return static_cast<ExitStatus>(result.status);
}

}  // namespace bittrue::cli
