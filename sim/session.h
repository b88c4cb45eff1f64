#pragma once

#include <cstdlib>
#include <functional>
#include <memory>

#include "layers/workers.h"
#include "sim/program.h"

namespace bittrue {

// One device's memory and state. Layers are addressed by their position in Program::layers.
class Session {
 public:
  // Called once a layer's outputs are whole. Its inputs can still be read too.
  using Observer = std::function<void(size_t layer)>;

  // The threads share the work of each large layer.
  explicit Session(std::shared_ptr<const Program> program, int threads = 1);

  const Program& program() const { return *program_; }

  // Where to put model input k. It keeps its value across frames.
  std::span<uint8_t> Input(size_t k) { return Writable(program_->inputs.at(k)); }
  ByteSpan Output(size_t k) const { return Read(program_->outputs.at(k)); }
  // An arena tensor is valid only while a layer that uses it is being observed.
  ByteSpan Read(TensorId id) const;
  // Not for a constant.
  std::span<uint8_t> Writable(TensorId id) const;
  // The program's own, and those that have occurred in this session.
  std::vector<Hazard> Hazards() const;

  // Runs one frame.
  void Run(const Observer& observer = {}) { RunFrom(0, observer); }
  // Runs the rest of a frame whose earlier layers have run.
  void RunFrom(size_t first_layer, const Observer& observer = {});
  // Runs the next layers of a frame, up to `end_layer`.
  void RunPart(size_t first_layer, size_t end_layer, const Observer& observer);
  // Runs one layer on the arena inputs that `input` supplies. This may overwrite any other tensor
  // but model inputs and outputs.
  void RunLayer(size_t layer, const std::function<ByteSpan(TensorId)>& input);

  Bytes SaveState() const { return ToBytes(state_); }
  void RestoreState(ByteSpan state);
  void ResetState();

 private:
  struct StepOperands {
    std::vector<const void*> inputs;
    std::vector<void*> outputs;
  };

  void BindOperands(StepRange steps);
  void Execute(const Layer& layer, StepRange steps, bool observed);

  std::shared_ptr<const Program> program_;
  std::unique_ptr<void, decltype(&std::free)> memory_{nullptr, std::free};
  std::span<uint8_t> arena_, state_, scratch_;
  std::vector<StepOperands> operands_;
  std::unique_ptr<Workers> workers_;
  int64_t loop_iterations_ = 0, loop_work_ = 0;
};

}  // namespace bittrue
