#include "conformance/check/node.h"

#include <algorithm>
#include <numeric>

#include "sim/graph/op.h"

namespace bittrue::checks {
namespace {

const graph::Tensor& Absent() {
  static const graph::Tensor kAbsent{.unsupported = "type none"};
  return kAbsent;
}

}  // namespace

std::string TypeOf(const graph::Tensor& tensor) {
  if (tensor.is_resource) return "resource";
  if (tensor.was_int4) return "int4";
  return tensor.unsupported.starts_with("type ") ? tensor.unsupported.substr(5)
                                                 : std::string(Name(tensor.info.type));
}

bool HasNarrowType(const graph::Tensor& tensor) {
  return IsOneOf(TypeOf(tensor), "int4 int8 uint8 int16");
}

int64_t SizeAt(const graph::Tensor& tensor, int axis) {
  const int rank = tensor.info.rank();
  return axis < -rank || axis >= rank ? 1 : tensor.info.shape[(axis + rank) % rank];
}

Affine AffineOf(const graph::Tensor& tensor) {
  return tensor.info.quantized() ? tensor.info.quantization.channels[0] : Affine{0, 0};
}

const graph::Tensor& Node::In(int input) const {
  return Has(input) ? subgraph().tensors[op().inputs[input]] : Absent();
}

const graph::Tensor& Node::Out(int output) const {
  return output < std::ssize(op().outputs) ? subgraph().tensors[op().outputs[output]] : Absent();
}

std::vector<int> Node::DataInputs() const {
  std::vector<int> inputs = {0};
  if (Is("TRANSPOSE_CONV")) inputs = {2};
  if (Is("SPLIT FILL EMBEDDING_LOOKUP ASSIGN_VARIABLE SCATTER_ND")) inputs = {1};
  if (Is("SELECT SELECT_V2")) inputs = {1, 2};
  if (Is("DYNAMIC_UPDATE_SLICE")) inputs = {0, 1};
  if (Is("READ_VARIABLE")) inputs = {};
  if (Is("ADD SUB MUL DIV POW MAXIMUM MINIMUM FLOOR_DIV FLOOR_MOD SQUARED_DIFFERENCE BATCH_MATMUL "
         "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR "
         "CONCATENATION PACK ADD_N")) {
    inputs.resize(Is("CONCATENATION PACK ADD_N") ? input_count() : 2);
    std::iota(inputs.begin(), inputs.end(), 0);
  }
  std::erase_if(inputs, [&](int input) { return !Has(input); });
  return inputs;
}

const graph::Tensor& Node::Data() const {
  const std::vector<int> inputs = DataInputs();
  return inputs.empty() ? Absent() : In(inputs[0]);
}

std::vector<const graph::Tensor*> Node::Activations() const {
  std::vector<const graph::Tensor*> tensors;
  for (const int input : DataInputs()) tensors.push_back(&In(input));
  for (const int output : op().outputs) tensors.push_back(&subgraph().tensors[output]);
  return tensors;
}

std::vector<int64_t> Node::Integers(int input) const {
  const graph::Tensor& tensor = In(input);
  if (tensor.data.empty() || tensor.info.type == ElementType::kFloat32) return {};
  return graph::ReadIntegers(tensor.info.type, tensor.data.data(), tensor.info.elements());
}

bool Node::IsReadable() const {
  const auto unreadable = [&](int tensor) {
    return tensor >= 0 && subgraph().tensors[tensor].unsupported == tflite::kUnreadable;
  };
  return name() != tflite::kUnreadable && std::ranges::none_of(op().inputs, unreadable) &&
         std::ranges::none_of(op().outputs, unreadable);
}

std::vector<tflite::Defect> Node::Defects(const std::vector<tflite::Defect>& all,
                                          tflite::Defect::Kind kind) const {
  std::set<tflite::Defect::Place> places = {{graph_, false, index_}};
  for (const std::vector<int>* list : {&op().inputs, &op().outputs}) {
    for (const int tensor : *list) places.insert({graph_, true, tensor});
  }
  std::vector<tflite::Defect> own;
  for (const tflite::Defect::Place& place : places) {
    for (auto defect = std::ranges::lower_bound(all, place, {}, &tflite::Defect::place);
         defect != all.end() && defect->place == place; ++defect) {
      if (defect->kind == kind) own.push_back(*defect);
    }
  }
  return own;
}

Finding Node::Locate(Finding finding) const {
  finding.layer = index_;
  finding.op = name();
  finding.graph = graph_;
  return finding;
}

std::vector<Node> NodesOf(const graph::Model& model) {
  std::vector<Node> nodes;
  for (int graph = 0; graph < std::ssize(model.subgraphs); ++graph) {
    for (int index = 0; index < std::ssize(model.subgraphs[graph].operators); ++index)
      nodes.emplace_back(model, graph, index);
  }
  return nodes;
}

Finding AtTensor(const graph::Model& model, int graph, int tensor, Finding finding) {
  finding.message = fmt::format("tensor {}: {}", tensor, finding.message);
  finding.graph = graph;
  const std::vector<graph::Operator>& operators = model.subgraphs[graph].operators;
  for (int i = 0; i < std::ssize(operators); ++i) {
    for (const std::vector<int>* list : {&operators[i].inputs, &operators[i].outputs}) {
      if (std::ranges::count(*list, tensor) > 0) return Node(model, graph, i).Locate(finding);
    }
  }
  return finding;
}

std::vector<WeightSums> SumWeights(const graph::Tensor& weights, int channel_axis) {
  const TensorInfo& info = weights.info;
  if (weights.data.empty() || !IsNarrow(info.type) || channel_axis >= info.rank()) return {};
  std::vector<WeightSums> sums(info.shape[channel_axis]);
  const std::vector<Affine>& channels = info.quantization.channels;
  const int64_t run = Strides(info.shape)[channel_axis];
  const int64_t runs = info.elements() / run;
  VisitNarrowType(info.type, [&]<class T>(T) {
    const auto* value = reinterpret_cast<const T*>(weights.data.data());
    for (int64_t k = 0; k < runs; ++k) {
      const size_t channel = k % sums.size();
      const int64_t zero_point =
          channels.empty() ? 0 : channels[channel % channels.size()].zero_point;
      WeightSums& sum = sums[channel];
      for (int64_t i = 0; i < run; ++i) {
        const int64_t weight = *value++ - zero_point;
        sum.positive += weight > 0 ? weight : 0;
        sum.negative -= weight < 0 ? weight : 0;
      }
    }
  });
  return sums;
}

}  // namespace bittrue::checks
