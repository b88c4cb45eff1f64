#include "formats/graph/model.h"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace bittrue::graph {

Shape LogicalShape(const Tensor& tensor) {
  Shape shape = tensor.info.shape;
  for (size_t i = 0; i < tensor.axis_order.size(); ++i)
    shape[tensor.axis_order[i]] = tensor.info.shape[i];
  return shape;
}

bool LiesAs(const Tensor& tensor, std::vector<int> order) {
  const Shape sizes = LogicalShape(tensor);
  const auto without_ones = [&](std::vector<int> axes) {
    if (axes.empty()) {
      axes.resize(sizes.size());
      std::iota(axes.begin(), axes.end(), 0);
    }
    std::erase_if(axes, [&](int axis) { return sizes[axis] == 1; });
    return axes;
  };
  const auto is_axis = [&](int axis) { return axis >= 0 && axis < std::ssize(sizes); };
  return (order.empty() || order.size() == sizes.size()) && std::ranges::all_of(order, is_axis) &&
         without_ones(std::move(order)) == without_ones(tensor.axis_order);
}

std::map<int, Shape> InputShapes(const Subgraph& graph) {
  std::map<int, Shape> shapes;
  for (int k = 0; k < std::ssize(graph.inputs); ++k)
    shapes[k] = graph.tensors[graph.inputs[k]].info.shape;
  return shapes;
}

void Renumber(Subgraph& graph, const std::vector<int>& numbers) {
  const auto renumber = [&](std::vector<int>& tensors) {
    for (int& tensor : tensors) tensor = tensor < 0 ? tensor : numbers[tensor];
  };
  renumber(graph.inputs);
  renumber(graph.outputs);
  for (Operator& op : graph.operators) {
    for (std::vector<int>* list : {&op.inputs, &op.outputs, &op.intermediates}) renumber(*list);
  }
}

bool Uses(const Model& model, std::string_view operator_name) {
  return std::ranges::any_of(model.subgraphs, [&](const Subgraph& graph) {
    return std::ranges::count(graph.operators, operator_name, &Operator::name) > 0;
  });
}

std::span<const int> Callees(const Operator& op) {
  const std::span<const int> both = op.options.subgraphs;
  if (op.name == "IF" || op.name == "WHILE") return both;
  if (op.name == "STABLEHLO_COMPOSITE") return both.first(both[0] != 0 ? 1 : 0);
  return both.first(op.name == "CALL_ONCE" ? 1 : 0);
}

std::shared_ptr<Model> EditableCopy(const std::shared_ptr<const Model>& model) {
  const auto both = std::make_shared<std::pair<std::shared_ptr<const Model>, Model>>(
      model, Model{model->subgraphs,
                   model->description,
                   model->metadata,
                   model->file,
                   model->extension,
                   {},
                   model->files,
                   model->entry_point,
                   model->other_entry_points,
                   model->tests,
                   model->stores_first_values,
                   model->notes});
  return {both, &both->second};
}

std::map<std::string, double> ReadCustomOptions(ByteSpan options) {
  const Bytes aligned = ToBytes(options);
  Require(!aligned.empty() && flexbuffers::VerifyBuffer(aligned.data(), aligned.size()) &&
              flexbuffers::GetRoot(aligned).IsMap(),
          "expected a FlexBuffer map of options, found {} other bytes", aligned.size());
  const flexbuffers::Map map = flexbuffers::GetRoot(aligned).AsMap();
  Require(map.Keys().size() == map.size(), "the options have more keys or more values");
  std::map<std::string, double> numbers;
  for (size_t i = 0; i < map.size(); ++i) {
    const flexbuffers::Reference value = map.Values()[i];
    if (value.IsNumeric() || value.IsBool()) numbers[map.Keys()[i].AsKey()] = value.AsDouble();
  }
  return numbers;
}

}  // namespace bittrue::graph
