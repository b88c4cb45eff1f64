// A source model in real numbers. A quantised one has its constants dequantised and all its layers
// in float32, so that its own rounding does not count against what it was compiled to.
#pragma once

#include "conformance/accuracy/flow.h"
#include "conformance/accuracy/loss.h"
#include "conformance/noise/precision.h"
#include "formats/graph/model.h"

namespace bittrue::noise {

class RealModel {
 public:
  // `source` is the program of `graph`. Both programs have the same layers, in the same order.
  RealModel(const std::shared_ptr<const graph::Model>& graph,
            std::shared_ptr<const Program> source);

  const std::shared_ptr<const Program>& program() const { return program_; }
  // With the same tensors and layers. Null if the model has no such operator.
  std::shared_ptr<const Program> Misread(const Misreading& misreading) const;
  // What the source's own type for a tensor can hold.
  accuracy::Extremes Limits(TensorId id) const;
  // Runs a frame on the inputs in `values`, and adds each layer's outputs, within their limits.
  void Run(Session& session, accuracy::Values& values) const;

 private:
  std::shared_ptr<const Program> source_;
  std::shared_ptr<const graph::Model> graph_;
  std::shared_ptr<const Program> program_;
  std::map<TensorId, accuracy::Extremes> limits_;
};

}  // namespace bittrue::noise
