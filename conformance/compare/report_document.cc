#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "conformance/compare/report.h"
#include "conformance/report/document_parts.h"

namespace bittrue {
namespace {

using report::Document;
using report::Status;

constexpr std::string_view kUnmodelled = "within the known error of an approximated layer";

// How a report speaks of what is judged.
struct Terms {
  std::string_view expected;    // Where the expected values come from.
  std::string_view own_inputs;  // Those on which a layer is judged alone.
  std::string_view to_see_more;
};

const Terms& TermsOf(const ComparisonReport& comparison) {
  static constexpr std::array<Terms, 3> kTerms = {
      {{"the simulation", "the device's own inputs", ". Dump them too, or use `bittrue bisect`"},
       {"the second set", "inputs that are equal in both sets", ". Dump them too"},
       {"the source model", "the compiled model's own inputs", ""}}};
  return kTerms[static_cast<size_t>(comparison.judged)];
}

std::vector<std::string> Legend(const Terms& terms) {
  return {
      fmt::format("cumulative: values that differ from {}, by this or any earlier layer's fault",
                  terms.expected),
      fmt::format("isolated: values that this layer gets wrong by itself, on {}", terms.own_inputs),
      "max: the largest difference. A dash means that there is nothing to compare"};
}

std::string Sources(const TensorComparison& tensor) {
  const size_t count = tensor.sources.size(), shown = std::min(count, report::kMostListed);
  const auto first = std::span(tensor.sources).first(shown);
  return Join({first.begin(), first.end()}, ", ") +
         (shown < count ? fmt::format(" and {} more", count - shown) : "");
}

std::string HowItDiffers(const Differences& found) {
  if (!found.counted() && found.wrong_checksum) {
    return fmt::format("its CRC-32 should be {:08x}, but is {:08x}", found.wrong_checksum->expected,
                       found.wrong_checksum->actual);
  }
  return fmt::format("{} of {} values {}, by up to {:g}", found.errors, found.compared,
                     found.errors == 1 ? "differs" : "differ", found.max_abs);
}

void SetResult(const Terms& terms, const TensorComparison& tensor, report::Row& row) {
  const auto set = [&row](Status status, std::string result, std::string message) {
    row.status = status;
    row.result = std::move(result);
    row.message = std::move(message);
  };
  const Differences& found = tensor.cumulative;
  const std::optional<Proof>& proof = tensor.proof;
  if (const Witness* witness = tensor.witness()) {
    set(Status::kFail, "faulty", Describe(*witness));
  } else if (tensor.isolated && tensor.isolated->differ()) {
    // Two faults may cancel, and then no value differs from the model's.
    set(found.differ() ? Status::kFail : Status::kWarning, "faulty",
        fmt::format("On {}, {}", terms.own_inputs, HowItDiffers(*tensor.isolated)));
  } else if (found.differ() && tensor.isolated && tensor.isolated->compared > 0) {
    set(Status::kInherited, "inherited",
        fmt::format("It is right on {}, but after earlier layers' errors {}", terms.own_inputs,
                    HowItDiffers(found)));
  } else if (found.differ()) {
    set(Status::kFail, "differs",
        fmt::format("Against {}, {}", terms.expected, HowItDiffers(found)));
  } else if (found.compared == 0 && tensor.layer != nullptr &&
             !tensor.layer->not_simulated.empty()) {
    set(Status::kSkipped, "not simulated", "It is not simulated: " + tensor.layer->not_simulated);
  } else if (proof && proof->standing == Proof::Standing::kWrong) {
    set(Status::kWarning, "in a faulty group", Describe(*proof));
  } else if (proof && found.unmodelled == 0 && found.tolerated == 0) {
    set(Status::kPass, "match", Describe(*proof));
  } else if (found.compared == 0) {
    set(Status::kSkipped, "not compared", "Its values were not seen");
  } else if (found.unmodelled > 0) {
    set(Status::kNoVerdict, "not modelled",
        fmt::format("It has {} {}", Counted(found.unmodelled, "difference"), kUnmodelled));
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

void AddCounts(const Differences& found, std::vector<report::Cell>& cells) {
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
             report::Row& row) {
  const bool mapped = map && map->differs();
  if (mapped || !found.first.empty())
    row.views.push_back({std::move(title), mapped ? map : nullptr, found.first});
}

report::Row TensorRow(const ComparisonReport& comparison, const TensorComparison& tensor,
                      std::string kind) {
  const ProgramTensor& stored = comparison.program->tensors[tensor.tensor];
  const TensorInfo& info = stored.info;
  const Layer* layer = tensor.layer;
  report::Row row{std::move(kind)};
  if (layer == nullptr) {
    row.name = fmt::format("{} tensor {}", row.kind, stored.index);
  } else if (row.kind == "arena") {
    row.name = "arena bytes of " + Describe(*layer);
  } else {
    row.name = OutputName(*layer, stored);
  }
  SetResult(TermsOf(comparison), tensor, row);
  if (row.kind != "arena") row.details = {FormatTensor(stored)};
  if (tensor.dumped()) row.details.push_back("From " + Sources(tensor));
  if (tensor.cumulative.unmodelled > 0 && row.status != Status::kNoVerdict) {
    row.details.push_back(fmt::format(
        "It has {} {}", Counted(tensor.cumulative.unmodelled, "difference"), kUnmodelled));
  }
  if (layer != nullptr) {
    row.layer = layer->index;
    if (!layer->module.empty()) row.details.push_back("In the module " + layer->module);
    if (layer->basis != Basis::kConfirmed && layer->basis != Basis::kUnsupported)
      row.details.push_back(fmt::format("Its rule is {}, not confirmed", Name(layer->basis)));
  }
  row.cells = {layer != nullptr ? report::Cell(int64_t{layer->index}) : report::Cell(),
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
  if (tensor.proof)
    row.cells.insert(row.cells.end(), {report::Cell(), std::string(Name(tensor.proof->standing))});
  if (tensor.isolated) AddView("Isolated", *tensor.isolated, tensor.isolated_map, row);
  AddView("Cumulative", tensor.cumulative, tensor.cumulative_map, row);
  return row;
}

void SetUpRows(const Terms& terms, Document& document) {
  document.table_title = "Layers";
  document.table_legend = fmt::format(
      "Errors are values that differ from {}, by this or any earlier layer's fault. Isolated "
      "errors "
      "are those that the layer makes by itself, on {}. A dash means that there is nothing to "
      "compare.",
      terms.expected, terms.own_inputs);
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
}

// Of the document's last row, which must be that of `tensor`.
report::Section MismatchSection(std::string title, const ComparisonReport& comparison,
                                const TensorComparison& tensor, const Document& document) {
  const Program& program = *comparison.program;
  const ProgramTensor& stored = program.tensors[tensor.tensor];
  const Differences& found = tensor.shown();
  const bool in_frames = tensor.cumulative.differ();
  const bool is_arena = program.memory_map && tensor.tensor == program.memory_map->tensor;
  report::Section section{
      document.rows.back().status, std::move(title), {}, document.rows.size() - 1};
  section.parts = {
      is_arena ? "its working bytes in the arena"
               : fmt::format("tensor {} '{}', {}", stored.index, stored.info.name,
                             Describe(stored.info)),
      "from " + Sources(tensor) + (in_frames ? "" : ", on an input made for this layer"), ""};
  if (const std::optional<WrongChecksum>& crc = found.wrong_checksum; crc && !found.counted()) {
    section.parts.emplace_back(
        fmt::format("CRC-32{}: expected {:08x}, found {:08x}",
                    document.several_frames ? fmt::format(" of frame {}", crc->frame) : "",
                    crc->expected, crc->actual));
    return section;
  }
  Table table({"coordinates", ">expected", ">actual"});
  for (const Difference& difference : found.first) {
    table.Add({FormatPlace(in_frames ? document : Document(), difference),
               Format(difference.expected), Format(difference.actual)});
  }
  section.parts.emplace_back(std::move(table));
  section.parts.emplace_back(fmt::format("{} out of {}, by up to {:g}",
                                         Counted(found.errors, "error"), found.compared,
                                         found.max_abs));
  return section;
}

void AddTensors(const ComparisonReport& comparison, Document& document) {
  const Program& program = *comparison.program;
  for (const TensorComparison& tensor : comparison.operands) {
    const bool constant = program.tensors[tensor.tensor].storage == Storage::kConstant;
    document.rows.push_back(TensorRow(comparison, tensor, constant ? "constant" : "input"));
    if (!tensor.cumulative.differ()) continue;
    document.sections.push_back(
        MismatchSection(constant ? "The device's constant differs from the model's"
                                 : "The device's input differs from the one given",
                        comparison, tensor, document));
    document.AddDigest({""});
  }
  const TensorComparison* first = comparison.first_mismatch();
  for (const auto* tensors : {&comparison.layers, &comparison.arena}) {
    for (const TensorComparison& tensor : *tensors) {
      document.rows.push_back(
          TensorRow(comparison, tensor, tensors == &comparison.arena ? "arena" : "layer"));
      if (&tensor != first) continue;
      report::Section& section = document.sections.emplace_back(MismatchSection(
          "First mismatch: " + Describe(*first->layer), comparison, tensor, document));
      const Witness* witness = tensor.witness();
      if (witness != nullptr && !witness->parameter.empty()) {
        section.parts.emplace_back(
            fmt::format("In layer {}, {}", witness->layer, witness->parameter));
      } else if (const std::vector<int> unseen = comparison.unseen_layers(); !unseen.empty()) {
        section.parts.emplace_back(fmt::format(
            "The cause may also lie in earlier layers that were not wholly compared: {}{}",
            FormatRanges(unseen), TermsOf(comparison).to_see_more));
      }
      section.parts.emplace_back("");
    }
  }
}

void AddErrorCells(const std::optional<Differences>& found, Table::Cells& cells) {
  if (!found) {
    cells.insert(cells.end(), {"-", "-"});
  } else if (found->differ() && !found->counted()) {
    cells.insert(cells.end(), {"some", "?"});
  } else {
    cells.insert(cells.end(), {found->errors, fmt::format("{:g}", found->max_abs)});
  }
}

void AddLayerDigest(const ComparisonReport& comparison, const std::map<int, std::string>& excuses,
                    Document& document) {
  Table table({">layer", "operator", ">tensor", ">compared", ">cumulative", ">max", ">isolated",
               ">max", ""});
  for (const TensorComparison& row : comparison.layers) {
    if (!row.dumped() && !row.proof) continue;
    const bool deviates = (row.isolated && row.isolated->differ()) || row.witness() != nullptr;
    const bool faulty = deviates && !excuses.contains(row.layer->index);
    const bool unmodelled = row.cumulative.unmodelled > 0;
    std::vector<std::string> remarks;
    if (deviates) remarks.emplace_back(faulty ? "faulty" : excuses.at(row.layer->index));
    if (row.proof && !deviates) remarks.push_back(InBrief(*row.proof));
    if (row.tolerance > 0) remarks.push_back(fmt::format("tolerance {:g}", row.tolerance));
    if (unmodelled) remarks.emplace_back(kUnmodelled);
    if (row.dumped() && row.cumulative.compared < row.elements) remarks.emplace_back("in part");
    if (row.cumulative.checksummed > 0) remarks.emplace_back("by CRC-32");
    if (row.cumulative.rounded > 0) remarks.emplace_back("to printed digits");
    if (row.layer->basis != Basis::kConfirmed && row.layer->basis != Basis::kUnsupported)
      remarks.push_back(fmt::format("{} rule", Name(row.layer->basis)));
    if (!row.layer->module.empty()) remarks.push_back("in " + row.layer->module);
    Table::Cells cells = {row.layer->index, row.layer->op,
                          comparison.program->tensors[row.tensor].index, row.cumulative.compared};
    AddErrorCells(row.dumped() ? std::optional(row.cumulative) : std::nullopt, cells);
    AddErrorCells(row.isolated, cells);
    cells.emplace_back(Join(remarks, ", "));
    table.Add(std::move(cells), faulty                                  ? Tone::kBad
                                : row.cumulative.differ() || unmodelled ? Tone::kWarning
                                                                        : Tone::kPlain);
  }
  std::vector<report::Part> parts = {std::move(table)};
  for (const std::string& line : Legend(TermsOf(comparison)))
    parts.emplace_back("  " + line, Tone::kFaint);
  parts.emplace_back("");
  document.AddDigest(std::move(parts));
}

void AddArenaDigest(const ComparisonReport& comparison, Document& document) {
  Table table({">layer", "operator", ">arena bytes", ">differing", ">first at"});
  for (const TensorComparison& row : comparison.arena) {
    const Differences& found = row.cumulative;
    table.Add({row.layer->index, row.layer->op, found.compared, found.errors,
               found.first.empty() ? "" : std::to_string(found.first[0].coordinates[0])},
              found.errors > 0 ? Tone::kBad : Tone::kPlain);
  }
  document.AddDigest(
      {std::move(table),
       {"  Each byte of the arena counts for the layer that wrote it last", Tone::kFaint},
       ""});
}

void AddUncompared(const ComparisonReport& comparison, Document& document) {
  std::set<int> missing;
  for (const TensorComparison& row : comparison.layers) {
    if (!row.dumped() && !row.proof) missing.insert(row.layer->index);
  }
  if (missing.empty()) return;
  document.AddDigest({fmt::format("Not compared: {} {}",
                                  missing.size() == 1 ? "an output of layer" : "outputs of layers",
                                  FormatRanges({missing.begin(), missing.end()}))});
}

// What was compared, and what the verdict rests on.
std::string Summary(const ComparisonReport& comparison) {
  const Coverage coverage = comparison.coverage();
  const std::optional<ProofCounts> proofs = comparison.proofs();
  std::string text =
      proofs ? Describe(*proofs)
             : fmt::format("Compared {} of {} layers, {} of {} elements.", coverage.layers,
                           coverage.of_layers, coverage.elements, coverage.of_elements);
  if (const std::string extent = comparison.Extent(); !extent.empty()) text += " " + extent;
  int64_t tolerated = 0;
  for (const TensorComparison& row : comparison.layers) tolerated += row.cumulative.tolerated;
  if (tolerated > 0)
    text += fmt::format(" The tolerance let {} pass.", Counted(tolerated, "difference"));
  std::set<int> assumed;
  for (const Layer& layer : comparison.program->layers) {
    if (layer.basis == Basis::kAssumed) assumed.insert(layer.index);
  }
  if (!assumed.empty()) {
    text += fmt::format(" This rests on assumed rules in layers {}.",
                        FormatRanges({assumed.begin(), assumed.end()}));
  }
  if (comparison.device_is_assumed)
    text += " The compiled model's simulation rests on an assumed rule.";
  if (const int64_t hazards = std::ssize(comparison.hazards); hazards > 0)
    text += fmt::format(" There {} {}.", hazards == 1 ? "is" : "are", Counted(hazards, "hazard"));
  return text;
}

}  // namespace

Document ToDocument(const ComparisonReport& comparison, const Explained& explained) {
  const Program& program = *comparison.program;
  const Account& account = comparison.account;
  const Verdict verdict = comparison.verdict();
  const std::string summary = Summary(comparison) + explained.remark;
  Document document{.status = verdict == Verdict::kMatch      ? Status::kPass
                              : verdict == Verdict::kMismatch ? Status::kFail
                                                              : Status::kNoVerdict,
                    .verdict = std::string(Name(verdict)),
                    .summary = summary,
                    .reason = comparison.WhyInconclusive(),
                    .facts = {{"Model", program.file},
                              {"Target", program.target},
                              {"Arithmetic", program.arithmetic},
                              {"Frames", std::to_string(comparison.frames)}},
                    .several_frames = comparison.frames > 1};
  SetUpRows(TermsOf(comparison), document);
  if (comparison.proofs()) document.columns.push_back({"proof", "Proof"});
  document.AddDigest({fmt::format("{}: {}, {} arithmetic", program.file,
                                  Counted(comparison.frames, "frame"), program.arithmetic)});
  document.AddNotes(comparison.notes);
  AddWarnings(program.warnings, document);
  document.AddDigest({""});
  AddTranscripts(account, document);
  AddTensors(comparison, document);
  for (report::Row& row : document.rows) {
    const auto excuse = explained.excuses.find(row.layer.value_or(-1));
    if (row.result == "faulty" && excuse != explained.excuses.end()) row.result = excuse->second;
  }
  if (comparison.coverage().layers > 0) AddLayerDigest(comparison, explained.excuses, document);
  if (!comparison.arena.empty()) AddArenaDigest(comparison, document);
  std::vector<int> faulty = comparison.faulty_layers();
  std::erase_if(faulty, [&](int layer) { return explained.excuses.contains(layer); });
  if (!faulty.empty()) {
    document.sections.push_back({.status = document.status,
                                 .title = "Faulty layers",
                                 .parts = {FormatRanges(faulty)},
                                 .run_in = true});
  }
  AddFrameLog(comparison, document);
  if (explained.add_causes) explained.add_causes(document);
  AddUncompared(comparison, document);
  AddAccount(program, account, document);
  AddHazards(comparison.hazards, document);
  document.AddReason();
  AddLimitsOfProofs(comparison, document);
  document.AddDigest({{fmt::format("Verdict: {}. {}", document.verdict, summary),
                       ToneOf(document.status), document.verdict}});
  return document;
}

}  // namespace bittrue
