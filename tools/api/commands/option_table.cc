// A row is {flags, Python's keyword, field, help, traits}. The groups that commands share are
// first.
#include "tools/api/commands/option_table.h"

#include <algorithm>

#include "base/lists.h"
#include "base/text.h"
#include "conformance/report/report_files.h"
#include "conformance/targets/table/table.h"

namespace bittrue::commands {
namespace {

constexpr unsigned kArgument = kPath | kRequired | kUnlisted;
constexpr Option kJsonRow{kJsonFlag, "", {}, "Print the report as JSON, and nothing else"};
constexpr std::string_view kNoSimulation =
    "has no effect with --against, which replaces the simulation";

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

// A program's request has every field of ModelOptions. This adds those that have no row yet.
Options WithOtherModelRows(api::ModelOptions& model, Options options) {
  for (Option other : OptionsOf(model)) {
    other.traits |= kNoFlag;
    if (std::ranges::count(options, other.field, &Option::field) == 0) options.push_back(other);
  }
  return options;
}

// The same for a command that uses only some of those, and refuses the rest.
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
  return {"--kernels", "kernels", &kernels, "auto, reference, or an instruction set such as avx2"};
}

Option ThreadsRow(api::ModelOptions& model) {
  return Option{"--threads", "threads", &model.threads, "Threads, for frames or for large layers"}
      .Within(1, 1024);
}

Option InputShapeRow(api::ModelOptions& model) {
  return {"--input-shape", "input_shapes", &model.input_shapes,
          "A shape such as 1x224x224x3 for each input, where the model leaves sizes open"};
}

Option StoredRangesRow(api::TidlOptions& tidl) {
  return {"--stored-ranges", "stored_ranges", &tidl.stored_ranges,
          "Hold a TIDL network's stored ranges against its calibration input"};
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
       "For each input: 1x8x8x16,int8,region=1,offset=0"},
      {"--stream-output", "stream_outputs", &stream.outputs, "The same for each output"},
      {"--weights", "weights", &stream.weights, "The file with the weights, or a program's .ptd",
       kPath},
      {"--embedded-weights", "embedded_weights", &stream.embedded_weights,
       "Their name or address in that file, or else in the stream's"},
      {"--region", "regions", &stream.regions,
       "N=weights (default: 0), or a size as in 1=64K (default: as large as it is used)"},
      {"--npu", "npu", &stream.npu, "Such as ethos-u55-128, if the stream does not name it"}};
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
       {"--pipeline", "pipeline", &tidl.pipeline, "Chain the layer groups, if a board could"}});
}

Options TidlFrameRows(api::TidlOptions& tidl) {
  return Grouped(
      "TIDL frames",
      {{"--frames", "frames", &tidl.frames,
        "How many to run; the input repeats as needed. In verify without -i, how many to make"},
       {"--execution-objects", "execution_objects", &tidl.execution_objects,
        "Give frame i to object i mod N; with --pipeline, N,N,... for each group"},
       {"--input-q", "input_q", &tidl.input_q, "Each input's dataQ, with commas"},
       {"--preprocess", "preprocess", &tidl.preprocess, "preProcType, for an image"},
       {"--quant-history1", "quant_history1", &tidl.quant_history1, "quantHistoryParam1"},
       {"--quant-history2", "quant_history2", &tidl.quant_history2, "quantHistoryParam2"},
       {"--quant-margin", "quant_margin", &tidl.quant_margin, "quantMargin"}});
}

// For every command that loads a model in order to run it.
Options SimulationRows(api::ModelOptions& model, bool simulates = true) {
  return Joined(
      {{kJsonRow},
       OnlyIf(simulates, kNoSimulation,
              {{"--arithmetic", "arithmetic", &model.arithmetic,
                "Whose arithmetic to reproduce; `bittrue arithmetics` lists them (default: the "
                "target's own)"},
               KernelsRow(model.kernels)}),
       {InputShapeRow(model)},
       FirmwareRows(model)});
}

// With `scales_arrays`, --mean and --scale are for other data than images too.
Options ImageRows(api::InputOptions& inputs, bool scales_arrays = false) {
  api::ImageOptions& image = inputs.image;
  const bool has_files = !inputs.inputs.empty();
  constexpr std::string_view kNoImage = "is for an image of -i, and there is none";
  const Options pixels = {
      Option{"--resize", "resize", &image.resize, "Stretch an image to the input's size"}.OneOf(
          "bilinear,nearest"),
      Option{"--channel-order", "channel_order", &image.channel_order,
             "The order that the model expects (default: rgb)"}
          .OneOf("rgb,bgr")};
  const Options values = {
      {"--mean", "mean", &image.mean,
       "The real input is (pixel - mean) * scale; one value, or one per channel with commas"},
      {"--scale", "scale", &image.scale, "See --mean"}};
  return Grouped("Images", Joined({OnlyIf(has_files, kNoImage, pixels),
                                   OnlyIf(has_files || scales_arrays, kNoImage, values)}));
}

Options InputFileRows(api::InputOptions& inputs) {
  return {{"-i,--input", "inputs", &inputs.inputs,
           "A raw, .npy, text or image file for each model input, in the graph's order",
           kPath | kManyWords | kUnlisted},
          InputArraysRow(inputs)};
}

// For every command that runs a model on inputs.
Options RunningRows(api::ModelOptions& model, api::InputOptions& inputs, bool simulates = true) {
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

// For every command that compares something with a run of the model.
Options JudgingRows(api::JudgingOptions& judging, bool simulates = true) {
  const Options own = {
      Option{
          "--tolerance", "tolerance", &judging.tolerances,
          "The largest difference to accept: 1 for all layers, 7=1 for one, CONV_2D=1 for a kind"}
          .InPython("float | Mapping[int | str, float] | Texts"),
      {"--require-all", "require_all", &judging.require_all,
       "Exit 3 unless every layer was compared"},
      {"--no-diagnosis", "no_diagnosis", &judging.no_diagnosis,
       "Do not look for the cause of a mismatch"}};
  return Joined({own, RunningRows(judging, judging, simulates), ReportRows(judging)});
}

Options DeviceRows(api::DeviceOptions& options, unsigned traits_of_device = 0) {
  return Joined(
      {{{"--device", "device", &options.device,
         "'CMD {case} {out}': runs the case in one folder, and writes output_<k>.bin to the other",
         traits_of_device}},
       OnlyIf(options.device.has_value(), "needs --device",
              {{"--timeout", "timeout", &options.timeout,
                "Seconds after which a run is killed (default: 300)"},
               {"--keep", "keep", &options.keep, "A folder that keeps what the device wrote",
                kPath}})});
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

}  // namespace

Options OptionsOf(api::ModelOptions& model) {
  const Options own = {
      {"", "content", &model.content, "The file's bytes", kUnlisted},
      {"", "resize_fixed", &model.resize_fixed,
       "Let `input_shapes` change sizes that a .tflite file fixes"},
      {"", "signature", &model.signature, "Run this signature's graph in place of the main one"},
      ThreadsRow(model)};
  return Joined({ModelFileRows(model),
                 own,
                 SimulationRows(model),
                 TidlFileRows(model.tidl),
                 TidlFrameRows(model.tidl),
                 {StoredRangesRow(model.tidl)}});
}

Options OptionsOf(api::InputOptions& inputs) {
  return Joined({InputFileRows(inputs), ImageRows(inputs)});
}

Options OptionsOf(api::ReportOptions& reports) { return ReportRows(reports); }

Options OptionsOf(api::JudgingOptions& judging) {
  return WithOtherModelRows(judging, JudgingRows(judging));
}

Options OptionsOf(RunRequest& request) {
  const Options own = {
      {"-o,--output", "", &request.output, "The folder for output_<k>.bin"},
      {"--layers", "", &request.layers,
       "Also list each layer's hash, and write its output to layers/"},
      {"--board-names", "", &request.board_names,
       "As --layers, but write a TIDL board's trace_dump_<id>_<W>x<H>.bin and .info"},
      ForceRow(request.force)};
  return Joined({ModelFileRows(request), own, RunningRows(request, request)});
}

Options OptionsOf(api::CompareRequest& request) {
  const bool simulates = request.against.empty();
  const Options own = {
      {"DUMP", "dumps", &request.dumps, "Logs, raw, .npy, .npz or text files, or folders of them",
       kPath | kUnlisted},
      {"", "dump_arrays", &request.dump_arrays, "In place of the files", kUnlisted},
      Option{"--partial", "partial", &request.partial,
             "Allow a match though some outputs or frames were not dumped"}
          .OnlyIf(!request.require_all, "and --require-all contradict each other"),
      {"--show-log", "show_log", &request.show_log, "Print how each line of each log was read"},
      {"--heading", "heading", &request.heading,
       "A regular expression for a log's headings; its first group is an index or a name"},
      StoredRangesRow(request.tidl).OnlyIf(simulates, kNoSimulation),
      {"--arena-dump", "arena_dumps", &request.arena_dumps,
       "A dump of the tensor arena, whatever its name", kPath},
      Option{
          "--match", "match", &request.match,
          "What file names and headings give: an operator index, a tensor index or a tensor name"}
          .OneOf("auto,op,tensor,name"),
      {"--against", "against", &request.against,
       "A second set of dumps, to compare exactly in place of the simulation", kPath},
      {"--artifacts", "artifacts", &request.artifacts,
       "For C7x traces against their source model: the folder, a net, or layer_info.txt", kPath}};
  return WithOtherModelRows(request,
                            Joined({ModelFileRows(request), own, JudgingRows(request, simulates)}));
}

Options OptionsOf(ExplainRequest& request) {
  const Options own = {{"--layer", "", &request.layer, "The layer's index", kRequired},
                       {"--at", "", &request.position,
                        "The element's coordinates, such as 0,3,4,7, or its flat index", kRequired},
                       {"--frame", "", &request.frame, "Which frame of the input, from 0"},
                       {"--all", "", &request.all_terms, "List every term of a long window"}};
  return Joined({ModelFileRows(request), own, RunningRows(request, request)});
}

Options OptionsOf(api::VerifyRequest& request) {
  const Options own = {
      {"SOURCE", "model", &request.model, "The model to hold the other to", kArgument},
      {"COMPILED", "compiled", &request.compiled, "The model to verify", kArgument},
      Option{"--seed", "seed", &request.seed, "For the inputs that it makes when given none"}
          .OnlyIf(request.inputs.empty() && request.input_arrays.empty(),
                  "is for the inputs that verify makes, and does not go with -i"),
      {"--witness", "witness", &request.witness,
       "A folder for a case that shows the first wrong layer alone", kPath},
      ModulesRow(request)};
  return WithOtherModelRows(request, Joined({own, JudgingRows(request)}));
}

Options OptionsOf(api::AccuracyRequest& request) {
  const Options data = {
      {"FLOAT", "float_model", &request.float_model, "The float model", kArgument},
      {"QUANTISED", "model", &request.model, "Its quantised or compiled form", kArgument},
      {"-i,--input", "inputs", &request.inputs,
       "A folder or file of images or arrays for each input of the float model",
       kArgument | kManyWords},
      InputArraysRow(request),
      {"-o,--output", "output", &request.output, "Also write the JSON report here, for --baseline",
       kPath},
      {"--source", "source", &request.source,
       "What a compiled model was made from, for its layers and scales", kPath},
      Option{"--raw-is-quantised", "raw_is_quantised", &request.raw_is_quantised,
             "Raw files have the type of the quantised model's input"}
          .OnlyIf(request.input_arrays.empty(), "is for files, and the data are arrays"),
      {"--reset-state", "reset_state", &request.reset_state,
       "Reset state before each frame, not each file"},
      ThreadsRow(request),
      {"--labels", "labels", &request.labels, "The true classes: text, CSV, JSON or .npy",
       kPath | kUnlisted},
      {"", "label_values", &request.label_values, "In place of the file", kUnlisted},
      {"--folder-labels", "folder_labels", &request.folder_labels,
       "A file's class is its folder's name"}};
  const Options for_labels =
      OnlyIf(!request.labels.empty() || !request.label_values.empty() || request.folder_labels,
             "needs --labels or --folder-labels",
             {{"--classes", "classes", &request.classes,
               "The classes' names, one a line, in the model's order", kPath},
              {"--label-offset", "label_offset", &request.label_offset,
               "Add this to every label: 1 for a background class"},
              {"--label-output", "label_output", &request.label_output,
               "The float model's output that the labels are for"}});
  const Option baseline = {"--baseline", "baseline", &request.baseline,
                           "An earlier JSON report. Exit 1 if anything got worse", kPath};
  const Options for_baseline =
      OnlyIf(!request.baseline.empty(), "needs --baseline",
             {{"--tolerance", "tolerance", &request.tolerance,
               "The fall in SQNR to accept, in dB (default: 0.5)"},
              {"--top1-tolerance", "top1_tolerance", &request.top1_tolerance,
               "The fall in top-1 to accept, in percentage points (default: 0.5)"},
              {"--require-all", "require_all", &request.require_all,
               "Exit 3 unless every layer of the baseline was compared"}});
  return WithOtherModelRows(request,
                            {&request.content, &request.debug_db, &request.modules,
                             &request.resize_fixed, &request.signature},
                            Joined({data,
                                    for_labels,
                                    {baseline},
                                    for_baseline,
                                    SimulationRows(request),
                                    ImageRows(request, true),
                                    ReportRows(request)}));
}

// The target says which of these it takes.
Options OptionsOf(api::CheckRequest& request) {
  static const std::string kTargetHelp =
      "One of " + Join(TargetNames(), ", ") + " (default: what the file is for)";
  const Options own = {
      {"PATH", "model", &request.model, "A model file, or a folder of C7x artifacts", kArgument},
      {"--target", "target", &request.target, kTargetHelp, kUnlisted},
      {"--layers", "layers", &request.layers,
       "Also list each layer's placement and accumulator bound"},
      kJsonRow,
      {"--fail-on", "fail_on", &request.fail_on,
       "Severities or ids of findings that count as errors, such as warning or cpu-fallback"},
      {"--runtime", "runtime", &request.runtime,
       "The device's TensorFlow Lite release, such as 2.4"},
      {"--custom-op", "custom_ops", &request.custom_ops,
       "A custom operator that the device's runtime registers, or Flex for TensorFlow's"},
      InputShapeRow(request)};
  const Options memories = {
      {"--arena", "arena", &request.arena, "The tensor arena's size, such as 128K"},
      Option{"--host-runtime", "host_runtime", &request.host_runtime,
             "What runs the operators that stay on the CPU (default: tflm)"}
          .OneOf("tflm,tflite"),
      {"--sram", "sram", &request.sram, "The size of the NPU's SRAM"}};
  const Options heaps = {{"--param-heap", "param_heap", &request.param_heap,
                          "The parameter heap's size (default: 9M)"},
                         {"--network-heap", "network_heap", &request.network_heap,
                          "The network heap's size (default: 64M)"}};
  const Options partition = {{"--deny", "deny", &request.deny,
                              "An operator, or an output tensor's name, to keep on the CPU"},
                             Option{"--max-subgraphs", "max_subgraphs", &request.max_subgraphs,
                                    "The compiler's max_num_subgraphs (default: 16)"}
                                 .Within(1, 16)};
  const Options folders = {
      {"--log", "log", &request.log, "What the compiler or the board printed", kPath},
      {"--known-good", "known_good", &request.known_good, "A folder that works on the board",
       kPath},
      {"--model", "source", &request.source, "The model that was compiled", kPath}};
  return WithOtherModelRows(
      request, {&request.content, &request.tidl.quant_margin},
      Joined({own, Grouped("TFLite Micro and Ethos-U", memories), Grouped("TIDL networks", heaps),
              Grouped("Source models for C7x", partition), Grouped("C7x folders", folders),
              FirmwareRows(request), TidlFileRows(request.tidl), ReportRows(request)}));
}

Options OptionsOf(InspectRequest& request) {
  const Options own = {
      {"--commands", "", &request.commands, "Also disassemble the NPU's command streams"},
      {"--dot", "", &request.dot, "Write the graph for Graphviz to this file, or print it alone",
       kOptionalValue},
      {"--convert", "", &request.convert, "Write a TIDL network in the 1.3 layout"},
      ForceRow(request.force)};
  return Joined({ModelFileRows(request), own, SimulationRows(request), TidlFileRows(request.tidl)});
}

Options OptionsOf(ProbeRequest& request) {
  const Options own = {
      {"-o,--output", "", &request.output, "The new model; for TIDL, a folder", kRequired},
      {"--layer,--layers", "", &request.layers, "Expose these layers' outputs: 7, 3-9 or 1,4-6"},
      {"--tensor", "", &request.tensors, "Expose the layer output with this index or name"},
      {"--all", "", &request.all, "Expose every layer's outputs"},
      Option{"--stop", "", &request.stop,
             "End after the last of them, and have no other outputs (the default for Ethos-U)"}
          .OnlyIf(!request.to_end, "and --to-end exclude each other"),
      {"--to-end", "", &request.to_end,
       "Run the whole model, and keep its outputs (the default otherwise)"},
      ForceRow(request.force)};
  return Joined({ModelFileRows(request), own, SimulationRows(request), TidlFileRows(request.tidl)});
}

Options OptionsOf(BisectRequest& request) {
  const Options own = {{"--no-check", "", &request.no_check,
                        "Only search: do not look at the layers that the search passed over"}};
  return Joined(
      {ModelFileRows(request), DeviceRows(request, kRequired), own, JudgingRows(request)});
}

Options OptionsOf(ExtractRequest& request) {
  const Options own = {
      {"--layer,--layers", "", &request.layers, "A layer or a range: 7 or 3-9", kRequired},
      {"-o,--output", "", &request.output, "The folder for the case", kRequired},
      ForceRow(request.force)};
  return Joined({ModelFileRows(request), own, RunningRows(request, request)});
}

Options OptionsOf(MakeRequest& request) {
  const Options own = {
      {"--target", "", &request.target, "tflm, tflite, an NPU such as ethos-u55-128, or tidl",
       kRequired},
      {"-o,--output", "", &request.folder, "The suite's folder", kRequired},
      {"--arithmetic", "", &request.arithmetic,
       "Expect this runtime's values, not the target's own"},
      {"--c-arrays", "", &request.c_arrays, "Also write the suite and a runner as C, in board/"},
      {"--vela", "", &request.vela, "Vela's command, with any options (default: vela)"},
      {"--from", "", &request.model, "Make a case of each layer of this model"}};
  const Options for_model = {
      {"-i,--input", "", &request.inputs, "An input of that model (default: a random frame)"},
      InputShapeRow(request),
      {"--params", "", &request.tidl.params, "Its parameter file, if it is a TIDL network"},
      {"--root", "", &request.tidl.root, "Where its paths start, if it is a TIDL configuration"}};
  const bool has_model = !request.model.empty();
  return Joined({own,
                 OnlyIf(has_model, "goes with --from", for_model),
                 {ForceRow(request.force), kJsonRow},
                 BatchRows(request, "Another gives other cases (default: 1)"),
                 ImageRows(request),
                 OnlyIf(has_model, "goes with --from", FirmwareRows(request))});
}

Options OptionsOf(api::SuiteRequest& request) {
  const Options own = {
      {"DIR", "folder", &request.folder, "A folder of cases, or one case", kArgument},
      {"--results", "results", &request.results,
       "Judge outputs collected earlier: a folder of <case>/output_<k>.bin, or a board's log",
       kPath},
      Option{"-j,--jobs", "jobs", &request.jobs, "How many cases may run at once (default: 1)"}
          .Within(1, 256),
      {"--filter", "filters", &request.filters,
       "Only the cases whose names contain this, or fit it with * ? []"},
      {"--exclude", "exclusions", &request.exclusions, "Not those"},
      {"--shard", "shard", &request.shard, "I/N: only the I-th of N parts, counted from 1"},
      {"--resume", "resume", &request.resume,
       "Record finished cases in this file, and skip those in it", kPath},
      {"--partial", "partial", &request.partial,
       "Let a case pass though it lacks some outputs or frames"},
      {"--no-diagnosis", "no_diagnosis", &request.no_diagnosis,
       "Do not look for the causes of mismatches"},
      {"--arithmetic", "arithmetic", &request.arithmetic,
       "Simulate this, not each case's own profile"},
      KernelsRow(request.kernels)};
  return Joined({own, DeviceRows(request), SuiteVerdictRows(request)});
}

Options OptionsOf(MergeRequest& request) {
  const Options own = {
      {"REPORT", "", &request.shards, "What `suite run --shard I/N --json` printed", kRequired}};
  return Joined({own, SuiteVerdictRows(request)});
}

Options OptionsOf(ScoreRequest& request) {
  const Options own = {{"DIR", "", &request.folder, "The suite", kRequired},
                       {"--strict", "", &request.strict, "Exit 1 if a mutant is missed"},
                       kJsonRow};
  return Joined(
      {own, BatchRows(request, "Of the uniform inputs (default: 1)"), ReportRows(request)});
}

Options OptionsOf(ArithmeticsRequest& /*request*/) { return {kJsonRow}; }

Options OptionsOf(TimelineRequest& request) {
  return {{"LOG", "", &request.log, "The log", kRequired},
          {"-o,--output", "", &request.output, "The SVG file for the chart"},
          ForceRow(request.force),
          kJsonRow};
}

}  // namespace bittrue::commands
