// A group is what lies between paired tensors: some layers of the source, and those of the compiled
// model that should compute the same from the same inputs.
#pragma once

#include <map>
#include <optional>

#include "sim/alignment.h"

namespace bittrue::verify {

// For tensors of the source, the compiled model's. Reshapes share one.
using Partners = std::map<TensorId, TensorId>;
using Values = std::vector<Bytes>;

struct Part {
  std::vector<size_t> layers;  // Rising positions in Program::layers.
  std::vector<TensorId> inputs;
  TensorId output = kNoTensor;
};

// One of the two models. It runs parts of itself, and has all tensors of one whole frame.
class Side {
 public:
  Side(const std::shared_ptr<const Program>& program, const Inputs& frames);
  // The same frame for a program with the same tensors.
  Side(const std::shared_ptr<const Program>& program, Side&& earlier);

  const Program& program() const { return session_.program(); }
  const Session& session() const { return session_; }
  const Layer& layer(size_t position) const { return program().layers[position]; }
  const TensorInfo& info(TensorId id) const { return program().info(id); }
  // Null for a model input, a constant or a variable.
  std::optional<size_t> Producer(TensorId id) const;
  // Those that change from frame to frame and are no variables, each once.
  std::vector<TensorId> InputsOf(size_t position) const;
  // What `output` needs, back to those of `ends` that it meets or to the model's inputs.
  Part Before(TensorId output, const std::function<bool(TensorId)>& ends) const;
  // The same, taking its inputs as `whole` does.
  Part Within(const Part& whole, TensorId output) const;
  // About the nanoseconds of one run.
  int64_t Cost(const Part& part) const;

  const Bytes& InFrame(TensorId id) const { return frame_.at(id); }
  // Whether they have the same values in all the frames, and more than one.
  bool VaryAlike(TensorId a, TensorId b) const;
  // Gives the output. Throws where a layer cannot take its input.
  ByteSpan Run(const Part& part, const Values& inputs);
  // A constant, or a tensor of the last run, while that run's inputs last.
  ByteSpan Read(TensorId id) const;

 private:
  std::shared_ptr<const Program> program_;
  Inputs frames_;
  mutable std::optional<std::map<TensorId, TracedValues>> traces_;
  Session session_;
  std::map<TensorId, size_t> producers_;
  std::map<TensorId, Bytes> frame_;
  std::vector<ByteSpan> current_;  // By tensor.
  std::map<TensorId, Bytes> written_;
};

struct Sides {
  Side source, compiled;
};

// Both parts list the same inputs in the same order, though one may not read them all.
struct Group {
  Part source, compiled;
  std::vector<size_t> own_layers;  // Of the source's: those that no earlier group has.
  bool runs_alone = false;
};

// That of a tensor of the source which a layer writes, and which has a partner.
Group GroupOf(TensorId output, const Partners& partners, const Sides& sides);

Values InputsInFrame(const Part& part, const Side& side);

}  // namespace bittrue::verify
