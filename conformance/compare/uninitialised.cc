#include "conformance/compare/uninitialised.h"

#include <algorithm>
#include <set>

namespace bittrue {

int64_t InitialisedElements(const ProgramTensor& tensor) {
  return tensor.uninitialised
             ? std::count(tensor.uninitialised->begin(), tensor.uninitialised->end(), false)
             : tensor.info.elements();
}

Observation WithoutUninitialised(const ProgramTensor& tensor, Observation seen) {
  if (!tensor.uninitialised) return seen;
  const std::vector<bool>& unset = *tensor.uninitialised;
  if (seen.known.empty()) seen.known.assign(unset.size(), !seen.values.empty());
  for (size_t i = 0; i < unset.size(); ++i) seen.known[i] = seen.known[i] && !unset[i];
  std::erase_if(seen.bounds, [&](const Observation::Bounds& one) { return unset[one.element]; });
  seen.crc32.reset();
  return seen;
}

void AddChecksum(const ProgramTensor& tensor, bool agrees, Differences& found) {
  const int64_t unseen = InitialisedElements(tensor) - found.compared;
  if (found.differ()) return;
  if (agrees) {
    found.checksummed = unseen;
    found.compared += unseen;
  } else {
    found.unmodelled += unseen;
  }
}

const Layer* FirstToLeaveUninitialised(const Program& program) {
  for (const Layer& layer : program.layers) {
    for (const TensorId id : layer.outputs) {
      if (program.tensors[id].uninitialised) return &layer;
    }
  }
  return nullptr;
}

bool FollowsFromUninitialised(const Program& program, TensorId id) {
  std::set<TensorId> reached;
  bool in_state = false;
  // The second pass is for what state carries into the next frame.
  for (int pass = 0; pass < 2; ++pass) {
    for (const Layer& layer : program.layers) {
      const bool reads = std::ranges::any_of(layer.inputs, [&](TensorId input) {
        return program.tensors[input].uninitialised || reached.contains(input);
      });
      in_state |= reads && layer.stateful;
      if (reads || (layer.stateful && in_state))
        reached.insert(layer.outputs.begin(), layer.outputs.end());
    }
  }
  return reached.contains(id);
}

}  // namespace bittrue
