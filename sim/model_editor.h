// Making other models out of a model: one that exposes inner tensors, and one of a few layers.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "sim/model.h"

namespace bittrue {

// A model made from another.
struct Submodel {
  std::map<std::string, Bytes> files;
  // Which of those to load, and for TIDL the two that this one names.
  std::string model = "model.tflite", network, params;
  std::string target;
  // The original program's tensors that its inputs and outputs stand for.
  std::vector<TensorId> inputs, outputs;
  bool first_frame_only = false;  // Later frames would give other values than the original.
};

// Its own file, as "model" with its extension, and the others that it needs.
std::map<std::string, Bytes> FilesOfModel(const graph::Model& model);

class ModelEditor {
 public:
  // A tensor's value in the first frame.
  using Values = std::function<Bytes(TensorId)>;

  virtual ~ModelEditor() = default;

  const std::shared_ptr<const Program>& program() const { return program_; }
  // Whether probes stop unless the user says otherwise.
  virtual bool stops_by_default() const { return false; }
  // Whether a probe may compute something else than the original, and so needs a trial.
  virtual bool probes_need_trial() const { return true; }

  // The model as it is.
  virtual Submodel Whole() const = 0;
  // These layer outputs become model outputs, after the model's own. With `stop`, the model ends
  // once they are whole, and they are its only outputs.
  virtual Submodel Probe(const std::vector<TensorId>& tensors, bool stop) const = 0;
  // The layers at these rising positions of Program::layers.
  virtual Submodel Extract(std::span<const size_t> layers, const Values& values) const = 0;

 protected:
  explicit ModelEditor(std::shared_ptr<const Program> program);

  Submodel WholeFile(const graph::Model& model) const;
  // Each of these has its target, inputs and outputs, and no files yet.
  Submodel EndsOfProbe(const std::vector<TensorId>& tensors, bool stop) const;
  Submodel EndsOfLayers(std::span<const size_t> layers) const;

 private:
  std::shared_ptr<const Program> program_;
  std::map<TensorId, int> uses_;  // As an input of a layer, or an output of the model.
};

}  // namespace bittrue
