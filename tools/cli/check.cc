#include "conformance/check/check.h"

#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "conformance/report/json.h"
#include "conformance/report/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/reporting.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

struct CheckArguments : Arguments {
  std::string target, runtime;
  std::string arena, sram, parameter_heap, network_heap;
  std::string log, known_good;
  std::vector<std::string> deny;
  std::optional<int> max_subgraphs;
  bool layers = false;
  ReportPaths reports;
};

// "131072", "0x20000", "128K" or "2 MiB".
std::optional<int64_t> SizeOption(std::string_view flag, const std::string& given) {
  if (given.empty()) return {};
  const std::string text = Lowercase(given);
  const bool hex = text.starts_with("0x");
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data() + (hex ? 2 : 0), text.data() + text.size(),
                                            number, hex ? 16 : 10);
  std::string unit(end);
  std::erase(unit, ' ');
  static const std::map<std::string, int> kShifts = {
      {"", 0}, {"b", 0}, {"k", 10}, {"kb", 10}, {"kib", 10}, {"m", 20}, {"mb", 20}, {"mib", 20}};
  Require(error == std::errc() && kShifts.contains(unit),
          "expected a size such as 131072, 0x20000, 128K or 2M for {}, found '{}'", flag, given);
  return int64_t{number} << kShifts.at(unit);
}

std::optional<Path> PathOption(const std::string& given) {
  return given.empty() ? std::nullopt : std::optional<Path>(given);
}

ExitStatus CheckPath(const CheckArguments& arguments, const Reports& reports) {
  CheckOptions options{.target = arguments.target,
                       .load = {.tidl = arguments.tidl},
                       .arena = SizeOption("--arena", arguments.arena),
                       .sram = SizeOption("--sram", arguments.sram),
                       .parameter_heap = SizeOption("--param-heap", arguments.parameter_heap),
                       .network_heap = SizeOption("--network-heap", arguments.network_heap),
                       .log = PathOption(arguments.log),
                       .known_good = PathOption(arguments.known_good),
                       .model = PathOption(arguments.source),
                       .runtime = arguments.runtime,
                       .deny = arguments.deny,
                       .max_subgraphs = arguments.max_subgraphs};
  for (const std::string& text : arguments.input_shapes)
    options.load.input_shapes.push_back(ParseShape(text));
  const CheckReport report = Check(arguments.model, options);
  reports.Spare(report.files);
  reports.Write(report);
  Print(arguments.json ? CheckJson(report) : CheckText(report, arguments.layers, OutputStyle()));
  if (report.Count(Severity::kError) > 0) return kFound;
  if (report.unchecked.empty()) return kDone;
  PrintError("no verdict, since this was not checked: " + Join(report.unchecked, "; "));
  return kNoVerdict;
}

}  // namespace

Command CheckCommand() {
  const auto arguments = std::make_shared<CheckArguments>();
  std::vector<std::string> targets;
  for (const CheckTarget& target : CheckTargets()) targets.push_back(target.name);
  const Options own = {
      {"PATH", &arguments->model, "A model file, or a folder of C7x artifacts", true},
      {"--target", &arguments->target,
       "One of " + Join(targets, ", ") + " (default: what the file is for)"},
      {"--layers", &arguments->layers, "Also list each layer's placement and accumulator bound"},
      JsonOption(arguments->json),
      {"--runtime", &arguments->runtime, "The device's TensorFlow Lite release, such as 2.4"},
      {"--input-shape", &arguments->input_shapes,
       "A shape such as 1x224x224x3 for each input, where the model leaves sizes open"},
      {.names = "--arena",
       .target = &arguments->arena,
       .help = "The tensor arena's size, such as 128K",
       .group = "Compiled Ethos-U models"},
      {.names = "--sram",
       .target = &arguments->sram,
       .help = "The size of the NPU's SRAM",
       .group = "Compiled Ethos-U models"},
      {.names = "--param-heap",
       .target = &arguments->parameter_heap,
       .help = "The parameter heap's size (default: 9M)",
       .group = "TIDL networks"},
      {.names = "--network-heap",
       .target = &arguments->network_heap,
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
          {own, TidlFileOptions(arguments->tidl), ReportOptions(arguments->reports)},
          [arguments] {
            const Reports reports(arguments->reports, "check", arguments->model,
                                  FilesOf(*arguments, {arguments->log, arguments->known_good}));
            return reports.During([&] { return CheckPath(*arguments, reports); });
          }};
}

}  // namespace bittrue::cli
