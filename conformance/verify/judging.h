// What the ways to prove or test a group share.
#pragma once

#include "conformance/compare/proof.h"
#include "conformance/steering/random.h"
#include "conformance/verify/groups.h"

namespace bittrue::verify {

// A source layer whose multipliers the compiled model derives in another precision.
struct Rederivation {
  size_t layer = 0;
  Convolution core;   // With those.
  int64_t bound = 0;  // The most that they change an output.
};

// Compares the two parts of one group.
class Judge {
 public:
  using Rederiver = std::function<void(const Rederivation&)>;

  Judge(const Group& group, Sides& sides, double tolerance = 0, Rederiver rederive = {})
      : group_(group), sides_(sides), tolerance_(tolerance), rederive_(std::move(rederive)) {}

  const Group& group() const { return group_; }
  Side& source() const { return sides_.source; }
  Side& compiled() const { return sides_.compiled; }
  double tolerance() const { return tolerance_; }
  // The largest difference so far that the tolerance let pass.
  double tolerated() const { return tolerated_; }

  // From now on the source runs so.
  void Rederive(const Rederivation& rederivation) const {
    if (rederive_) rederive_(rederivation);
  }
  // From now on inputs are clamped to what the layers before can give. Returns whether that is
  // less.
  bool KeepToReachableValues();
  // What is tried of a tensor of the source, which has up to 16 bits.
  Range ValuesTried(TensorId id) const;

  // Runs both. Null if they agree, or if the source does not define a result.
  std::optional<Witness> Try(const Values& inputs);
  // The same without clamping.
  std::optional<Witness> TryAsGiven(const Values& inputs);
  // Whether the last try gave both a result.
  bool compared() const { return compared_; }

 private:
  bool SourceIsDefined() const;

  const Group& group_;
  Sides& sides_;
  double tolerance_, tolerated_ = 0;
  Rederiver rederive_;
  bool compared_ = false;
  std::map<TensorId, Range> reachable_;  // Of those inputs that cannot hold every value.
  Values clamped_;
};

// The sums, with the bias, for which runtimes define a stage: neither the sum nor its left shift
// nor the result leaves 32 bits, unless the sums have 64.
Range DefinedSums(const Convolution& core, int channel);

// Each gives null where its way does not fit the group, or settles nothing.

// Layers that only move values.
std::optional<Proof> ProveCopies(Judge& judge);
// A function of one value of up to 16 bits or of two of 8, by trying them all.
std::optional<Proof> ProveElementwise(Judge& judge);
// A sum of products or a pooling, with any padding before it and any tables after it.
std::optional<Proof> ProveWindows(Judge& judge, Random& random);

// An input that shows a wrong bias or multiplier, in convolutions that were split or merged.
std::optional<Witness> FindWrongStage(Judge& judge, Random& random);
// An input of an 8-bit softmax that shows a wrong entry in the compiled model's table.
std::optional<Witness> FindWrongExponential(Judge& judge, Random& random);

}  // namespace bittrue::verify
