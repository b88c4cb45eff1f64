// What the ways to prove or test a group share.
#pragma once

#include "conformance/compare/proof.h"
#include "conformance/steering/random.h"
#include "conformance/verify/groups.h"

namespace bittrue::verify {

// A source layer whose multipliers the compiled model derives in another precision.
struct Rederivation {
  size_t layer = 0;
  Convolution core;  // With those.
};

struct Finding {
  Proof proof;
  std::optional<Rederivation> rederivation;
};

// Holds the two parts of one group to each other.
class Judge {
 public:
  Judge(const Group& group, Sides& sides, double tolerance)
      : group_(group), sides_(sides), tolerance_(tolerance) {}

  const Group& group() const { return group_; }
  Side& source() const { return sides_.source; }
  Side& compiled() const { return sides_.compiled; }
  double tolerance() const { return tolerance_; }
  // The largest difference so far that the tolerance let pass.
  double tolerated() const { return tolerated_; }

  // Runs both. Null if they agree, or if the source does not define a result.
  std::optional<Witness> Try(const Values& inputs);
  // Whether the last try gave both a result.
  bool compared() const { return compared_; }

 private:
  bool SourceIsDefined() const;

  const Group& group_;
  Sides& sides_;
  double tolerance_, tolerated_ = 0;
  bool compared_ = false;
};

// The sums, with the bias, for which runtimes define a stage: neither the sum nor its left shift
// nor the result leaves 32 bits, unless the sums have 64.
Range DefinedSums(const Convolution& core, int channel);

// Each gives null where its way does not fit the group, or settles nothing.

// Layers that only move values.
std::optional<Finding> ProveCopies(Judge& judge);
// A function of one value of up to 16 bits or of two of 8, by trying them all.
std::optional<Finding> ProveElementwise(Judge& judge);
// A sum of products or a pooling, with any padding before it and any tables after it.
std::optional<Finding> ProveWindows(Judge& judge, Random& random);

}  // namespace bittrue::verify
