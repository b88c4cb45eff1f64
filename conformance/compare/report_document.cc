#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "conformance/compare/compare.h"
#include "conformance/report/document_parts.h"
#include "conformance/report/documents.h"
#include "conformance/report/dynamic_text.h"
#include "conformance/report/table.h"
#include "conformance/report/text.h"

namespace bittrue {
namespace {

using report::Cell;
using report::Document;
using report::Row;
using report::Status;

constexpr size_t kEffectsInSummary = 3;

std::string HowItDiffers(const Differences& found) {
  if (!found.counted() && found.wrong_checksum) {
    return fmt::format("its CRC-32 should be {:08x}, but is {:08x}", found.wrong_checksum->expected,
                       found.wrong_checksum->actual);
  }
  return fmt::format("{} of {} values {}, by up to {:g}", found.errors, found.compared,
                     found.errors == 1 ? "differs" : "differ", found.max_abs);
}

void Judge(const TensorComparison& tensor, Row& row) {
  const auto set = [&row](Status status, std::string result, std::string message) {
    row.status = status;
    row.result = std::move(result);
    row.message = std::move(message);
  };
  const Differences& found = tensor.cumulative;
  if (tensor.isolated && tensor.isolated->differ()) {
    // Two faults may cancel, and then no value differs from the model's.
    set(found.differ() ? Status::kFail : Status::kWarning, "faulty",
        "On the device's own inputs, " + HowItDiffers(*tensor.isolated));
  } else if (found.differ() && tensor.isolated && tensor.isolated->compared > 0) {
    set(Status::kInherited, "inherited",
        "It is right on the device's own inputs, but from the model's input " +
            HowItDiffers(found));
  } else if (found.differ()) {
    set(Status::kFail, "differs", "Against the simulation, " + HowItDiffers(found));
  } else if (found.compared == 0) {
    set(Status::kSkipped, "not compared", "There is no evidence of its values");
  } else if (found.compared < tensor.elements) {
    set(Status::kWarning, "compared in part",
        fmt::format("Only {} of {} values were compared; none is wrong", found.compared,
                    tensor.elements));
  } else if (found.tolerated > 0) {
    set(Status::kPass, "within tolerance",
        fmt::format("The tolerance of {:g} let {} pass", tensor.tolerance,
                    Counted(found.tolerated, "difference")));
  } else {
    set(Status::kPass, "match",
        fmt::format("Compared {}{}", Counted(found.compared, "value"),
                    found.checksummed > 0 ? ", by CRC-32"
                    : found.rounded > 0   ? ", to their printed digits"
                                          : ""));
  }
}

void AddCounts(const Differences& found, std::vector<Cell>& cells) {
  if (found.compared == 0 || (found.differ() && !found.counted())) {
    cells.resize(cells.size() + 3);
    return;
  }
  cells.emplace_back(found.errors);
  cells.emplace_back(100.0 * static_cast<double>(found.errors) /
                     static_cast<double>(found.compared));
  cells.emplace_back(found.max_abs);
}

void AddView(std::string title, const Differences& found, const std::shared_ptr<DifferenceMap>& map,
             Row& row) {
  const bool mapped = map && map->differs();
  if (mapped || !found.first.empty())
    row.views.push_back({std::move(title), mapped ? map : nullptr, found.first});
}

Row TensorRow(const Program& program, const TensorComparison& tensor, std::string kind) {
  const ProgramTensor& stored = program.tensors[tensor.tensor];
  const TensorInfo& info = stored.info;
  const Layer* layer = tensor.layer;
  Row row{std::move(kind)};
  if (layer == nullptr) {
    row.name = fmt::format("{} tensor {}", row.kind, stored.index);
  } else if (row.kind == "arena") {
    row.name = "arena bytes of " + Describe(*layer);
  } else {
    row.name = OutputName(*layer, stored);
  }
  Judge(tensor, row);
  if (row.kind != "arena") row.details = {SpellTensor(stored)};
  if (tensor.dumped()) row.details.push_back("From " + Join(tensor.sources, ", "));
  if (layer != nullptr) {
    row.layer = layer->index;
    if (layer->basis != Basis::kConfirmed)
      row.details.push_back(fmt::format("Its rule is {}, not confirmed", Name(layer->basis)));
  }
  row.cells = {layer != nullptr ? Cell(int64_t{layer->index}) : Cell(),
               layer != nullptr ? layer->op : "",
               int64_t{stored.index},
               info.name,
               std::string(Name(info.type)),
               ToString(info.shape),
               std::string(layer != nullptr ? Name(layer->basis) : ""),
               tensor.elements,
               tensor.cumulative.compared};
  AddCounts(tensor.cumulative, row.cells);
  AddCounts(tensor.isolated.value_or(Differences{}), row.cells);
  row.cells.emplace_back(tensor.cumulative.tolerated);
  if (tensor.isolated) AddView("Isolated", *tensor.isolated, tensor.isolated_map, row);
  AddView("Cumulative", tensor.cumulative, tensor.cumulative_map, row);
  return row;
}

void AddTensors(const ComparisonReport& comparison, Document& document) {
  const Program& program = *comparison.program;
  for (const TensorComparison& tensor : comparison.operands) {
    const bool constant = program.tensors[tensor.tensor].storage == Storage::kConstant;
    document.rows.push_back(TensorRow(program, tensor, constant ? "constant" : "input"));
    if (!tensor.cumulative.differ()) continue;
    HighlightLastRow(constant ? "The device's constant differs from the model's"
                              : "The device's input differs from the one given",
                     document);
  }
  const TensorComparison* first = comparison.first_mismatch();
  for (const auto* tensors : {&comparison.layers, &comparison.arena}) {
    for (const TensorComparison& tensor : *tensors) {
      document.rows.push_back(
          TensorRow(program, tensor, tensors == &comparison.arena ? "arena" : "layer"));
      if (&tensor != first) continue;
      HighlightLastRow("First mismatch: " + Describe(*first->layer), document);
      std::vector<std::string>& lines = document.highlights.back().lines;
      lines.push_back(document.rows.back().details.front());
      if (const std::vector<int> unseen = comparison.unseen_layers(); !unseen.empty()) {
        lines.push_back("The cause may also lie in layers that were not wholly compared: " +
                        SpellRanges(unseen));
      }
      if (const std::vector<int> faulty = comparison.faulty_layers(); !faulty.empty())
        lines.push_back("Faulty layers: " + SpellRanges(faulty));
    }
  }
}

void AddScales(const ComparisonReport& comparison, Document& document) {
  for (const ScaleComparison& scale : comparison.log.scales()) {
    Row row{"scale", fmt::format("{} of {}", Name(scale.subject), Describe(*scale.layer))};
    row.status = scale.outcome == ScaleComparison::Outcome::kEqual       ? Status::kPass
                 : scale.outcome == ScaleComparison::Outcome::kPlausible ? Status::kWarning
                                                                         : Status::kFail;
    row.result = Name(scale.outcome);
    row.message = fmt::format("Simulated {}, reported {}", Spell(scale.subject, scale.simulated),
                              Spell(scale.subject, scale.reported));
    row.layer = scale.layer->index;
    row.cells = {int64_t{*row.layer}, scale.layer->op};
    document.rows.push_back(row);
    if (&scale == comparison.log.first_wrong_scale())
      HighlightLastRow("First wrong " + row.name, document);
  }
}

// Causes come before all other highlights.
void AddDiagnosis(const Diagnosis& diagnosis, Document& document) {
  std::vector<report::Highlight> causes;
  const size_t column = *document.FindColumn("cause");
  for (const Cause& cause : diagnosis.causes) {
    const Status status = document.status == Status::kPass ? Status::kNote
                          : cause.confirmed                ? Status::kFail
                                                           : Status::kWarning;
    causes.push_back({status, CauseTitle(cause), CauseLines(cause)});
    for (size_t i = 0; i < document.rows.size(); ++i) {
      Row& row = document.rows[i];
      if (!row.layer || std::count(cause.layers.begin(), cause.layers.end(), *row.layer) == 0)
        continue;
      if (!causes.back().row && row.status >= Status::kInherited) causes.back().row = i;
      row.details.insert(row.details.begin(), causes.back().title);
      row.cells.resize(document.columns.size());
      const std::string earlier = report::Spell(row.cells[column]);
      row.cells[column] = fmt::format("{}{}{}{}", earlier, earlier.empty() ? "" : ", ", cause.id,
                                      Standing(cause) == "possible" ? " (possible)" : "");
    }
  }
  document.highlights.insert(document.highlights.begin(), causes.begin(), causes.end());
  for (size_t k = 0; k < std::min(diagnosis.effects.size(), kEffectsInSummary); ++k)
    document.summary += " " + Describe(diagnosis.effects[k]) + ".";
  for (size_t k = kEffectsInSummary; k < diagnosis.effects.size(); ++k)
    document.notes.push_back(Describe(diagnosis.effects[k]));
}

void AddNotes(const ComparisonReport& comparison, Document& document) {
  const Program& program = *comparison.program;
  document.facts = {{"Model", program.file},
                    {"Target", program.target},
                    {"Arithmetic", program.arithmetic},
                    {"Frames", std::to_string(comparison.frames)}};
  document.notes = comparison.notes;
  for (const auto* warnings : {&program.warnings, &comparison.log.doubts()}) {
    for (const std::string& warning : *warnings) document.notes.push_back("Warning: " + warning);
  }
  for (const UnusedFile& file : comparison.unused)
    document.notes.push_back(fmt::format("Not used: {}: {}", file.file, file.reason));
}

}  // namespace

Document ToDocument(const ComparisonReport& comparison) {
  const Verdict verdict = comparison.verdict();
  Document document;
  // A hazard fails the run, whatever the values say.
  document.status = verdict == Verdict::kMatch ? Status::kPass
                    : verdict == Verdict::kMismatch || !comparison.hazards.empty()
                        ? Status::kFail
                        : Status::kNoVerdict;
  document.verdict = Name(verdict);
  document.summary = CoverageText(comparison);
  if (verdict == Verdict::kInconclusive)
    document.highlights.push_back({document.status, "No verdict", {comparison.WhyInconclusive()}});
  document.several_frames = comparison.frames > 1;
  document.table_title = "Layers";
  document.table_legend =
      "Errors are cumulative: against the simulation from the model's input. Isolated errors are "
      "those of the layer alone, on the device's own inputs. A dash means that the evidence does "
      "not tell.";
  document.columns = {{"index"},
                      {"op"},
                      {"tensor"},
                      {"name"},
                      {"dtype"},
                      {"shape", "Shape"},
                      {"basis"},
                      {"elements"},
                      {"compared", "Compared"},
                      {"errors", "Errors"},
                      {"percent"},
                      {"max_abs", "Largest"},
                      {"isolated_errors", "Isolated errors"},
                      {"isolated_percent"},
                      {"isolated_max_abs", "Isolated largest"},
                      {"tolerated"},
                      {"cause", "Cause"}};
  document.charts = {{"Differing values", "errors", "isolated_errors", true},
                     {"Percent of values", "percent", "isolated_percent"},
                     {"Largest difference", "max_abs", "isolated_max_abs"}};
  document.overlay_column = "errors";
  AddTensors(comparison, document);
  AddScales(comparison, document);
  AddHazards(comparison.hazards, document);
  AddNotes(comparison, document);
  AddDiagnosis(comparison.diagnosis, document);
  return document;
}

}  // namespace bittrue
