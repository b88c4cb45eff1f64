#include "conformance/verify/causes.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "conformance/faults/fault.h"

namespace bittrue::verify {
namespace {

constexpr char kBlameTheBuild[] =
    "Check that the file was built from this source, and is whole. If so, the compiler is at "
    "fault; --witness DIR writes a case that shows it.";

bool HasWeights(const Layer& layer) { return layer.weight_digest != 0; }

// Digests add up, and a compiler may make several layers of one.
std::set<uint32_t> DigestsOfRuns(const Program& program) {
  constexpr size_t kLongestRun = 16;
  std::set<uint32_t> digests;
  std::vector<uint32_t> runs;
  for (const Layer& layer : program.layers) {
    if (!HasWeights(layer)) continue;
    if (runs.size() == kLongestRun) runs.erase(runs.begin());
    runs.push_back(0);
    for (uint32_t& run : runs) digests.insert(run += layer.weight_digest);
  }
  return digests;
}

template <class Predicate>
void DropLayers(std::vector<Cause>& causes, Predicate is_dropped) {
  std::erase_if(causes, [&](Cause& cause) {
    for (const int layer : cause.layers) {
      const std::string about = fmt::format("layer {}: ", layer);
      if (is_dropped(layer))
        std::erase_if(cause.hints,
                      [&](const std::string& hint) { return hint.starts_with(about); });
    }
    return std::erase_if(cause.layers, is_dropped) > 0 && cause.layers.empty();
  });
}

// One input does not confirm it.
std::optional<Cause> OfRuntime(const Witness& witness, const Part& part, Side* other) {
  try {
    if (other == nullptr || !std::ranges::equal(other->Run(part, witness.values), witness.actual))
      return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
  const std::string& arithmetic = other->program().arithmetic;
  return Cause{.id = "runtime-arithmetic",
               .layers = {witness.layer},
               .summary = fmt::format(
                   "it computes as {} does, on the input that shows the difference", arithmetic),
               .advice = fmt::format("Give --arithmetic {} to run the source as that runtime does.",
                                     arithmetic),
               .runtimes = {arithmetic}};
}

Cause OfWitness(const Witness& witness, int last) {
  if (witness.parameter.empty()) {
    return {"unknown",
            {last},
            false,
            "it differs on an input that was made for it",
            "--witness DIR writes that input as a case."};
  }
  return {"parameter-differs", {witness.layer}, true, witness.parameter, kBlameTheBuild};
}

}  // namespace

std::vector<int> FindOtherWeights(const Program& source, const Program& compiled,
                                  const Proofs& proofs) {
  const std::set<uint32_t> digests = DigestsOfRuns(compiled);
  std::vector<int> lacking;
  for (const Layer& layer : source.layers) {
    if (HasWeights(layer) && !digests.contains(layer.weight_digest) &&
        !proofs.run_alone.contains(layer.outputs[0]))
      lacking.push_back(layer.index);
  }
  const bool are_most =
      3 * std::ssize(lacking) > 2 * std::ranges::count_if(source.layers, HasWeights);
  return are_most && lacking.size() >= 2 ? lacking : std::vector<int>();
}

void AddCauses(const std::map<TensorId, Group>& refuted, const std::function<Side*()>& as_compiled,
               Verification& result) {
  const ComparisonReport& report = result.comparison;
  std::vector<Cause>& causes = result.diagnosis.causes;
  if (!result.other_weights.empty()) {
    causes = {
        {"another-model", result.other_weights, true,
         fmt::format(
             "it was built from another model: the weights differ in {} of {} layers that have any",
             result.other_weights.size(),
             std::ranges::count_if(report.program->layers, HasWeights)),
         "Give the source that it was compiled from, or compile this one again."}};
    return;
  }
  // On few wrong values diagnosis may prefer another arithmetic, in which right layers seem wrong.
  std::set<int> wrong;
  for (const TensorComparison& row : report.layers) {
    if (!row.proof || row.proof->standing == Proof::Standing::kWrong)
      wrong.insert(row.layer->index);
  }
  DropLayers(causes, [&](int layer) { return !wrong.contains(layer); });
  // Diagnosis would have the user look at a device's kernels and memory.
  for (Cause& cause : causes) {
    if (cause.runtimes.empty() && (cause.id == "unknown" || PartOf(cause.id)))
      cause.advice = kBlameTheBuild;
  }
  for (const TensorComparison& row : report.layers) {
    const Witness* witness = row.witness();
    if (witness == nullptr) continue;
    const auto is_its = [&](int layer) {
      return layer == row.layer->index || layer == witness->layer;
    };
    const auto explains = [&](const Cause& cause) {
      return std::ranges::any_of(cause.layers, is_its) &&
             (witness->parameter.empty() || (cause.confirmed && !cause.runtimes.empty()));
    };
    if (std::ranges::any_of(causes, explains)) continue;
    DropLayers(causes, is_its);
    causes.push_back(OfRuntime(*witness, refuted.at(row.tensor).source, as_compiled())
                         .value_or(OfWitness(*witness, row.layer->index)));
  }
  std::ranges::stable_sort(
      causes, {}, [](const Cause& cause) { return cause.layers.empty() ? -1 : cause.layers[0]; });
}

}  // namespace bittrue::verify
