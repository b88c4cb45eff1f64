#include "tools/cli/arguments.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

namespace bittrue::cli {
namespace {

template <class Enum>
CLI::Option* AddChoice(CLI::App& app, const std::string& flag, Enum& target,
                       const std::map<std::string, Enum>& choices, const std::string& help) {
  const auto store = [&target, choices](const std::string& name) { target = choices.at(name); };
  return app.add_option_function<std::string>(flag, store, help)
      ->transform(CLI::IsMember(choices, CLI::ignore_case));
}

void AddTidlFiles(CLI::App& command, tidl::Options& options) {
  CLI::App& tidl = *command.add_option_group("TIDL networks");
  tidl.add_option("--params", options.parameter_file, "The parameter file of a network file");
  tidl.add_option("--root", options.root,
                  "Where a configuration's paths start (default: the working directory)");
  tidl.add_option("--group", options.group, "Take one layer group, not the whole network");
  tidl.add_flag("--pipeline", options.pipeline, "Chain the layer groups, if a board could");
}

void AddTidlFrames(CLI::App& command, tidl::Options& options) {
  CLI::App& tidl = *command.add_option_group("TIDL frames");
  tidl.add_option("--frames", options.frames, "How many to run; the input repeats as needed");
  tidl.add_option("--execution-objects", options.execution_objects,
                  "Give frame i to object i mod N; with --pipeline, N,N,... for each group")
      ->delimiter(',')
      ->allow_extra_args(false);
  tidl.add_option("--input-q", options.input_q, "Each input's dataQ, with commas")
      ->delimiter(',')
      ->allow_extra_args(false);
  tidl.add_option("--preprocess", options.preprocessing, "preProcType, for an image");
  tidl.add_option("--quant-history1", options.early_history, "quantHistoryParam1");
  tidl.add_option("--quant-history2", options.late_history, "quantHistoryParam2");
  tidl.add_option("--quant-margin", options.margin, "quantMargin");
}

CLI::App& AddCommand(CLI::App& app, Arguments& arguments, const std::string& name,
                     ExitStatus (*run)(const Arguments&), const std::string& help) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.callback([&arguments, run] { arguments.command = run; });
  if (run == VerifyCommand) {
    command.add_option("SOURCE", arguments.model, "The model to hold the other to")->required();
  } else {
    command.add_option("MODEL", arguments.model, "The model file")->required();
    command.add_option("--source", arguments.source,
                       "What a compiled model was made from, to name its layers");
    command.add_option("--debug-db", arguments.debug_database,
                       "Vela's debug database, to name the layers without --source");
  }
  command.add_flag("--json", arguments.json, "Print the report as JSON, and nothing else");
  command.add_option("--arithmetic", arguments.arithmetic,
                     "Whose arithmetic to reproduce (default: the target's own)");
  command.add_option("--kernels", arguments.kernels,
                     "auto, reference, or an instruction set: sse4.1, avx2, neon");
  command
      .add_option("--input-shape", arguments.input_shapes,
                  "A shape such as 1x224x224x3 for each input, where the model leaves sizes open")
      ->allow_extra_args(false);
  AddTidlFiles(command, arguments.tidl);
  return command;
}

void AddInputs(CLI::App& command, Arguments& arguments) {
  command.add_option("-i,--input", arguments.inputs,
                     "A raw, .npy, PNG or JPEG file for each model input, in the graph's order");
  command.add_option("--threads", arguments.threads, "How many frames may run at once")
      ->check(CLI::Range(1, 1024));
  AddTidlFrames(command, arguments.tidl);
  ImageOptions& image = arguments.image;
  const std::string group = "Images";
  AddChoice(
      command, "--resize", image.resize,
      {{"bilinear", ImageOptions::Resize::kBilinear}, {"nearest", ImageOptions::Resize::kNearest}},
      "Stretch an image to the input's size")
      ->group(group);
  AddChoice(command, "--channel-order", image.bgr, {{"rgb", false}, {"bgr", true}},
            "The order that the model expects (default: rgb)")
      ->group(group);
  command
      .add_option(
          "--mean", image.mean,
          "The real input is (pixel - mean) * scale; one value, or one per channel with commas")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->group(group);
  command.add_option("--scale", image.scale, "See --mean")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->group(group);
}

void AddJudging(CLI::App& command, Arguments& arguments) {
  command
      .add_option(
          "--tolerance", arguments.tolerances,
          "The largest difference to accept: 1 for all layers, 7=1 for one, CONV_2D=1 for a kind")
      ->allow_extra_args(false);
  command.add_flag("--require-all", arguments.require_all,
                   "Exit 3 unless every layer was compared");
}

}  // namespace

std::variant<Arguments, ExitStatus> ParseArguments(int argc, const char* const* argv) {
  Arguments arguments;
  CLI::App app("A bit-exact, layer-by-layer simulator of edge neural accelerators.", "bittrue");
  app.require_subcommand(1);
  app.set_version_flag("--version", fmt::format("bittrue {} ({})", BITTRUE_VERSION,
                                                Name(FindInstructionSet("auto"))));
  app.footer(
      "Exit status: 0 done or a match, 1 a mismatch or hazard, 2 a wrong call or file, 3 no "
      "verdict.");

  CLI::App& run = AddCommand(app, arguments, "run", RunCommand, "Simulate a model");
  AddInputs(run, arguments);
  run.add_option("-o,--output", arguments.output, "The folder for output_<k>.bin");
  run.add_flag("--layers", arguments.layers,
               "Also list each layer's hash, and write its output to layers/");
  run.add_flag("--board-names", arguments.board_names,
               "As --layers, but write a TIDL board's trace_dump_<id>_<W>x<H>.bin and .info");

  CLI::App& compare = AddCommand(app, arguments, "compare", CompareCommand,
                                 "Compare a device's dumps with the simulation");
  compare.add_option("DUMP", arguments.dumps, "Raw or .npy files, or folders of them");
  compare.add_flag("--stored-ranges", arguments.tidl.calibrate,
                   "Hold a TIDL network's stored ranges against its calibration input");
  AddInputs(compare, arguments);
  AddJudging(compare, arguments);
  compare
      .add_option("--arena-dump", arguments.arena_dumps,
                  "A dump of the tensor arena, whatever its name")
      ->allow_extra_args(false);
  AddChoice(compare, "--match", arguments.match,
            {{"auto", MatchBy::kAuto},
             {"op", MatchBy::kOperator},
             {"tensor", MatchBy::kTensor},
             {"name", MatchBy::kName}},
            "What the dumps' file names give: an operator index, a tensor index or a tensor name");
  CLI::App& verify =
      AddCommand(app, arguments, "verify", VerifyCommand,
                 "Compare a compiled model with its source, or two builds, with no device");
  verify.add_option("COMPILED", arguments.compiled, "The model to verify")->required();
  AddInputs(verify, arguments);
  AddJudging(verify, arguments);
  verify.add_option("--seed", arguments.seed, "For the inputs that it makes when given none");

  CLI::App& inspect = AddCommand(app, arguments, "inspect", InspectCommand,
                                 "Show a model's inputs, outputs, layers and memory");
  inspect.add_flag("--commands", arguments.commands, "Also disassemble the NPU's command streams");
  inspect
      .add_option_function<std::string>(
          "--dot", [&](const std::string& file) { arguments.dot = file; },
          "Write the graph for Graphviz to this file, or print it alone")
      ->expected(0, 1);
  inspect.add_option("--convert", arguments.convert, "Write a TIDL network in the 1.3 layout");

  CLI::App& timeline = *app.add_subcommand("timeline", "Time and draw a TIDL timestamp log");
  timeline.callback([&] { arguments.command = TimelineCommand; });
  timeline.add_option("LOG", arguments.log, "The log")->required();
  timeline.add_option("-o,--output", arguments.output, "The SVG file for the chart");
  timeline.add_flag("--json", arguments.json, "Print the report as JSON, and nothing else");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kBadCall;
  }
  return arguments;
}

}  // namespace bittrue::cli
