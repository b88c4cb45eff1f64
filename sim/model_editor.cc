#include "sim/model_editor.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "formats/ethosu/containers.h"
#include "formats/tflite/reader.h"
#include "sim/ethosu/editor.h"
#include "sim/ethosu/layout.h"
#include "sim/load/model_file.h"
#include "sim/tflite/editor.h"
#include "sim/tidl/editor.h"

namespace bittrue {
namespace {

void AddOnce(std::vector<TensorId>& list, TensorId id) {
  if (std::find(list.begin(), list.end(), id) == list.end()) list.push_back(id);
}

}  // namespace

ModelEditor::ModelEditor(std::shared_ptr<const Program> program) : program_(std::move(program)) {
  for (const Layer& layer : program_->layers) {
    for (const TensorId id : layer.inputs) ++uses_[id];
  }
  for (const TensorId id : program_->outputs) ++uses_[id];
}

std::unique_ptr<ModelEditor> ModelEditor::Open(const Model& model, const CompileOptions& options) {
  if (auto editor = tidl::MakeEditor(model, options)) return editor;
  std::unique_ptr<ModelEditor> editor = ethosu::MakeEditor(model, options);
  if (!editor) {
    std::shared_ptr<const Program> program = model.Compile(options);
    Bytes bytes = ReadModelFile(program->file, model.embedded());
    if (!tflite::HasIdentifier(bytes))
      Refuse("a model for {} cannot be probed or cut into layers", program->target);
    editor = tflite::MakeEditor(std::move(bytes), std::move(program));
  }
  editor->embedded_ = model.embedded();
  return editor;
}

std::unique_ptr<ModelEditor> ModelEditor::OpenOutline(const Path& file, std::string_view embedded) {
  Bytes bytes = ReadModelFile(file, embedded);
  if (!tflite::HasIdentifier(bytes)) return nullptr;
  const auto model = InFile(file.string(), [&] { return tflite::ReadModel(bytes); });
  if (ethosu::HasCalls(*model)) return nullptr;
  return tflite::MakeEditor(std::move(bytes), tflite::Outline(*model, file.string()));
}

Submodel ModelEditor::Whole() const {
  Submodel submodel = EndsOfProbe({}, false);
  Bytes bytes = ReadModelFile(program_->file, embedded_);
  if (ethosu::IsNpz(bytes) || ethosu::IsPte(bytes)) {
    submodel.model = ethosu::IsNpz(bytes) ? "model.npz" : "model.pte";
  } else if (!tflite::HasIdentifier(bytes)) {
    Refuse("a bare command stream cannot be made into a case");
  }
  submodel.files[submodel.model] = std::move(bytes);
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
