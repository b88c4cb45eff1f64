// What follows from a report's rows.
#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "conformance/compare/compare.h"

namespace bittrue {
namespace {

bool HasErrors(const std::vector<TensorComparison>& rows) {
  return std::any_of(rows.begin(), rows.end(),
                     [](const TensorComparison& row) { return row.cumulative.errors > 0; });
}

}  // namespace

std::string_view Name(Verdict verdict) {
  constexpr std::array<std::string_view, 3> kNames = {"match", "mismatch", "inconclusive"};
  return kNames[static_cast<size_t>(verdict)];
}

Verdict ComparisonReport::verdict() const {
  if (HasErrors(layers) || HasErrors(operands)) return Verdict::kMismatch;
  return WhyInconclusive().empty() ? Verdict::kMatch : Verdict::kInconclusive;
}

std::string ComparisonReport::WhyInconclusive() const {
  if (HasErrors(layers) || HasErrors(operands)) return "";
  const Coverage covered = coverage();
  if (covered.elements == 0) {
    return "nothing was compared: no dump holds a layer's output. Expected .npy or raw files named "
           "like layer_7, tensor_34 or output_0, or after a tensor";
  }
  if (!require_all) return "";
  if (covered.elements < covered.of_elements) {
    return fmt::format(
        "all layers are required, but only {} of {} elements, in {} of {} layers, were compared",
        covered.elements, covered.of_elements, covered.layers, covered.of_layers);
  }
  return "";
}

Coverage ComparisonReport::coverage() const {
  Coverage result;
  std::set<const Layer*> all, compared;
  for (const TensorComparison& row : layers) {
    all.insert(row.layer);
    if (!row.sources.empty()) compared.insert(row.layer);
    result.elements += row.cumulative.compared;
    result.of_elements += row.elements;
  }
  result.layers = std::ssize(compared);
  result.of_layers = std::ssize(all);
  return result;
}

const TensorComparison* ComparisonReport::first_mismatch() const {
  const TensorComparison* first = nullptr;
  for (const TensorComparison& row : layers) {
    if (row.cumulative.errors == 0) continue;
    if (first == nullptr || row.cumulative.first[0].frame < first->cumulative.first[0].frame)
      first = &row;
  }
  return first;
}

std::vector<int> ComparisonReport::faulty_layers() const {
  std::set<int> indices;
  for (const TensorComparison& row : layers) {
    if (row.isolated && row.isolated->errors > 0) indices.insert(row.layer->index);
  }
  return {indices.begin(), indices.end()};
}

}  // namespace bittrue
