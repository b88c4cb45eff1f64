#include "conformance/verify/causes.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace bittrue::verify {
namespace {

struct WeightedLayers {
  std::vector<int> lacking;  // Indices of the source's whose weights the other lacks.
  size_t all = 0;
};

WeightedLayers FindWeights(const Program& source, const Program& compiled) {
  std::set<uint32_t> digests;
  for (const Layer& layer : compiled.layers) digests.insert(layer.weight_digest);
  WeightedLayers found;
  for (const Layer& layer : source.layers) {
    if (layer.weight_digest == 0) continue;
    ++found.all;
    if (!digests.contains(layer.weight_digest)) found.lacking.push_back(layer.index);
  }
  return found;
}

Cause OfWitness(const Witness& witness, int last) {
  if (witness.parameter.empty()) {
    return {"unknown", {last}, false, "it differs on an input that was made for it",
            "--witness DIR writes that input as a case."};
  }
  return {"parameter-differs", {witness.layer}, true, witness.parameter,
          "Check that the file was built from this source, and is whole. If so, the compiler is at "
          "fault; --witness DIR writes a case that shows it."};
}

}  // namespace

bool HaveOtherWeights(const Program& source, const Program& compiled) {
  const WeightedLayers found = FindWeights(source, compiled);
  return found.lacking.size() >= 2 && 3 * found.lacking.size() > 2 * found.all;
}

void AddCauses(const Program& compiled, Verification& result) {
  const ComparisonReport& report = result.comparison;
  std::vector<Cause>& causes = result.diagnosis.causes;
  if (result.is_another_model) {
    const WeightedLayers found = FindWeights(*report.program, compiled);
    causes = {{"another-model", found.lacking, true,
               fmt::format("it was built from another model: the weights differ in {} of {} layers",
                           found.lacking.size(), found.all),
               "Give the source that it was compiled from, or compile this one again."}};
    return;
  }
  for (const TensorComparison& row : report.layers) {
    const Witness* witness = row.witness();
    if (witness == nullptr) continue;
    const auto is_its = [&](int layer) { return layer == row.layer->index || layer == witness->layer; };
    const auto explains = [&](const Cause& cause) {
      return std::ranges::any_of(cause.layers, is_its) &&
             (witness->parameter.empty() || !cause.runtimes.empty());
    };
    if (std::ranges::any_of(causes, explains)) continue;
    std::erase_if(causes, [&](Cause& cause) {
      return std::erase_if(cause.layers, is_its) > 0 && cause.layers.empty();
    });
    causes.push_back(OfWitness(*witness, row.layer->index));
  }
  std::ranges::stable_sort(causes, {}, [](const Cause& cause) {
    return cause.layers.empty() ? -1 : cause.layers[0];
  });
}

}  // namespace bittrue::verify
