#include "tools/api/commands/option_groups.h"

#include <algorithm>

#include "base/lists.h"
#include "conformance/report/report_files.h"

namespace bittrue::commands {

Options Joined(std::initializer_list<Options> parts) {
  Options all;
  for (const Options& part : parts) Append(all, part);
  return all;
}

Options Grouped(std::string_view heading, Options options) {
  for (Option& option : options) option.group = heading;
  return options;
}

Options OnlyIf(bool applies, std::string_view otherwise, Options options) {
  for (Option& option : options) option = option.OnlyIf(applies, otherwise);
  return options;
}

Options WithOtherModelRows(api::ModelOptions& model, Options options) {
  for (Option other : OptionsOf(model)) {
    other.traits |= kNoFlag;
    if (std::ranges::count(options, other.field, &Option::field) == 0) options.push_back(other);
  }
  return options;
}

Options WithOtherModelRows(api::ModelOptions& model, std::initializer_list<Field> used,
                           Options options) {
  options = WithOtherModelRows(model, std::move(options));
  for (Option& option : options) {
    if (!option.has(kNoFlag) || std::ranges::count(used, option.field) > 0) continue;
    option.traits |= kUnlisted;
    option.objection = "has no effect on this command";
  }
  return options;
}

Option ForceRow(bool& force) {
  return {"--force", "force", &force,
          "Replace files that bittrue did not write, unless they are inputs"};
}

Option KernelsRow(std::string& kernels) {
  return {"--kernels", "kernels", &kernels,
          "The code that simulates: auto, reference, or such as avx2. All give the same values"};
}

Option ThreadsRow(api::ModelOptions& model) {
  return Option{"--threads", "threads", &model.threads, "How many threads to simulate on"}.Within(
      1, 1024);
}

Option InputShapeRow(api::ModelOptions& model) {
  return {"--input-shape", "input_shapes", &model.input_shapes,
          "A shape such as 1x224x224x3 for each input, where the model leaves sizes open"};
}

Option StoredRangesRow(api::TidlOptions& tidl) {
  return {"--stored-ranges", "stored_ranges", &tidl.stored_ranges,
          "Compare the ranges stored in a TIDL network with those of -i, its calibration input"};
}

Option InputArraysRow(api::InputOptions& inputs) {
  return {"", "input_arrays", &inputs.input_arrays, "In place of the files", kUnlisted};
}

Option ModulesRow(api::ModelOptions& model) {
  return {"--modules", "modules", &model.modules,
          "ExecuTorch's debug.json, to name the PyTorch module of each layer", kPath};
}

Options ModelFileRows(api::ModelOptions& model) {
  return {{"MODEL", "model", &model.model, "The model file", kArgument},
          {"--source", "source", &model.source,
           "What a compiled model was made from, to name its layers or to run its CPU operators",
           kPath},
          {"--debug-db", "debug_db", &model.debug_db,
           "Vela's debug database, to name the layers without --source", kPath},
          ModulesRow(model)};
}

Options FirmwareRows(api::ModelOptions& model) {
  api::StreamOptions& stream = model.stream;
  const Options bare = {
      {"--stream-input", "stream_inputs", &stream.inputs,
       "Each input's shape, type and place, as in 1x8x8x16,int8,region=1,offset=0"},
      {"--stream-output", "stream_outputs", &stream.outputs, "The same for each output"},
      {"--weights", "weights", &stream.weights, "The file with the weights, or a program's .ptd",
       kPath},
      {"--embedded-weights", "embedded_weights", &stream.embedded_weights,
       "The weights' name or address in the file of --weights, or else in the model's"},
      {"--region", "regions", &stream.regions,
       "The memory region with the weights, as in 0=weights, or a region's size, as in 1=64K"},
      {"--npu", "npu", &stream.npu,
       "The NPU, such as ethos-u55-128, if the stream does not name it"}};
  return Joined({{{"--method", "method", &model.method,
                   "Which method of an ExecuTorch program (default: forward)"},
                  {"--embedded", "embedded", &model.embedded,
                   "Which model of C source or a firmware image: its number, name or address"}},
                 Grouped("Bare Ethos-U command streams", bare)});
}

Options TidlFileRows(api::TidlOptions& tidl) {
  return Grouped(
      "TIDL networks",
      {{"--params", "params", &tidl.params, "The parameter file of a network file", kPath},
       {"--root", "root", &tidl.root,
        "Where a configuration's paths start (default: the working directory)", kPath},
       {"--group", "group", &tidl.group, "Take one layer group, not the whole network"},
       {"--pipeline", "pipeline", &tidl.pipeline,
        "Run the layer groups as a pipeline, and refuse one that a board would"}});
}

Options TidlFrameRows(api::TidlOptions& tidl) {
  return Grouped(
      "TIDL frames",
      {{"--frames", "frames", &tidl.frames,
        "How many frames to run; the input repeats. In verify without -i, how many to make up"},
       {"--execution-objects", "execution_objects", &tidl.execution_objects,
        "Give frame i to object i mod N; with --pipeline, N,N,... for each group"},
       {"--input-q", "input_q", &tidl.input_q, "Each input's scale, as TIDL's dataQ, with commas"},
       {"--preprocess", "preprocess", &tidl.preprocess,
        "How an image is prepared, as the configuration's preProcType"},
       {"--quant-history1", "quant_history1", &tidl.quant_history1,
        "In place of the configuration's quantHistoryParam1"},
       {"--quant-history2", "quant_history2", &tidl.quant_history2,
        "In place of the configuration's quantHistoryParam2"},
       {"--quant-margin", "quant_margin", &tidl.quant_margin,
        "In place of the configuration's quantMargin"}});
}

Options SimulationRows(api::ModelOptions& model, bool simulates) {
  return Joined(
      {{kJsonRow},
       OnlyIf(simulates, kNoSimulation,
              {{"--arithmetic", "arithmetic", &model.arithmetic,
                "The runtime to simulate, such as cmsis-nn; `bittrue arithmetics` lists them"},
               KernelsRow(model.kernels)}),
       {InputShapeRow(model)},
       FirmwareRows(model)});
}

Options ImageRows(api::InputOptions& inputs, bool scales_arrays) {
  api::ImageOptions& image = inputs.image;
  const bool has_files = !inputs.inputs.empty();
  constexpr std::string_view kNoImage = "is for an image of -i, and there is none";
  const Options pixels = {
      Option{"--resize", "resize", &image.resize, "Stretch an image to the input's size"}.OneOf(
          "bilinear,nearest"),
      Option{"--channel-order", "channel_order", &image.channel_order,
             "The order of colours that the model expects (default: rgb)"}
          .OneOf("rgb,bgr")};
  const Options values = {
      {"--mean", "mean", &image.mean,
       "The real input is (pixel - mean) * scale. Give one value, or one per channel with commas"},
      {"--scale", "scale", &image.scale, "The scale in that formula"}};
  return Grouped("Images", Joined({OnlyIf(has_files, kNoImage, pixels),
                                   OnlyIf(has_files || scales_arrays, kNoImage, values)}));
}

Options InputFileRows(api::InputOptions& inputs) {
  return {{"-i,--input", "inputs", &inputs.inputs,
           "A raw, .npy, text or image file for each model input, in the graph's order",
           kPath | kManyWords | kUnlisted},
          InputArraysRow(inputs)};
}

Options RunningRows(api::ModelOptions& model, api::InputOptions& inputs, bool simulates) {
  return Joined({SimulationRows(model, simulates),
                 TidlFileRows(model.tidl),
                 InputFileRows(inputs),
                 {ThreadsRow(model)},
                 TidlFrameRows(model.tidl),
                 ImageRows(inputs)});
}

Options ReportRows(api::ReportOptions& options) {
  static const std::vector<std::string> kFlags =
      Mapped(report::kFormats, [](auto& format) { return "--" + std::string(format.name); });
  Options files;
  for (size_t k = 0; k < kFlags.size(); ++k)
    files.push_back({kFlags[k], "", &options.reports, report::kFormats[k].purpose});
  return Joined({Grouped("Report files", files),
                 {{"", "reports", &options.reports, "The report files to write"},
                  {"", "maps", &options.maps,
                   "False leaves the maps of differences out of to_html() and notebooks"},
                  ForceRow(options.force)}});
}

Options JudgingRows(api::JudgingOptions& judging, bool simulates) {
  const Options own = {
      Option{
          "--tolerance", "tolerance", &judging.tolerances,
          "The largest difference to accept: 1 in all layers, 7=1 in layer 7, CONV_2D=1 in those"}
          .InPython("float | Mapping[int | str, float] | Texts"),
      {"--require-all", "require_all", &judging.require_all,
       "Exit 3 unless every layer was compared"},
      {"--no-diagnosis", "no_diagnosis", &judging.no_diagnosis,
       "Do not look for the cause of a mismatch"}};
  return Joined({own, RunningRows(judging, judging, simulates), ReportRows(judging)});
}

Options DeviceRows(api::DeviceOptions& options, unsigned traits_of_device) {
  return Joined({{{"--device", "device", &options.device,
                   "Your command that runs the model in {case}, and writes output_<k>.bin to {out}",
                   traits_of_device}},
                 OnlyIf(options.device.has_value(), "needs --device",
                        {{"--timeout", "timeout", &options.timeout,
                          "Seconds after which a run is killed (default: 300)"},
                         {"--keep", "keep", &options.keep,
                          "A folder that keeps what the device wrote", kPath}})});
}

Options BatchRows(BatchOptions& batch, std::string_view seed_help) {
  return {{"--filter", "", &batch.filters,
           "Only cases whose names contain this, or fit it as a pattern"},
          {"--seed", "", &batch.seed, seed_help},
          Option{"-j,--jobs", "", &batch.jobs, "Cases at once (default: one for each processor)"}
              .Within(1, 1024)};
}

Options SuiteVerdictRows(api::SuiteVerdictOptions& options) {
  return Joined({{{"--baseline", "baseline", &options.baseline,
                   "A file of known failures, which do not fail the run", kPath},
                  {"--write-baseline", "write_baseline", &options.write_baseline,
                   "Write this run's failures to such a file", kPath},
                  kJsonRow},
                 ReportRows(options)});
}

}  // namespace bittrue::commands
