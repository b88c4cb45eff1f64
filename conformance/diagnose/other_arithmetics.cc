#include "conformance/diagnose/other_arithmetics.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace bittrue {

std::map<TensorId, TensorId> SameTensors(const Program& from, const Program& to) {
  std::map<TensorId, TensorId> ids;
  const auto pair = [&](const std::vector<TensorId>& theirs, const std::vector<TensorId>& ours) {
    Require(theirs.size() == ours.size(), "its layers differ");
    for (size_t k = 0; k < ours.size(); ++k) ids[theirs[k]] = ours[k];
  };
  pair(from.inputs, to.inputs);
  Require(from.layers.size() == to.layers.size(), "its layers differ");
  for (size_t k = 0; k < to.layers.size(); ++k) pair(from.layers[k].outputs, to.layers[k].outputs);
  return ids;
}

Evidence Reattached(Evidence evidence, const Program& from, const Program& to) {
  std::map<TensorId, TensorId> ids = SameTensors(from, to);
  for (auto& [id, dumps] : std::exchange(evidence.dumps, {})) {
    // The rest are constants, which keep the place that the model's file gives them.
    const TensorId same = ids.contains(id) ? ids[id] : id;
    Require(same < std::ssize(to.tensors) && to.info(same).bytes() == from.info(id).bytes(),
            "its tensors differ");
    evidence.dumps[same] = std::move(dumps);
  }
  return evidence;
}

void ForEachArithmetic(const ObservedRun& run, const Recompile& recompile,
                       const std::function<bool(const ObservedRun&)>& visit) {
  std::vector<std::string> names = run.program->arithmetics;
  std::erase(names, run.program->arithmetic);
  names.insert(names.begin(), run.program->arithmetic);
  for (const std::string& name : names) {
    try {
      const auto program = name == names[0] ? run.program : recompile(name);
      if (!visit({program, run.inputs, Reattached(run.evidence, *run.program, *program)})) return;
    } catch (const Error&) {
      continue;  // That runtime cannot run the model, so it is not the device's.
    }
  }
}

bool Reproduces(const ObservedRun& run) {
  ComparisonReport report = Compare(run.program, run.inputs, run.evidence, {.partial = true});
  report.account.failures.clear();  // A crash says nothing of the values before it.
  return report.verdict() == Verdict::kMatch;
}

std::vector<std::string> FittingArithmetics(const ObservedRun& run, const Recompile& recompile) {
  std::vector<std::string> names;
  ForEachArithmetic(run, recompile, [&](const ObservedRun& other) {
    if (Reproduces(other)) names.push_back(other.program->arithmetic);
    return true;
  });
  return names;
}

}  // namespace bittrue
