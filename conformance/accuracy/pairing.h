// Which tensor of the float model each tensor of the quantised one stands for.
//
// The quantised model is walked in order. A layer's candidates are the float layers that follow
// from the partners of its inputs, and one of the same kind and size wins. Values choose between
// equal branches, and pair what only one model has fused. For that each layer runs on the float
// model's values, so a bad layer does not hide those behind it.
#pragma once

#include <map>
#include <set>

#include "conformance/accuracy/flow.h"
#include "conformance/accuracy/layout.h"
#include "conformance/accuracy/loss.h"

namespace bittrue::accuracy {

struct Pair {
  TensorId partner = kNoTensor;
  Coding coding;
  bool fitted = false;
  Layout layout;
  bool guessed = false;  // Neither values, a name nor the way from its sources show the partner.
  std::set<TensorId> sources;     // The nearest paired tensors that it is computed from.
  std::set<size_t> layers;        // The positions of the layers between those and it.
  std::set<size_t> float_layers;  // The same, between their partners and its own.

  // In real units, and in the partner's order.
  Reals Read(ByteSpan stored) const;
  // The same without a copy, unless the order differs. Then that lies in `turned`.
  CodedValues View(ByteSpan stored, Bytes& turned) const;
};

struct Pairing {
  Flow original, quantized;
  std::map<TensorId, Pair> pairs;  // By the quantised model's tensor; its inputs too.

  // The partner's value in `exact`, stored as the quantised model would.
  Bytes Ideal(TensorId id, const Values& exact) const;
  void Ideal(TensorId id, const Values& exact, Bytes& stored) const;  // Reuses the memory.
  // What the float layers of a pair make of its sources' values in `given`. `session` is the float
  // model's. Null if they cannot run on those.
  std::optional<Reals> Replay(const Pair& pair, const Values& exact, const Values& given,
                              Session& session) const;
  // The same on any values: `source` gives each as its partner would store it.
  std::optional<Reals> Replay(const Pair& pair, const Values& exact,
                              const std::function<Bytes(TensorId)>& source, Session& session) const;
  // The first form without a copy. The values lie in the session, in `exact` or in `kept`.
  std::optional<CodedValues> Replay(const Pair& pair, const Values& exact, const Values& given,
                                    Session& session, Bytes& kept) const;
  // A tensor's stored values, as its partner would store them.
  Bytes AsPartner(TensorId id, ByteSpan stored) const;
  // The quantised model's inputs, from the float model's.
  void Feed(const Values& exact, Values& values) const;
};

// The inputs alone: by name, else by size and order.
Pairing PairInputs(const std::shared_ptr<const Program>& original,
                   const std::shared_ptr<const Program>& quantized);
// Adds the layers. `probes` are a few whole frames of the float model. `source` is what the
// quantised one was compiled from, or null.
void PairLayers(Pairing& pairing, const std::vector<Values>& probes,
                const std::shared_ptr<const Program>& source);

// For a tensor of a compiled model, the float model's tensor of that name.
using Namesakes = std::map<TensorId, TensorId>;
// The same for a compiler that quantises anew, and has operators and layouts of its own. Each
// candidate is computed from the very values that the compiled layer was given.
void PairRequantized(Pairing& pairing, const std::vector<Values>& probes,
                     const Namesakes& namesakes);

}  // namespace bittrue::accuracy
