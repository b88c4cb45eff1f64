// probe, extract and bisect, which all cut a model.
#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"

namespace bittrue::cli {

Command ProbeCommand() {
  const auto arguments = std::make_shared<Arguments<commands::ProbeRequest>>();
  const Options own = {
      {"-o,--output", &arguments->output, "The new model; for TIDL, a folder", true},
      {"--layer,--layers", &arguments->layers, "Expose these layers' outputs: 7, 3-9 or 1,4-6"},
      {"--tensor", &arguments->tensors, "Expose the layer output with this index or name"},
      {"--all", &arguments->all, "Expose every layer's outputs"},
      {"--stop", &arguments->stop,
       "End after the last of them, and have no other outputs (the default for Ethos-U)"},
      {"--to-end", &arguments->to_end,
       "Run the whole model, and keep its outputs (the default otherwise)"},
      ForceOption(arguments->force)};
  return {"probe",
          "Write a model whose outputs are inner tensors",
          {ModelOptions(*arguments), own, SimulationOptions(*arguments, arguments->json)},
          Action(arguments)};
}

Command ExtractCommand() {
  const auto arguments = std::make_shared<Arguments<commands::ExtractRequest>>();
  const Options own = {
      {"--layer,--layers", &arguments->layers, "A layer or a range: 7 or 3-9", true},
      {"-o,--output", &arguments->output, "The folder for the case", true},
      ForceOption(arguments->force)};
  return {"extract",
          "Write some layers as a small model, with their real inputs and expected outputs",
          {ModelOptions(*arguments), own, SimulationOptions(*arguments, arguments->json),
           InputOptions(*arguments, *arguments)},
          Action(arguments)};
}

Command BisectCommand() {
  const auto arguments = std::make_shared<Arguments<commands::BisectRequest>>();
  Options own = DeviceOptions(*arguments);
  own[0].required = true;
  own.push_back({"--no-check", &arguments->no_check,
                 "Only search: do not look at the layers that the search passed over"});
  return {"bisect",
          "Find the first layer that a device gets wrong, by running probes on it",
          {ModelOptions(*arguments), own, JudgingOptions(*arguments),
           SimulationOptions(*arguments, arguments->json), InputOptions(*arguments, *arguments),
           ReportOptions(*arguments)},
          Action(arguments)};
}

}  // namespace bittrue::cli
