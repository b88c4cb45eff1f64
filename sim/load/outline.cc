#include "sim/load/outline.h"

#include <algorithm>

#include "base/error.h"
#include "formats/tflite/reader.h"
#include "sim/c7x/c7x_model.h"
#include "sim/load/model_file.h"

namespace bittrue {
namespace {

std::shared_ptr<const Program> OutlineOfGraph(const graph::Subgraph& graph, const Path& file) {
  auto program = std::make_shared<Program>();
  program->file = file.string();
  program->target = "tflite";
  for (const graph::Tensor& tensor : graph.tensors) {
    const bool computed = tensor.data.empty() && tensor.unsupported.empty() &&
                          !tensor.is_resource && !tensor.is_variable;
    program->AddTensor({tensor.info, static_cast<int>(program->tensors.size()),
                        computed ? Storage::kArena : Storage::kNone});
  }
  for (const graph::Operator& op : graph.operators) {
    Layer layer{static_cast<int>(program->layers.size()), op.name, Basis::kConfirmed, op.inputs,
                op.outputs};
    layer.stateful = std::any_of(op.inputs.begin(), op.inputs.end(), [&](int id) {
      return id >= 0 && (graph.tensors[id].is_variable || graph.tensors[id].is_resource);
    });
    layer.traits = TraitsOf(op.name);
    std::erase(layer.inputs, -1);
    program->layers.push_back(std::move(layer));
  }
  program->inputs = graph.inputs;
  program->outputs = graph.outputs;
  return program;
}

}  // namespace

std::shared_ptr<const Program> OutlineOf(const Path& model, std::string_view embedded) {
  if (c7x::IsNetOrFolder(model)) {
    c7x::Resumption resumption{[](int) { return std::nullopt; }};
    return c7x::C7xModel::Load(model)->Compile({}, &resumption);
  }
  Bytes file = ReadModelFile(model, embedded);
  if (!tflite::HasIdentifier(file)) return nullptr;
  return InFile(model.string(), [&] {
    return OutlineOfGraph(tflite::ReadModel(std::move(file))->subgraphs[0], model);
  });
}

}  // namespace bittrue
