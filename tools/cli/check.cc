#include "base/text.h"
#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"

namespace bittrue::cli {
namespace {

Parsed Size(std::optional<int64_t>& bytes, const char* flag) {
  return {[&bytes, flag](const std::string& text) { bytes = ParseSize(text, flag); }};
}

}  // namespace

Command CheckCommand() {
  const auto arguments = std::make_shared<Arguments<api::CheckRequest>>();
  const Options own = {
      {"PATH", &arguments->model, "A model file, or a folder of C7x artifacts", true},
      {"--target", &arguments->target,
       "One of " + Join(commands::CheckTargetNames(), ", ") + " (default: what the file is for)"},
      {"--layers", &arguments->layers, "Also list each layer's placement and accumulator bound"},
      JsonOption(arguments->json),
      {"--runtime", &arguments->runtime, "The device's TensorFlow Lite release, such as 2.4"},
      InputShapeOption(*arguments),
      {.names = "--arena",
       .target = Size(arguments->arena, "--arena"),
       .help = "The tensor arena's size, such as 128K",
       .group = "Compiled Ethos-U models"},
      {.names = "--sram",
       .target = Size(arguments->sram, "--sram"),
       .help = "The size of the NPU's SRAM",
       .group = "Compiled Ethos-U models"},
      {.names = "--param-heap",
       .target = Size(arguments->param_heap, "--param-heap"),
       .help = "The parameter heap's size (default: 9M)",
       .group = "TIDL networks"},
      {.names = "--network-heap",
       .target = Size(arguments->network_heap, "--network-heap"),
       .help = "The network heap's size (default: 64M)",
       .group = "TIDL networks"},
      {.names = "--deny",
       .target = &arguments->deny,
       .help = "An operator, or an output tensor's name, to keep on the CPU",
       .group = "Source models for C7x"},
      {.names = "--max-subgraphs",
       .target = &arguments->max_subgraphs,
       .help = "The compiler's max_num_subgraphs (default: 16)",
       .range = {{1, 16}},
       .group = "Source models for C7x"},
      {.names = "--log",
       .target = &arguments->log,
       .help = "What the compiler or the board printed",
       .group = "C7x folders"},
      {.names = "--known-good",
       .target = &arguments->known_good,
       .help = "A folder that works on the board",
       .group = "C7x folders"},
      {.names = "--model",
       .target = &arguments->source,
       .help = "The model that was compiled",
       .group = "C7x folders"}};
  return {"check",
          "Find what will go wrong on a target, without running the model",
          {own, FirmwareOptions(*arguments), TidlFileOptions(arguments->tidl),
           ReportOptions(*arguments)},
          Action(arguments)};
}

}  // namespace bittrue::cli
