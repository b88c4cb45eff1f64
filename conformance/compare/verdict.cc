// What follows from a report's rows.
#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "conformance/compare/compare.h"
#include "conformance/evidence/log_evidence.h"

namespace bittrue {
namespace {

bool HasErrors(const ComparisonReport& report) {
  const auto any = [](const std::vector<TensorComparison>& rows) {
    return std::any_of(rows.begin(), rows.end(),
                       [](const TensorComparison& row) { return row.cumulative.differ(); });
  };
  return any(report.layers) || any(report.operands) || any(report.arena) ||
         report.log.first_wrong_scale() != nullptr;
}

}  // namespace

std::string_view Name(Verdict verdict) {
  constexpr std::array<std::string_view, 3> kNames = {"match", "mismatch", "inconclusive"};
  return kNames[static_cast<size_t>(verdict)];
}

Account ComparisonReport::account() const {
  Account result{.gaps = gaps};
  for (const TensorComparison& row : layers) {
    for (const std::string& source : row.sources)
      result.items.push_back({Account::Use::kUsed, {source}, "", row.tensor, 0, frames});
  }
  for (const UnusedFile& file : unused) {
    result.items.push_back({file.could_be_dump ? Account::Use::kUnread : Account::Use::kNoise,
                            {file.file},
                            file.reason});
  }
  return result;
}

Verdict ComparisonReport::verdict() const {
  if (HasErrors(*this)) return Verdict::kMismatch;
  return WhyInconclusive().empty() ? Verdict::kMatch : Verdict::kInconclusive;
}

std::string ComparisonReport::WhyInconclusive() const {
  if (HasErrors(*this)) return "";
  if (!unfinished.empty()) return unfinished;
  if (!hazards.empty())
    return fmt::format("no value differs, but the model has {}",
                       Counted(std::ssize(hazards), "hazard"));
  const Coverage covered = coverage();
  if (!doubts.empty())
    return "no value differs, but part of the evidence cannot be read: " + Printable(doubts[0]);
  if (covered.elements == 0 && !log.compared_stored_ranges())
    return "nothing was compared: no dump holds a layer's output. " + WhatIsLookedFor();
  if (!require_all) return "";
  if (covered.elements < covered.of_elements) {
    return fmt::format(
        "all layers are required, but only {} of {} elements, in {} of {} layers, were compared",
        covered.elements, covered.of_elements, covered.layers, covered.of_layers);
  }
  const bool rounded = std::any_of(layers.begin(), layers.end(), [](const TensorComparison& row) {
    return row.cumulative.rounded > 0;
  });
  return rounded
             ? "all layers are required, but some floats were compared only to their printed digits"
             : "";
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
  return first;
}

std::vector<int> ComparisonReport::unseen_layers() const {
  const TensorComparison* first = first_mismatch();
  if (first == nullptr) return {};
  std::set<TensorId> needed(first->layer->inputs.begin(), first->layer->inputs.end());
  std::set<int> indices;
  for (auto row = layers.rbegin(); row != layers.rend(); ++row) {
    if (!needed.contains(row->tensor) || row->cumulative.compared == row->elements) continue;
    indices.insert(row->layer->index);
    needed.insert(row->layer->inputs.begin(), row->layer->inputs.end());
  }
  return {indices.begin(), indices.end()};
}

std::vector<int> ComparisonReport::faulty_layers() const {
  std::set<int> indices;
  for (const TensorComparison& row : layers) {
    if (row.isolated && row.isolated->differ()) indices.insert(row.layer->index);
  }
  return {indices.begin(), indices.end()};
}

}  // namespace bittrue
