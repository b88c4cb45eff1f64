#include <fmt/core.h>
#include <fmt/format.h>

#include <set>

#include "base/text.h"
#include "conformance/report/dynamic_text.h"
#include "conformance/report/text.h"

namespace bittrue {
namespace {

std::string ErrorCount(const Differences& differences) {
  return fmt::format("{} errors out of {}", differences.errors, differences.compared);
}

std::string ErrorCell(const Differences& found) {
  return found.differ() && !found.counted() ? "some" : std::to_string(found.errors);
}

std::string MaxCell(const Differences& found) {
  return found.differ() && !found.counted() ? "?" : fmt::format("{:g}", found.max_abs);
}

std::string Details(const ComparisonReport& report, const TensorComparison& row,
                    const TextStyle& style) {
  const ProgramTensor& tensor = report.program->tensors[row.tensor];
  Table table({"coordinates", ">expected", ">actual"});
  for (const Difference& difference : row.cumulative.first) {
    const std::string frame = report.frames > 1 ? fmt::format("frame {} ", difference.frame) : "";
    table.Add({fmt::format("{}[{}]", frame, fmt::join(difference.coordinates, ", ")),
               Spell(difference.expected), Spell(difference.actual)});
  }
  const bool is_arena =
      report.program->memory_map && row.tensor == report.program->memory_map->tensor;
  const std::string what = is_arena
                               ? "its working bytes in the arena"
                               : fmt::format("tensor {} '{}', {}", tensor.index,
                                             Printable(tensor.info.name), Describe(tensor.info));
  if (const std::optional<WrongChecksum>& crc = row.cumulative.wrong_checksum;
      crc && !row.cumulative.counted()) {
    return fmt::format("  {}\n  from {}\n\n  CRC-32{}: expected {:08x}, found {:08x}\n", what,
                       Printable(Join(row.sources, ", ")),
                       report.frames > 1 ? fmt::format(" of frame {}", crc->frame) : "",
                       crc->expected, crc->actual);
  }
  return fmt::format("  {}\n  from {}\n\n{}  {}, by up to {:g}\n", what,
                     Printable(Join(row.sources, ", ")), table.Render(style),
                     ErrorCount(row.cumulative), row.cumulative.max_abs);
}

std::string Findings(const ComparisonReport& report, const TextStyle& style) {
  std::string text;
  for (const TensorComparison& row : report.operands) {
    if (!row.cumulative.differ()) continue;
    const bool constant = report.program->tensors[row.tensor].storage == Storage::kConstant;
    text += style.Paint(Tone::kBad, constant ? "The device's constant differs from the model's"
                                             : "The device's input differs from the one given");
    text += fmt::format("\n{}\n", Details(report, row, style));
  }
  if (const TensorComparison* first = report.first_mismatch()) {
    text += style.Paint(Tone::kBad, "First mismatch: " + Printable(Describe(*first->layer)));
    text += "\n" + Details(report, *first, style);
    if (const std::vector<int> unseen = report.unseen_layers(); !unseen.empty()) {
      text += fmt::format(
          "  The cause may also lie in what leads to it but was not wholly compared: {} {}\n",
          unseen.size() == 1 ? "layer" : "layers", SpellRanges(unseen));
    }
    text += "\n";
  }
  return text;
}

std::string LayerRows(const ComparisonReport& report, const TextStyle& style) {
  Table table({">layer", "operator", ">tensor", ">compared", ">cumulative", ">max", ">isolated",
               ">max", ""});
  for (const TensorComparison& row : report.layers) {
    if (row.sources.empty()) continue;
    std::vector<std::string> notes;
    const bool faulty = row.isolated && row.isolated->differ();
    if (faulty) notes.emplace_back("faulty");
    if (row.tolerance > 0) notes.push_back(fmt::format("tolerance {:g}", row.tolerance));
    if (row.cumulative.compared < row.elements) notes.emplace_back("in part");
    if (row.cumulative.checksummed > 0) notes.emplace_back("by CRC-32");
    if (row.cumulative.rounded > 0) notes.emplace_back("to printed digits");
    if (row.layer->basis != Basis::kConfirmed)
      notes.push_back(fmt::format("{} rule", Name(row.layer->basis)));
    table.Add({std::to_string(row.layer->index), row.layer->op,
               std::to_string(report.program->tensors[row.tensor].index),
               std::to_string(row.cumulative.compared), ErrorCell(row.cumulative),
               MaxCell(row.cumulative), row.isolated ? ErrorCell(*row.isolated) : "-",
               row.isolated ? MaxCell(*row.isolated) : "-", Join(notes, ", ")},
              faulty                    ? Tone::kBad
              : row.cumulative.differ() ? Tone::kWarning
                                        : Tone::kPlain);
  }
  return table.Render(style) +
         style.Paint(Tone::kFaint,
                     report.against_dumps
                         ? "  cumulative: errors against the second set\n  isolated: the same, "
                           "where the layer's inputs are equal in both"
                         : "  cumulative: errors against the simulation from the model's input\n"
                           "  isolated: errors of this layer alone, on the device's own inputs (-: "
                           "not dumped)") +
         "\n\n";
}

std::string ArenaRows(const ComparisonReport& report, const TextStyle& style) {
  Table table({">layer", "operator", ">arena bytes", ">differing", ">first at"});
  for (const TensorComparison& row : report.arena) {
    const Differences& found = row.cumulative;
    table.Add({std::to_string(row.layer->index), row.layer->op, std::to_string(found.compared),
               std::to_string(found.errors),
               found.first.empty() ? "" : std::to_string(found.first[0].coordinates[0])},
              found.errors > 0 ? Tone::kBad : Tone::kPlain);
  }
  return table.Render(style) +
         style.Paint(Tone::kFaint,
                     "  Each byte of the arena counts for the layer that wrote it last") +
         "\n\n";
}

std::string Gaps(const ComparisonReport& report, const TextStyle& style) {
  std::set<int> missing;
  for (const TensorComparison& row : report.layers) {
    if (row.sources.empty()) missing.insert(row.layer->index);
  }
  std::string text;
  if (!missing.empty()) {
    text += fmt::format("Not compared: {} {}\n",
                        missing.size() == 1 ? "an output of layer" : "outputs of layers",
                        SpellRanges({missing.begin(), missing.end()}));
  }
  for (const UnusedFile& file : report.unused) {
    text += style.Paint(file.could_be_dump ? Tone::kWarning : Tone::kFaint,
                        Printable(fmt::format("Not used: {}: {}", file.file, file.reason))) +
            "\n";
  }
  return text;
}

std::string VerdictLine(const ComparisonReport& report, const TextStyle& style) {
  const Verdict verdict = report.verdict();
  const Tone tone = verdict == Verdict::kMatch      ? Tone::kGood
                    : verdict == Verdict::kMismatch ? Tone::kBad
                                                    : Tone::kWarning;
  return fmt::format("Verdict: {}. {}\n", style.Paint(tone, Name(verdict)), CoverageText(report));
}

}  // namespace

std::string CoverageText(const ComparisonReport& report) {
  const Coverage coverage = report.coverage();
  std::string text = fmt::format("Compared {} of {} layers, {} of {} elements.", coverage.layers,
                                 coverage.of_layers, coverage.elements, coverage.of_elements);
  int64_t tolerated = 0;
  for (const TensorComparison& row : report.layers) tolerated += row.cumulative.tolerated;
  if (tolerated > 0)
    text += fmt::format(" The tolerance let {} pass.", Counted(tolerated, "difference"));
  std::set<int> assumed;
  for (const Layer& layer : report.program->layers) {
    if (layer.basis == Basis::kAssumed) assumed.insert(layer.index);
  }
  if (!assumed.empty()) {
    text += fmt::format(" This rests on assumed rules in layers {}.",
                        SpellRanges({assumed.begin(), assumed.end()}));
  }
  if (report.device_is_assumed) text += " The second model's simulation rests on an assumed rule.";
  if (!report.hazards.empty())
    text += fmt::format(" There {} {}.", report.hazards.size() == 1 ? "is" : "are",
                        Counted(std::ssize(report.hazards), "hazard"));
  return text;
}

std::string ComparisonText(const ComparisonReport& report, const TextStyle& style) {
  const Program& program = *report.program;
  std::string text = fmt::format("{}: {}, {} arithmetic\n", Printable(program.file),
                                 Counted(report.frames, "frame"), program.arithmetic);
  for (const std::string& note : report.notes) text += Printable(note) + "\n";
  text += WarningsText(program, style) + "\n" + Findings(report, style);
  if (report.coverage().layers > 0) text += LayerRows(report, style);
  if (!report.arena.empty()) text += ArenaRows(report, style);
  if (const std::vector<int> faulty = report.faulty_layers(); !faulty.empty()) {
    text += fmt::format("Faulty layers: {}\n", SpellRanges(faulty));
  }
  return text + FrameLogText(report, style) + DiagnosisText(report.diagnosis, style) +
         Gaps(report, style) + HazardsText(report.hazards, style) + VerdictLine(report, style);
}

}  // namespace bittrue
