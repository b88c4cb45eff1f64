// sim/ is the engine, and has a folder for each target. It takes a Model, which sim/load/ makes
// from a file, and gives Programs, which a Session runs. conformance/ and the commands call it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/include/bittrue/options.h"
#include "sim/inputs.h"
#include "sim/program.h"

namespace bittrue {

namespace graph {
struct Model;
}
class ModelEditor;

struct CompileOptions {
  std::string arithmetic;  // Empty for the target's default.
  InstructionSet kernels = AvailableInstructionSets().back();
  // The first frame of each input, if at hand: a shape may depend on an input's value.
  std::vector<Bytes> first_frame;
  // Every tensor that can be put together becomes a layer, even those of no use to people.
  bool all_intermediates = false;
  int64_t frames = 1;  // How many will run: later ones may rest on an assumed rule.
  // A layer that cannot run is marked, as in sim/unsupported.h. Otherwise the model is refused.
  bool marks_unsupported = false;
  // An output that nothing writes is left out. Otherwise the model is refused.
  bool drops_lost_outputs = false;
  // What a compiled model was made from, which may know what the compiled file does not.
  std::shared_ptr<const Program> counterpart;
  // Operators that would be folded into one layer stay apart, so that each tensor has its values.
  bool unfolded = false;
};

class Model {
 public:
  virtual ~Model() = default;

  virtual std::vector<TensorInfo> inputs() const = 0;
  // Without paths, those that its file has, if any.
  virtual Inputs OpenInputs(const std::vector<Path>& paths, const api::ImageOptions& image) const;
  virtual std::shared_ptr<const Program> Compile(const CompileOptions& options) const = 0;
  // Its tensors and layers, whatever their operators, for work that simulates nothing.
  virtual std::shared_ptr<const Program> Outline() const {
    return Compile({.marks_unsupported = true});
  }
  // The model must outlive it. With `marks_unsupported`, it serves only to probe.
  virtual std::unique_ptr<ModelEditor> MakeEditor(const CompileOptions& options) const = 0;
  // Null for a format that is not read into a graph.
  virtual std::shared_ptr<const graph::Model> stored_graph() const { return nullptr; }
  // A line for each command, if the model holds command streams.
  virtual std::vector<std::string> Disassemble() const { return {}; }
  // Whether its inputs and outputs are known to be in the order of the model that it was made from.
  virtual bool keeps_order_of_ends() const { return true; }
};

}  // namespace bittrue
