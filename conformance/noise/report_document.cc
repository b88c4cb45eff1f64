#include <fmt/format.h>

#include <algorithm>

#include "base/lists.h"
#include "base/text.h"
#include "conformance/diagnose/report.h"
#include "conformance/noise/report.h"
#include "conformance/report/document_parts.h"

namespace bittrue {
namespace noise {
namespace {

using report::Document;
using report::Status;

constexpr const char* kLegend =
    "Errors are in quantisation steps of the compiled layer's output, with both layers on the same "
    "inputs. The allowance is the largest error that the scales explain. Both are shown for the "
    "worst value.";

std::string CompiledLayers(const LayerNoise& noise) {
  return Join(
      Mapped(noise.compiled,
             [](const Layer* layer) { return fmt::format("{} {}", layer->index, layer->op); }),
      ", ");
}

std::string Excess(const TensorComparison& tensor, const LayerNoise& noise) {
  return fmt::format(
      "{} of {} are further off than the scales explain: {:.3g} steps where {:.3g} are allowed",
      tensor.cumulative.errors, Counted(tensor.cumulative.compared, "value"), noise.error,
      noise.allowance);
}

report::Row ResultOf(const TensorComparison& tensor, const LayerNoise& noise) {
  using enum LayerNoise::Standing;
  const auto row = [](Status status, std::string result, std::string message) {
    return report::Row{"layer", "", status, std::move(result), std::move(message)};
  };
  if (noise.standing == kBeyond) return row(Status::kFail, "faulty", Excess(tensor, noise));
  if (noise.standing == kNotJudged)
    return row(Status::kNoVerdict, "not judged", "It was not judged: " + noise.remark);
  if (noise.standing == kOnCpu)
    return row(Status::kNote, "on the CPU", "The CPU runs the source's own operator");
  if (noise.standing == kWithin) {
    return row(Status::kPass, "within noise",
               fmt::format("It is off by {:.3g} steps where {:.3g} are allowed", noise.error,
                           noise.allowance));
  }
  const Proof proof = tensor.proof.value_or(Proof());
  const std::string with =
      fmt::format("with layer {}", proof.judged_with.value_or(tensor.layer->index));
  return proof.standing == Proof::Standing::kWrong
             ? row(Status::kWarning, "in a faulty group", "It was judged " + with)
             : row(Status::kPass, "fused", "It was judged " + with);
}

report::Row RowOf(const NoiseVerification& verification, size_t k) {
  const TensorComparison& tensor = verification.comparison.layers[k];
  const LayerNoise& noise = verification.noise[k];
  const ProgramTensor& stored = verification.comparison.program->tensors[tensor.tensor];
  report::Row row = ResultOf(tensor, noise);
  row.name = OutputName(*tensor.layer, stored);
  row.layer = tensor.layer->index;
  row.details = {FormatTensor(stored)};
  if (!noise.compiled.empty()) row.details.push_back("Compiled as " + CompiledLayers(noise));
  std::string causes;
  for (const Cause& cause : verification.diagnosis.causes) {
    if (std::ranges::count(cause.layers, tensor.layer->index) == 0) continue;
    row.details.insert(row.details.begin(), CauseTitle({cause.id, {*row.layer}, cause.confirmed}));
    causes = cause.id + (Standing(cause) == "possible" ? " (possible)" : "");
  }
  const auto figure = [&](double value) {
    return noise.measured ? report::Cell(value) : report::Cell();
  };
  row.cells = {int64_t{tensor.layer->index},
               tensor.layer->op,
               int64_t{stored.index},
               stored.info.name,
               std::string(Name(stored.info.type)),
               ToString(stored.info.shape),
               CompiledLayers(noise),
               tensor.cumulative.compared,
               tensor.dumped() ? report::Cell(tensor.cumulative.errors) : report::Cell(),
               figure(noise.rms),
               figure(noise.error),
               figure(noise.allowance),
               figure(noise.used),
               figure(100 * noise.saturated),
               causes};
  if (tensor.cumulative.differ())
    row.views.push_back({"Beyond the allowance", tensor.isolated_map, tensor.cumulative.first});
  return row;
}

void AddFirstMismatch(const NoiseVerification& verification, Document& document) {
  const ComparisonReport& comparison = verification.comparison;
  const TensorComparison* first = comparison.first_mismatch();
  if (first == nullptr) return;
  const size_t k = first - comparison.layers.data();
  const ProgramTensor& stored = comparison.program->tensors[first->tensor];
  Table table({"coordinates", ">source", ">compiled"});
  for (const Difference& difference : first->cumulative.first)
    table.Add({FormatPlace(document, difference), Format(difference.expected),
               Format(difference.actual)});
  document.sections.push_back(
      {Status::kFail,
       "First mismatch: " + Describe(*first->layer),
       {fmt::format("tensor {} '{}', {}", stored.index, stored.info.name, Describe(stored.info)),
        "compiled as " + CompiledLayers(verification.noise[k]), "", std::move(table),
        Excess(*first, verification.noise[k]), ""},
       k});
}

void AddTable(const NoiseVerification& verification, Document& document) {
  if (verification.noise.empty()) return;
  Table table({">layer", "operator", "compiled as", ">rms", ">error", ">allowed", ">used",
               ">saturated", ""});
  for (size_t k = 0; k < verification.noise.size(); ++k) {
    const TensorComparison& tensor = verification.comparison.layers[k];
    const LayerNoise& noise = verification.noise[k];
    const report::Row& row = document.rows[k];
    const auto figure = [&](double value) {
      return noise.measured ? fmt::format("{:.2f}", value) : "-";
    };
    const std::optional<int> with = tensor.proof ? tensor.proof->judged_with : std::nullopt;
    table.Add({tensor.layer->index, tensor.layer->op, with ? "" : CompiledLayers(noise),
               figure(noise.rms), figure(noise.error), figure(noise.allowance),
               noise.measured ? fmt::format("{:.0f}%", 100 * noise.used) : "-",
               noise.measured ? fmt::format("{:.1f}%", 100 * noise.saturated) : "-",
               with                          ? fmt::format("judged with layer {}", *with)
               : row.status == Status::kPass ? ""
                                             : row.result},
              row.status >= Status::kWarning ? ToneOf(row.status) : Tone::kPlain);
  }
  document.AddDigest(
      {std::move(table),
       {"  Errors are in quantisation steps of the compiled layer's output, with both layers on "
        "the same inputs",
        Tone::kFaint},
       {"  error, allowed: the worst value's error, and the most that the scales explain for it",
        Tone::kFaint},
       {"  used: that error as a share of what is allowed, leaving the final rounding out of both",
        Tone::kFaint},
       ""});
}

void AddCauses(const NoiseVerification& verification, Document& document) {
  const std::vector<int> faulty = verification.comparison.faulty_layers();
  if (!faulty.empty()) {
    document.sections.push_back({.status = Status::kFail,
                                 .title = "Faulty layers",
                                 .parts = {FormatRanges(faulty)},
                                 .run_in = true});
  }
  for (const Cause& cause : verification.diagnosis.causes) {
    const std::vector<std::string> lines = CauseLines(cause);
    const auto row = std::ranges::find(document.rows, cause.layers[0], &report::Row::layer);
    document.sections.push_back({.status = cause.confirmed ? Status::kFail : Status::kWarning,
                                 .title = CauseTitle(cause),
                                 .parts = {lines.begin(), lines.end()},
                                 .row = row - document.rows.begin(),
                                 .urgency = 1});
  }
}

std::string Summary(const NoiseVerification& verification) {
  using enum LayerNoise::Standing;
  const ComparisonReport& comparison = verification.comparison;
  std::map<const Layer*, LayerNoise::Standing> worst;
  for (size_t k = 0; k < verification.noise.size(); ++k) {
    const TensorComparison& row = comparison.layers[k];
    const bool is_wrong = row.proof && row.proof->standing == Proof::Standing::kWrong;
    const auto standing = verification.noise[k].standing;
    auto& kept = worst[row.layer];
    kept = std::max(kept, is_wrong ? kBeyond : standing == kFused ? kWithin : standing);
  }
  std::map<LayerNoise::Standing, int> counts;
  for (const auto& [layer, standing] : worst) ++counts[standing];
  std::string text = fmt::format("Of {}: {} within quantisation noise",
                                 Counted(std::ssize(worst), "layer"), counts[kWithin]);
  if (counts[kBeyond] > 0) text += fmt::format(", {} wrong", counts[kBeyond]);
  if (counts[kOnCpu] > 0) text += fmt::format(", {} on the CPU", counts[kOnCpu]);
  text += fmt::format(", {} not judged.", counts[kNotJudged]);
  if (worst.empty()) text = "No layer was judged.";
  if (comparison.device_is_assumed)
    text += " The second model's simulation uses arithmetic that is assumed, not confirmed.";
  return text;
}

}  // namespace
}  // namespace noise

report::Document ToDocument(const NoiseVerification& verification) {
  using report::Status;
  const ComparisonReport& comparison = verification.comparison;
  const Verdict verdict = comparison.verdict();
  report::Document document{.status = verdict == Verdict::kMatch      ? Status::kPass
                                      : verdict == Verdict::kMismatch ? Status::kFail
                                                                      : Status::kNoVerdict,
                            .verdict = std::string(Name(verdict)),
                            .summary = noise::Summary(verification),
                            .reason = comparison.WhyInconclusive(),
                            .facts = {{"Model", comparison.program->file},
                                      {"Target", verification.compiled->target},
                                      {"Frames", std::to_string(comparison.frames)}},
                            .table_title = "Layers",
                            .table_legend = noise::kLegend,
                            .columns = {{"index"},
                                        {"op"},
                                        {"tensor"},
                                        {"name"},
                                        {"dtype"},
                                        {"shape", "Shape"},
                                        {"compiled_layers", "Compiled as"},
                                        {"compared"},
                                        {"errors", "Values beyond"},
                                        {"rms", "RMS"},
                                        {"error", "Error"},
                                        {"allowance", "Allowance"},
                                        {"used", "Share used"},
                                        {"saturated_percent", "Saturated, %"},
                                        {"cause", "Cause"}},
                            .charts = {{"Error in steps", "error", "", true},
                                       {"Share of the allowance", "used", "", true}},
                            .several_frames = comparison.frames > 1,
                            .overlay_column = "errors"};
  document.AddDigest({fmt::format("{}: {}, in real numbers", comparison.program->file,
                                  Counted(comparison.frames, "frame"))});
  document.AddNotes(comparison.notes);
  AddWarnings(comparison.program->warnings, document);
  document.AddDigest({""});
  for (size_t k = 0; k < verification.noise.size(); ++k)
    document.rows.push_back(noise::RowOf(verification, k));
  noise::AddFirstMismatch(verification, document);
  noise::AddTable(verification, document);
  noise::AddCauses(verification, document);
  AddHazards(comparison.hazards, document);
  document.AddReason();
  document.AddDigest({{fmt::format("Verdict: {}. {}", document.verdict, document.summary),
                       ToneOf(document.status), document.verdict}});
  return document;
}

}  // namespace bittrue
