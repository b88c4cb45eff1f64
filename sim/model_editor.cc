#include "sim/model_editor.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "formats/executorch/writer.h"
#include "formats/graph/model.h"

namespace bittrue {
namespace {

void AddOnce(std::vector<TensorId>& list, TensorId id) {
  if (std::find(list.begin(), list.end(), id) == list.end()) list.push_back(id);
}

}  // namespace

std::map<std::string, Bytes> FilesOfModel(const graph::Model& model) {
  std::map<std::string, Bytes> files = {
      {fmt::format("model{}", model.extension), ToBytes(model.file)}};
  for (const Path& file : model.files) files[file.stem().string() + ".ptd"] = ReadFile(file);
  return files;
}

ModelEditor::ModelEditor(std::shared_ptr<const Program> program) : program_(std::move(program)) {
  for (const Layer& layer : program_->layers) {
    for (const TensorId id : layer.inputs) ++uses_[id];
  }
  for (const TensorId id : program_->outputs) ++uses_[id];
}

Submodel ModelEditor::WholeFile(const graph::Model& model) const {
  if (model.file.empty()) Refuse("a bare command stream cannot be made into a case");
  Submodel submodel = EndsOfProbe({}, false);
  submodel.model = fmt::format("model{}", model.extension);
  submodel.files = FilesOfModel(model);
  // A case cannot name a method, so any but the usual one gets a file to itself.
  if (!model.entry_point.empty() && model.entry_point != "forward")
    submodel.files = {{submodel.model, executorch::WriteProgram(model)}};
  return submodel;
}

Submodel ModelEditor::EndsOfProbe(const std::vector<TensorId>& tensors, bool stop) const {
  Submodel submodel{.target = program_->target, .inputs = program_->inputs};
  if (!stop) submodel.outputs = program_->outputs;
  for (const TensorId id : tensors) AddOnce(submodel.outputs, id);
  return submodel;
}

Submodel ModelEditor::EndsOfLayers(std::span<const size_t> layers) const {
  std::set<TensorId> written;
  std::map<TensorId, int> uses_inside;
  for (const size_t position : layers) {
    const Layer& layer = program_->layers[position];
    for (const TensorId id : layer.inputs) ++uses_inside[id];
    written.insert(layer.outputs.begin(), layer.outputs.end());
  }
  Submodel submodel{.target = program_->target};
  for (const size_t position : layers) {
    for (const TensorId id : program_->layers[position].inputs) {
      if (!written.contains(id) && program_->tensors[id].storage == Storage::kArena)
        AddOnce(submodel.inputs, id);
    }
    for (const TensorId id : program_->layers[position].outputs) {
      if (!uses_inside.contains(id) || uses_inside[id] < uses_.at(id))
        AddOnce(submodel.outputs, id);
    }
  }
  if (submodel.outputs.empty())
    Refuse("{} has no output to compare", Describe(program_->layers[layers.back()]));
  return submodel;
}

}  // namespace bittrue
