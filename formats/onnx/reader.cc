#include "formats/onnx/reader.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/onnx/attributes.h"
#include "formats/onnx/messages.h"

namespace bittrue::onnx {
namespace {

constexpr std::string_view kExtension = ".onnx";
constexpr int kFirstOpset = 7;  // Earlier ones broadcast by rules of their own.

bool IsStandard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

int OpsetOf(const proto::ModelProto& message) {
  for (const proto::OperatorSetIdProto& set : message.opset_import()) {
    if (!IsStandard(set.domain())) continue;
    if (set.version() < kFirstOpset)
      Refuse("expected operator set {} or later, found {}. onnx.version_converter can raise it",
             kFirstOpset, set.version());
    return static_cast<int>(std::min<int64_t>(set.version(), INT32_MAX));
  }
  Fail("it names no version of the standard operators, so it may be cut short");
}

// A file should list each node after those that it reads, but runtimes take any order.
std::vector<int> OrderOfNodes(const proto::GraphProto& graph) {
  std::map<std::string_view, std::vector<int>> readers;
  for (const proto::NodeProto& node : graph.node()) {
    for (const std::string& name : node.output()) readers[name];
  }
  readers.erase("");
  std::vector<int> waiting(graph.node_size()), order;
  std::set<int> ready;
  for (int k = 0; k < graph.node_size(); ++k) {
    for (const std::string& name : graph.node(k).input()) {
      if (!readers.contains(name)) continue;
      readers[name].push_back(k);
      ++waiting[k];
    }
    if (waiting[k] == 0) ready.insert(k);
  }
  while (!ready.empty()) {
    const int next = order.emplace_back(ready.extract(ready.begin()).value());
    for (const std::string& name : graph.node(next).output()) {
      for (const int reader : std::exchange(readers[name], {})) {
        if (--waiting[reader] == 0) ready.insert(reader);
      }
    }
  }
  Require(order.size() == waiting.size(), "node {} depends on a cycle of nodes",
          std::ranges::find_if(waiting, std::identity()) - waiting.begin());
  return order;
}

void ReadStatedType(const proto::TypeProto& type, graph::Tensor& tensor) {
  if (type.value_case() == proto::TypeProto::VALUE_NOT_SET) return;
  if (!type.has_tensor_type()) {
    tensor.unsupported = "type sequence, map or optional";
    return;
  }
  if (type.tensor_type().elem_type() != 0) SetType(tensor, type.tensor_type().elem_type());
  std::vector<int64_t> sizes;
  tensor.dynamic.clear();
  for (const proto::TensorShapeProto::Dimension& axis : type.tensor_type().shape().dim()) {
    tensor.dynamic.push_back(!axis.has_dim_value() || axis.dim_value() < 0);
    sizes.push_back(tensor.dynamic.back() ? 1 : axis.dim_value());
  }
  tensor.info.shape = CheckedShape(sizes);
}

Attribute ReadAttribute(const proto::AttributeProto& stored) {
  Attribute attribute{{stored.ints().begin(), stored.ints().end()},
                      {stored.floats().begin(), stored.floats().end()},
                      {stored.strings().begin(), stored.strings().end()}};
  // Writers in proto3 leave a zero out.
  if (stored.has_i() || stored.type() == proto::AttributeProto::INT)
    attribute.integers = {stored.i()};
  if (stored.has_f() || stored.type() == proto::AttributeProto::FLOAT)
    attribute.reals = {stored.f()};
  if (stored.has_s()) attribute.texts = {stored.s()};
  return attribute;
}

// Null for a sparse tensor, or for text.
std::optional<proto::TensorProto> ValueOfConstant(const proto::AttributeProto& stored) {
  if (stored.has_t()) return stored.t();
  const Attribute attribute = ReadAttribute(stored);
  proto::TensorProto value;
  if (stored.name().starts_with("value_int")) {
    value.set_data_type(proto::TensorProto::INT64);
    value.mutable_int64_data()->Add(attribute.integers.begin(), attribute.integers.end());
  } else if (stored.name().starts_with("value_float")) {
    value.set_data_type(proto::TensorProto::FLOAT);
    value.mutable_float_data()->Add(attribute.reals.begin(), attribute.reals.end());
  } else {
    return std::nullopt;
  }
  if (stored.name().ends_with('s'))
    value.add_dims(value.int64_data_size() + value.float_data_size());
  return value;
}

class GraphReader {
 public:
  GraphReader(const proto::ModelProto& message, graph::Model& model, std::optional<Path> path)
      : message_(message),
        graph_(model.subgraphs.emplace_back()),
        constants_(model, std::move(path)),
        opset_(OpsetOf(message)) {}

  void Read() {
    const proto::GraphProto& stored = message_.graph();
    limits::kOperators.Check(std::max(stored.node_size(), stored.initializer_size()), "the model");
    for (const proto::FunctionProto& function : message_.functions())
      functions_.emplace(function.domain(), function.name());
    ReadInputsAndConstants(stored);
    for (const int position : OrderOfNodes(stored)) {
      const proto::NodeProto& node = stored.node(position);
      AtPlace(fmt::format("node {} ({})", position, Printable(node.op_type())),
              [&] { ReadNode(node); });
      ++index_;
    }
    for (const auto* list : {&stored.value_info(), &stored.output()}) {
      for (const proto::ValueInfoProto& value : *list) {
        const auto found = numbers_.find(value.name());
        if (found != numbers_.end() && computed_.contains(found->second))
          AtPlace(PlaceOf(value.name()),
                  [&] { ReadStatedType(value.type(), graph_.tensors[found->second]); });
      }
    }
    for (const proto::ValueInfoProto& output : stored.output())
      graph_.outputs.push_back(AtPlace("the outputs", [&] { return Find(output.name()); }));
    Require(!graph_.outputs.empty(), "expected a graph with outputs, found none");
  }

 private:
  static std::string PlaceOf(const std::string& name) {
    return fmt::format("tensor '{}'", Printable(name));
  }

  int Add(const std::string& name, graph::Tensor tensor) {
    const auto number = static_cast<int>(graph_.tensors.size());
    Require(name.empty() || numbers_.emplace(name, number).second, "'{}' is defined twice",
            Printable(name));
    tensor.info.name = name;
    graph_.tensors.push_back(std::move(tensor));
    return number;
  }

  int Find(const std::string& name) const {
    Require(numbers_.contains(name), "nothing defines '{}'", Printable(name));
    return numbers_.at(name);
  }

  // Old files list their initializers among the inputs.
  void ReadInputsAndConstants(const proto::GraphProto& stored) {
    std::set<std::string_view> given;
    for (const proto::TensorProto& constant : stored.initializer()) given.insert(constant.name());
    for (const proto::ValueInfoProto& input : stored.input()) {
      if (given.contains(input.name())) continue;
      graph::Tensor tensor;
      AtPlace(PlaceOf(input.name()), [&] { ReadStatedType(input.type(), tensor); });
      const proto::TypeProto::Tensor& type = input.type().tensor_type();
      if (tensor.unsupported.empty() && (!type.has_shape() || type.elem_type() == 0))
        tensor.unsupported = "no stated type or rank";
      graph_.inputs.push_back(Add(input.name(), std::move(tensor)));
    }
    for (const proto::TensorProto& constant : stored.initializer()) {
      Add(constant.name(),
          AtPlace(PlaceOf(constant.name()), [&] { return constants_.Read(constant); }));
    }
    for (const proto::ValueInfoProto& input : stored.input()) {
      if (given.contains(input.name()) && !input.name().empty())
        graph_.tensors[Find(input.name())].is_overridable =
            message_.ir_version() >= kFirstWithHiddenInitializers;
    }
    for (const proto::SparseTensorProto& sparse : stored.sparse_initializer())
      Add(sparse.values().name(), {.unsupported = "a sparse form"});
  }

  void ReadNode(const proto::NodeProto& node) {
    // The runtime's own copies of these two only take more types.
    const bool is_standard =
        IsStandard(node.domain()) || (node.domain() == "com.microsoft" &&
                                      IsOneOf(node.op_type(), "DequantizeLinear QuantizeLinear"));
    if (is_standard && node.op_type() == "Constant") {
      Require(node.attribute_size() == 1 && node.output_size() == 1,
              "expected one value and one output");
      const std::optional<proto::TensorProto> value = ValueOfConstant(node.attribute(0));
      Add(node.output(0),
          value ? constants_.Read(*value) : graph::Tensor{.unsupported = "text or a sparse form"});
      return;
    }
    graph::Operator op{
        .name = Printable(
            fmt::format("{}{}{}", kPrefix, is_standard ? "" : node.domain() + ".", node.op_type())),
        .origin = graph::Origin{index_, Printable(node.op_type()), node.name()}};
    if (functions_.contains({node.domain(), node.op_type()}))
      op.unsupported = "it calls a function of the model. onnx.inliner can put those in place";
    else if (!is_standard)
      op.unsupported = fmt::format(
          "bittrue does not know this operator of the domain {}. If ONNX Runtime saved this model, "
          "save it at ORT_ENABLE_BASIC, or give the original",
          Printable(node.domain()));
    for (const std::string& name : node.input())
      op.inputs.push_back(name.empty() ? -1 : Find(name));
    while (!op.inputs.empty() && op.inputs.back() < 0) op.inputs.pop_back();
    int outputs = node.output_size();
    while (outputs > 0 && node.output(outputs - 1).empty()) --outputs;
    for (int k = 0; k < outputs; ++k) {
      op.outputs.push_back(Add(node.output(k), {.info = {.type = ElementType::kFloat32}}));
      computed_.insert(op.outputs.back());
    }
    Attributes attributes{opset_};
    for (const proto::AttributeProto& stored : node.attribute()) {
      // A tensor, such as the value of ConstantOfShape, serves as a further input.
      if (stored.has_t()) {
        op.inputs.push_back(Add("", constants_.Read(stored.t())));
      } else {
        attributes.values[stored.name()] = ReadAttribute(stored);
      }
    }
    op.options.onnx = std::make_shared<Attributes>(std::move(attributes));
    graph_.operators.push_back(std::move(op));
  }

  const proto::ModelProto& message_;
  graph::Subgraph& graph_;
  ConstantReader constants_;
  int opset_;
  int index_ = 0;
  std::map<std::string, int> numbers_;
  std::set<int> computed_;
  std::set<std::pair<std::string, std::string>> functions_;
};

}  // namespace

// Protocol buffers have no signature. This one starts with field 1, a small version, and goes on
// with another of the model's fields: a name, a version, the graph or the operator sets.
bool StartsLikeModel(ByteSpan file) {
  return file.size() > 16 && file[0] == 0x08 && file[1] >= 1 && file[1] <= 32 &&
         IsOneOf(static_cast<char>(file[2]), "\x12\x1a\x22\x28\x32\x3a\x42");
}

bool IsModel(const graph::Model& model) { return model.extension == kExtension; }

std::shared_ptr<graph::Model> ReadModel(Bytes file, const std::optional<Path>& path) {
  proto::ModelProto message;
  ParseMessage(file, message);
  auto model = std::make_shared<graph::Model>();
  model->extension = kExtension;
  model->file = model->storage.emplace_back(std::move(file));
  GraphReader(message, *model, path).Read();
  return model;
}

}  // namespace bittrue::onnx
