// A row is {flags, Python's keyword, field, help, traits}.
#include "tools/api/commands/option_table.h"

#include "base/text.h"
#include "conformance/targets/table/table.h"
#include "tools/api/commands/option_groups.h"

namespace bittrue::commands {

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
      {"-o,--output", "", &request.output, "The folder for output_<k>.bin", kPath},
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
      {"DUMP", "dumps", &request.dumps,
       "What the device gave: serial logs, raw, .npy, .npz or text files, or folders of them",
       kPath | kUnlisted},
      {"", "dump_arrays", &request.dump_arrays, "In place of the files", kUnlisted},
      Option{"--partial", "partial", &request.partial,
             "Allow a match though some outputs or frames were not dumped"}
          .OnlyIf(!request.require_all, "and --require-all contradict each other"),
      {"--show-log", "show_log", &request.show_log, "Print how each line of each log was read"},
      {"--heading", "heading", &request.heading,
       "A regular expression for the line before a tensor's values; group 1 is its index or name"},
      StoredRangesRow(request.tidl).OnlyIf(simulates, kNoSimulation),
      {"--arena-dump", "arena_dumps", &request.arena_dumps,
       "A dump of the tensor arena, whatever its name", kPath},
      Option{"--match", "match", &request.match,
             "What names a tensor in the dumps: an operator's index, a tensor's index or its name"}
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
      {"SOURCE", "model", &request.model, "The model that was compiled, or an earlier build",
       kArgument},
      {"COMPILED", "compiled", &request.compiled, "The compiled model, or firmware that holds it",
       kArgument},
      Option{"--seed", "seed", &request.seed, "Chooses other made-up inputs, where there is no -i"}
          .OnlyIf(request.inputs.empty() && request.input_arrays.empty(),
                  "is for the inputs that verify makes, and does not go with -i"),
      {"--witness", "witness", &request.witness,
       "Write the first wrong layer to this folder, with an input on which it is wrong", kPath},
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
               "The fall in a layer's SQNR to accept, in dB (default: 0.5)"},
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
       "Also list where each layer runs, and how large its sums can get"},
      kJsonRow,
      {"--fail-on", "fail_on", &request.fail_on,
       "Also fail on these findings: a severity such as warning, or an id such as cpu-fallback"},
      {"--runtime", "runtime", &request.runtime,
       "The device's TensorFlow Lite release, such as 2.4"},
      {"--custom-op", "custom_ops", &request.custom_ops,
       "A custom operator that the device's runtime registers, or Flex for TensorFlow's"},
      InputShapeRow(request)};
  const Options memories = {
      {"--arena", "arena", &request.arena, "The size of the firmware's tensor arena, such as 128K"},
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
       kPath | kOptionalValue},
      {"--convert", "", &request.convert, "Write a TIDL network in the 1.3 layout", kPath},
      ForceRow(request.force)};
  return Joined({ModelFileRows(request), own, SimulationRows(request), TidlFileRows(request.tidl)});
}

Options OptionsOf(ProbeRequest& request) {
  const Options own = {
      {"-o,--output", "", &request.output, "The new model; for TIDL, a folder", kPath | kRequired},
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
  const Options own = {
      {"--no-check", "", &request.no_check,
       "Save runs: do not test the layers that the search passed over, nor the wrong one alone"}};
  return Joined(
      {ModelFileRows(request), DeviceRows(request, kRequired), own, JudgingRows(request)});
}

Options OptionsOf(ExtractRequest& request) {
  const Options own = {
      {"--layer,--layers", "", &request.layers, "A layer or a range: 7 or 3-9", kRequired},
      {"-o,--output", "", &request.output, "The folder for the case", kPath | kRequired},
      ForceRow(request.force)};
  return Joined({ModelFileRows(request), own, RunningRows(request, request)});
}

Options OptionsOf(MakeRequest& request) {
  const Options own = {
      {"--target", "", &request.target, "tflm, tflite, an NPU such as ethos-u55-128, or tidl",
       kRequired},
      {"-o,--output", "", &request.folder, "The suite's folder", kPath | kRequired},
      {"--arithmetic", "", &request.arithmetic,
       "Expect this runtime's values, not the target's own"},
      {"--c-arrays", "", &request.c_arrays, "Also write the suite and a runner as C, in board/"},
      {"--vela", "", &request.vela, "Vela's command, with any options (default: vela)"},
      {"--from", "", &request.model, "Make a case of each layer of this model", kPath}};
  const Options for_model = {
      {"-i,--input", "", &request.inputs, "An input of that model (default: a random frame)",
       kPath},
      InputShapeRow(request),
      {"--params", "", &request.tidl.params, "Its parameter file, if it is a TIDL network", kPath},
      {"--root", "", &request.tidl.root, "Where its paths start, if it is a TIDL configuration",
       kPath}};
  const bool has_model = !request.model.empty();
  return Joined({own,
                 OnlyIf(has_model, "goes with --from", for_model),
                 {ForceRow(request.force), kJsonRow},
                 BatchRows(request, "Another seed gives other cases (default: 1)"),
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
      {"--exclude", "exclusions", &request.exclusions, "Leave out the cases whose names do"},
      {"--shard", "shard", &request.shard, "I/N: only the I-th of N parts, counted from 1"},
      {"--resume", "resume", &request.resume,
       "Record finished cases in this file, and skip those in it", kPath},
      {"--partial", "partial", &request.partial,
       "Let a case pass though it lacks some outputs or frames"},
      {"--no-diagnosis", "no_diagnosis", &request.no_diagnosis,
       "Do not look for the causes of mismatches"},
      {"--arithmetic", "arithmetic", &request.arithmetic,
       "Simulate this runtime, and not the one that each case names"},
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
                       {"--strict", "", &request.strict, "Exit 1 if the suite misses a fault"},
                       kJsonRow};
  return Joined(
      {own, BatchRows(request, "Chooses the random inputs that the suite's own are compared with"),
       ReportRows(request)});
}

Options OptionsOf(ArithmeticsRequest& /*request*/) { return {kJsonRow}; }

Options OptionsOf(TimelineRequest& request) {
  return {{"LOG", "", &request.log, "The log", kRequired},
          {"-o,--output", "", &request.output, "The SVG file for the chart", kPath},
          ForceRow(request.force),
          kJsonRow};
}

}  // namespace bittrue::commands
