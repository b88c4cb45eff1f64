// What the outputs would be if one layer had no error.
//
// The quantised layers cannot tell, since the next one would round and clip the exact values again.
// So the float layers run, and each adds the error that its quantised form made in this frame, and
// clips to that one's range. With every error added, this gives the quantised model's own values.
#pragma once

#include "conformance/accuracy/pairing.h"

namespace bittrue::accuracy {

using RealValues = std::map<TensorId, Reals>;  // By the quantised model's tensor.

// The error that each layer of the quantised model adds to what it is given.
class LayerErrors {
 public:
  // Here and below, `session` is the float model's. If that has state, nobody else may use it.
  LayerErrors(const Pairing& pairing, Session& session) : pairing_(pairing), session_(session) {}

  // Both are whole frames, and must stay as they are until the next call.
  void StartFrame(const Values& exact, const Values& actual);

 private:
  friend class ExactLayer;

  // Null if the float layers cannot run on the quantised model's values.
  const std::optional<Reals>& Of(TensorId id);

  const Pairing& pairing_;
  Session& session_;
  const Values *exact_ = nullptr, *actual_ = nullptr;
  std::map<TensorId, std::optional<Reals>> errors_;
};

class ExactLayer {
 public:
  enum class Removed { kAllError, kClipping };

  // `removed` is the error that `tensors` lose. Layers that only pass on values do not clip them to
  // `unclipped`.
  ExactLayer(const Pairing& pairing, Session& session, std::set<TensorId> tensors,
             std::set<TensorId> unclipped, Removed removed);

  // The tensors that this changes in the frame of `errors`. Null if a layer cannot run.
  std::optional<RealValues> Run(LayerErrors& errors);

 private:
  const Pairing& pairing_;
  std::set<TensorId> tensors_, unclipped_;
  Removed removed_;
  Session& session_;
};

}  // namespace bittrue::accuracy
