#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"

namespace bittrue::cli {

Command CompareCommand() {
  const auto arguments = std::make_shared<Arguments<api::CompareRequest>>();
  const Options own = {
      {"DUMP", &arguments->dumps, "Logs, raw, .npy, .npz or text files, or folders of them"},
      {"--partial", &arguments->partial,
       "Allow a match though some outputs or frames were not dumped"},
      {"--show-log", &arguments->show_log, "Print how each line of each log was read"},
      {"--heading", &arguments->heading,
       "A regular expression for a log's headings; its first group is an index or a name"},
      {"--stored-ranges", &arguments->tidl.stored_ranges,
       "Hold a TIDL network's stored ranges against its calibration input"},
      {"--arena-dump", &arguments->arena_dumps, "A dump of the tensor arena, whatever its name"},
      {"--match", Choice{{"auto", "op", "tensor", "name"}, &arguments->match},
       "What file names and headings give: an operator index, a tensor index or a tensor name"},
      {"--against", &arguments->against,
       "A second set of dumps, to compare exactly in place of the simulation"},
      {"--artifacts", &arguments->artifacts,
       "For C7x traces against their source model: the folder, a net, or layer_info.txt"}};
  return {"compare",
          "Compare a device's dumps with the simulation",
          {ModelOptions(*arguments), own, JudgingOptions(*arguments),
           SimulationOptions(*arguments, arguments->json), InputOptions(*arguments, *arguments),
           ReportOptions(*arguments)},
          Action(arguments)};
}

}  // namespace bittrue::cli
