// The walk through a quantised model that both ways of pairing share. They differ in their choice.
#pragma once

#include "conformance/accuracy/pairing.h"

namespace bittrue::accuracy {

// The misfits below which values alone make a pair, with a known scale and without; and below which
// they support a doubtful match of structure.
inline constexpr double kClose = 0.1, kVeryClose = 0.02, kRelated = 0.5;

class PairWalk {
 public:
  PairWalk(Pairing& pairing, const std::vector<Values>& probes);
  virtual ~PairWalk() = default;

  void Walk();

 protected:
  struct Candidate {
    TensorId tensor;
    int depth;
  };
  struct Choice {
    TensorId partner = kNoTensor;
    Layout layout;
    bool guessed = false;
  };

  // Its layer has just run on the probes. Null leaves it unpaired.
  virtual std::optional<Choice> Choose(TensorId id) = 0;

  bool SameSize(TensorId id, TensorId other) const {
    return quantized_.info(id).elements() == original_.info(other).elements();
  }
  bool SameWork(TensorId id, TensorId other) const;
  bool IsReadable(TensorId id, TensorId other) const;
  bool IsFree(TensorId id, TensorId other) const;
  // The free float tensors that follow from the partners of what `id` is computed from.
  std::vector<Candidate> Candidates(TensorId id) const;
  // Fills in the pair's sources and layers.
  void TraceBack(TensorId id, Pair& pair) const;
  Pair Trace(TensorId id, const Choice& choice);
  bool Add(TensorId id, const Choice& choice);
  void RunOnProbes(const Layer& layer);

  Pairing& pairing_;
  const Flow& original_;
  const Flow& quantized_;
  const std::vector<Values>& exact_;
  std::vector<Values> given_;  // The quantised model's: a partner's value where there is one.
  Session session_, float_session_;

  bool IsTaken(TensorId other) const { return taken_.contains(other); }

 private:
  std::set<TensorId> Descendants(const std::set<TensorId>& given, const Layer* last) const;
  void TraceBackFloat(Pair& pair);
  std::optional<Affine> Fit(TensorId id);

  std::vector<Values> whole_;
  std::set<TensorId> taken_;
  std::set<const Layer*> replayed_;
};

}  // namespace bittrue::accuracy
