// The verdict, and what else follows from a report's rows. docs/commands.md has the rule.
#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "conformance/compare/compare.h"
#include "conformance/compare/uninitialised.h"
#include "conformance/evidence/logs/log_evidence.h"
#include "conformance/report/table.h"

namespace bittrue {
namespace {

bool IsMismatch(const ComparisonReport& report) {
  const auto any = [](const std::vector<TensorComparison>& rows) {
    return std::ranges::any_of(rows,
                               [](const TensorComparison& row) { return row.shown().differ(); });
  };
  return any(report.layers) || any(report.operands) || any(report.arena) ||
         report.log.first_wrong_scale() != nullptr || !report.hazards.empty();
}

// With their numbers. An output that no layer writes is an input or a constant.
std::vector<std::pair<size_t, const TensorComparison*>> OutputRows(const ComparisonReport& report) {
  std::map<TensorId, const TensorComparison*> rows;
  for (const TensorComparison& row : report.layers) rows[row.tensor] = &row;
  std::vector<std::pair<size_t, const TensorComparison*>> outputs;
  for (size_t k = 0; k < report.program->outputs.size(); ++k) {
    const auto row = rows.extract(report.program->outputs[k]);
    if (row && row.mapped()->elements > 0) outputs.emplace_back(k, row.mapped());
  }
  return outputs;
}

// Each condition of a match gives the reason why it does not hold, or nothing.

std::string DeviceDidNotFail(const ComparisonReport& report) {
  if (report.account.failures.empty()) return report.unfinished;
  const Account::Failure& failure = report.account.failures[0];
  const Account::Item* last = nullptr;
  for (const Account::Item* item : report.account.With(Account::Use::kUsed)) {
    if (item->location.file == failure.location.file &&
        item->location.last_line < failure.location.line &&
        (last == nullptr || item->location.last_line > last->location.last_line))
      last = item;
  }
  return fmt::format("the device reported a failure at {}, '{}'{}", failure.location.ToString(),
                     Printable(failure.text),
                     last == nullptr ? ""
                                     : ". The last to arrive was " +
                                           DescribeTensor(*report.program, last->tensor));
}

// With `partial`, the user may leave such a layer out. A dump of it is then still unread.
std::string EveryLayerWasSimulated(const ComparisonReport& report) {
  const std::vector<Layer>& layers = report.program->layers;
  const auto layer = std::ranges::find(layers, Basis::kUnsupported, &Layer::basis);
  if (layer == layers.end() || report.partial || report.judged == Judged::kSetOfDumps) return "";
  return fmt::format(
      "{} cannot be simulated: {}. To judge only what comes before it, dump only that and give "
      "--partial",
      Describe(*layer), Printable(layer->not_simulated));
}

std::string NothingIsUnread(const ComparisonReport& report) {
  const std::vector<const Account::Item*> unread = report.account.With(Account::Use::kUnread);
  if (unread.empty()) return "";
  const bool nothing_known = report.coverage().elements == 0 && unread[0]->location.line == 0 &&
                             unread[0]->reason.starts_with("nothing");
  return fmt::format("{} that might be the device's {} not used. {}: {}{}",
                     unread.size() == 1 ? "something" : Counted(std::ssize(unread), "item"),
                     unread.size() == 1 ? "was" : "were", Printable(unread[0]->location.ToString()),
                     Printable(unread[0]->reason), nothing_known ? ". " + WhatIsLookedFor() : "");
}

std::string SomethingWasCompared(const ComparisonReport& report) {
  const bool in_arena = std::ranges::any_of(
      report.arena, [](const TensorComparison& row) { return row.cumulative.compared > 0; });
  if (report.coverage().elements > 0 || in_arena || report.log.compared_stored_ranges()) return "";
  if (report.coverage().of_elements == 0 && report.coverage().layers > 0)
    return "nothing was compared: the layers' outputs are empty";
  return "nothing was compared: no dump holds a layer's output. " + WhatIsLookedFor();
}

std::string NothingFollowsFromUninitialised(const ComparisonReport& report) {
  const Program& program = *report.program;
  const Layer* source = FirstToLeaveUninitialised(program);
  if (source == nullptr) return "";
  for (const TensorComparison& row : report.layers) {
    if (row.cumulative.unmodelled == 0 || row.layer->unmodelled ||
        !DependsOnUninitialised(program, row.tensor))
      continue;
    return fmt::format(
        "{} differs, but that may follow from the cells that {} leaves uninitialised. To judge it, "
        "compare the simulation with a dump of all values of every such layer",
        Describe(*row.layer), Describe(*source));
  }
  return "";
}

std::string AllAgrees(const ComparisonReport& report) {
  std::set<int> layers;
  for (const TensorComparison& row : report.layers) {
    if (row.cumulative.unmodelled > 0) layers.insert(row.layer->index);
  }
  if (layers.empty()) return "";
  const std::string where = FormatRanges("layer", {layers.begin(), layers.end()});
  for (const TensorComparison& row : report.layers) {
    if (row.cumulative.unmodelled > 0) break;
    if (row.dumped() || !row.layer->unmodelled || !row.layer->unmodelled->spreads) continue;
    return fmt::format(
        "values differ in {}, but that may follow from {}, which is not modelled to the bit{}",
        where, Describe(*row.layer),
        report.judged == Judged::kSecondModel
            ? ""
            : ". Dump that too, and the simulation goes on from there");
  }
  return fmt::format(
      "values differ in {}, but bittrue only approximates what is computed there, and they are "
      "within its known error. To accept that, give a --tolerance",
      where);
}

std::string EveryOutputWasSeen(const ComparisonReport& report) {
  constexpr char kWayOut[] =
      ". If only some layers or frames were dumped on purpose, give --partial";
  if (report.partial) return "";
  for (const auto& [number, row] : OutputRows(report)) {
    if (row->frames_seen == report.frames) continue;
    return fmt::format("output {}, of {}, was {}{}", number, Describe(*row->layer),
                       row->frames_seen == 0 ? "not seen"
                                             : fmt::format("seen in {} of {} frames",
                                                           row->frames_seen, report.frames),
                       kWayOut);
  }
  return report.incomplete.empty() ? "" : Printable(report.incomplete) + kWayOut;
}

std::string AllThatIsRequiredWasSeen(const ComparisonReport& report) {
  if (!report.require_all) return "";
  const Coverage covered = report.coverage();
  if (covered.elements < covered.of_elements) {
    return fmt::format(
        "all layers are required, but only {} of {} elements, in {} of {} layers, were compared",
        covered.elements, covered.of_elements, covered.layers, covered.of_layers);
  }
  const bool rounded = std::ranges::any_of(
      report.layers, [](const TensorComparison& row) { return row.cumulative.rounded > 0; });
  return rounded
             ? "all layers are required, but some floats were compared only to their printed digits"
             : "";
}

}  // namespace

std::string_view Name(Verdict verdict) {
  constexpr std::array<std::string_view, 3> kNames = {"match", "mismatch", "inconclusive"};
  return kNames[static_cast<size_t>(verdict)];
}

std::string_view Name(Proof::Standing standing) {
  constexpr std::array<std::string_view, 3> kNames = {"wrong", "tested", "proved"};
  return kNames[static_cast<size_t>(standing)];
}

Verdict ComparisonReport::verdict() const {
  if (IsMismatch(*this)) return Verdict::kMismatch;
  return WhyInconclusive().empty() ? Verdict::kMatch : Verdict::kInconclusive;
}

std::string ComparisonReport::WhyInconclusive() const {
  if (IsMismatch(*this)) return "";
  for (const auto condition :
       {DeviceDidNotFail, EveryLayerWasSimulated, NothingIsUnread, NothingFollowsFromUninitialised,
        SomethingWasCompared, AllAgrees, EveryOutputWasSeen, AllThatIsRequiredWasSeen}) {
    if (std::string reason = condition(*this); !reason.empty()) return reason;
  }
  return "";
}

std::string ComparisonReport::Extent() const {
  int64_t values = 0, compared = 0, checksummed = 0, fewest_frames = frames;
  for (const auto& [number, row] : OutputRows(*this)) {
    values += row->elements;
    compared += row->cumulative.compared;
    checksummed += row->cumulative.checksummed;
    fewest_frames = std::min(fewest_frames, row->frames_seen);
  }
  if (compared == values && checksummed == 0) return "";
  if (compared == 0) return "No output was seen.";
  return fmt::format("Of the outputs, {} of {} were seen{}{}.", compared, Counted(values, "value"),
                     checksummed == 0 ? ""
                     : checksummed == compared
                         ? ", by checksum"
                         : fmt::format(", {} of them by checksum", checksummed),
                     frames > 1 && fewest_frames < frames
                         ? fmt::format(", in {} of {} frames", fewest_frames, frames)
                         : "");
}

Coverage ComparisonReport::coverage() const {
  Coverage result;
  std::set<const Layer*> all, compared;
  for (const TensorComparison& row : layers) {
    all.insert(row.layer);
    if (row.dumped() && (row.cumulative.compared > 0 || row.elements == 0))
      compared.insert(row.layer);
    result.elements += row.cumulative.compared;
    result.of_elements += row.elements;
  }
  result.layers = std::ssize(compared);
  result.of_layers = std::ssize(all);
  return result;
}

std::optional<ProofCounts> ComparisonReport::proofs() const {
  std::map<const Layer*, std::optional<Proof::Standing>> weakest;
  for (const TensorComparison& row : layers) {
    std::optional<Proof::Standing>& standing = weakest[row.layer];
    if (row.proof) standing = std::min(standing.value_or(row.proof->standing), row.proof->standing);
  }
  ProofCounts counts;
  for (const auto& [layer, standing] : weakest) {
    ++(!standing                              ? counts.not_compared
       : standing == Proof::Standing::kProved ? counts.proved
       : standing == Proof::Standing::kTested ? counts.tested
                                              : counts.wrong);
  }
  return std::cmp_equal(counts.not_compared, weakest.size()) ? std::nullopt : std::optional(counts);
}

const TensorComparison* ComparisonReport::first_mismatch() const {
  const auto moment = [](const TensorComparison& row) {
    return std::pair(row.cumulative.first_frame(), row.layer);
  };
  const TensorComparison* first = nullptr;
  for (const std::vector<TensorComparison>* rows : {&layers, &arena}) {
    for (const TensorComparison& row : *rows) {
      if (row.cumulative.differ() && (first == nullptr || moment(row) < moment(*first)))
        first = &row;
    }
  }
  const auto refuted = std::ranges::find_if(layers, &TensorComparison::witness);
  const bool is_earlier =
      refuted != layers.end() && (first == nullptr || refuted->layer < first->layer);
  return is_earlier ? &*refuted : first;
}

std::vector<int> ComparisonReport::unseen_layers() const {
  const TensorComparison* first = first_mismatch();
  if (first == nullptr) return {};
  std::set<TensorId> needed(first->layer->inputs.begin(), first->layer->inputs.end());
  std::set<int> indices;
  for (auto row = layers.rbegin(); row != layers.rend(); ++row) {
    if (!needed.contains(row->tensor) || row->cumulative.compared == row->elements ||
        (judged != Judged::kSetOfDumps && !row->layer->not_simulated.empty()))
      continue;
    indices.insert(row->layer->index);
    needed.insert(row->layer->inputs.begin(), row->layer->inputs.end());
  }
  return {indices.begin(), indices.end()};
}

std::vector<int> ComparisonReport::faulty_layers() const {
  std::set<int> indices;
  for (const TensorComparison& row : layers) {
    if (row.isolated && row.isolated->differ()) indices.insert(row.layer->index);
    if (row.witness() != nullptr) indices.insert(row.witness()->layer);
  }
  return {indices.begin(), indices.end()};
}

}  // namespace bittrue
