// Judging each group for all its inputs: by a proof where there is one, and by trials.
#pragma once

#include <set>

#include "conformance/compare/proof.h"
#include "conformance/compare/tolerance.h"
#include "conformance/verify/groups.h"

namespace bittrue::verify {

struct Proofs {
  Partners partners;  // Those given, but for pairs that only happened to have equal values.
  // By the source's tensors. One that was fused away has the proof of its group.
  std::map<TensorId, Proof> of;
  std::set<TensorId> run_alone;  // Those whose group did, and showed no difference.
  std::set<int>
      out_of_reach;  // Indices of layers that differ only on values that never reach them.
  // For each tensor with a witness.
  std::map<TensorId, Group> refuted;
  // The source, with the compiled model's multipliers where they are only derived another way.
  std::shared_ptr<const Program> source;
  std::map<int, int64_t>
      rederived;  // For the index of each such layer, the most that this changes.
};

Proofs ProveGroups(const std::shared_ptr<const Program>& source, Sides sides, Partners partners,
                   const Tolerances& tolerances, uint32_t seed);

}  // namespace bittrue::verify
