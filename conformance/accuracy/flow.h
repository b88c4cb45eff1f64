// How values flow through a program, and one frame's worth of them.
#pragma once

#include "sim/session.h"

namespace bittrue::accuracy {

using Values = std::vector<Bytes>;  // By TensorId.

class Flow {
 public:
  explicit Flow(std::shared_ptr<const Program> program);

  const std::shared_ptr<const Program>& shared() const { return program_; }
  const Program& program() const { return *program_; }
  const TensorInfo& info(TensorId id) const { return program_->info(id); }
  const Layer& layer(size_t position) const { return program_->layers[position]; }

  // Whether it depends on the values of the model's inputs, or on its state.
  bool varies(TensorId id) const { return nodes_[id].varies; }
  // Its layer, or null for a model input.
  const Layer* producer(TensorId id) const { return nodes_[id].producer; }
  size_t position(const Layer& layer) const { return &layer - program_->layers.data(); }
  // Reshapes are looked through: a tensor, and all reshapes of it, have one root.
  TensorId root(TensorId id) const { return nodes_[id].root; }
  const std::vector<TensorId>& aliases(TensorId id) const { return nodes_[root(id)].aliases; }
  // The positions of the layers that read any alias, reshapes aside.
  const std::vector<size_t>& readers(TensorId id) const { return nodes_[root(id)].readers; }
  // The inputs that vary, without the layer's own state.
  std::vector<TensorId> Variables(const Layer& layer) const;
  // Whether it is read from the model's state, and computed from nothing.
  bool IsRecalled(TensorId id) const {
    return varies(id) && producer(id) != nullptr && Variables(*producer(id)).empty();
  }

 private:
  struct Node {
    bool varies = false;
    const Layer* producer = nullptr;
    TensorId root = kNoTensor;
    std::vector<TensorId> aliases;
    std::vector<size_t> readers;
  };

  std::shared_ptr<const Program> program_;
  std::vector<Node> nodes_;
};

// Runs a frame on the inputs in `values`, and adds every layer's outputs to them.
void RunFrame(Session& session, Values& values);
// Replaces a layer's outputs by what it computes from the inputs in `values`. Where it cannot run
// by itself, or on those inputs, takes them from `whole_frame` and returns false.
bool RunAlone(Session& session, size_t layer, const Values& whole_frame, Values& values);

}  // namespace bittrue::accuracy
