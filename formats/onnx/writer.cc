#include "formats/onnx/writer.h"

#include <algorithm>
#include <functional>
#include <set>

#include "base/error.h"
#include "formats/onnx/messages.h"

namespace bittrue::onnx {
namespace {

template <class Message, class Predicate>
void EraseIf(google::protobuf::RepeatedPtrField<Message>* list, Predicate predicate) {
  list->erase(std::stable_partition(list->begin(), list->end(), std::not_fn(predicate)),
              list->end());
}

void SetValues(const graph::Tensor& tensor, proto::TensorProto& stored) {
  stored.Clear();
  stored.set_name(tensor.info.name);
  stored.set_data_type(CodeOf(tensor.info.type));
  for (const int size : tensor.info.shape) stored.add_dims(size);
  stored.set_raw_data(std::string(AsText(tensor.data)));
}

proto::ValueInfoProto EndOf(const TensorInfo& tensor, bool states_sizes) {
  proto::ValueInfoProto end;
  end.set_name(tensor.name);
  proto::TypeProto::Tensor& type = *end.mutable_type()->mutable_tensor_type();
  type.set_elem_type(CodeOf(tensor.type));
  proto::TensorShapeProto& shape = *type.mutable_shape();
  for (const int size : tensor.shape) {
    proto::TensorShapeProto::Dimension& axis = *shape.add_dim();
    if (states_sizes) axis.set_dim_value(size);
  }
  return end;
}

class CutWriter {
 public:
  CutWriter(const graph::Model& model, const Cut& cut, proto::ModelProto& message)
      : cut_(cut), message_(message), graph_(*message.mutable_graph()) {
    for (const graph::Tensor& tensor : model.subgraphs[0].tensors)
      tensors_[tensor.info.name] = &tensor;
    for (const TensorInfo& input : cut.inputs) inputs_.insert(input.name);
    for (const TensorInfo& output : cut.outputs) outputs_.insert(output.name);
  }

  void Write() {
    message_.set_ir_version(std::max(message_.ir_version(), kFirstWithHiddenInitializers));
    for (const graph::Tensor& constant : cut_.constants)
      SetValues(constant, *graph_.add_initializer());
    if (cut_.drops_nodes) DropUnneeded();
    InlineExternalData();
    SetEnds();
    KeepRewrites();
  }

 private:
  void DropUnneeded() {
    std::map<std::string, const proto::NodeProto*> writers;
    for (const proto::NodeProto& node : graph_.node()) {
      for (const std::string& name : node.output()) writers[name] = &node;
    }
    for (const std::string& name : inputs_) writers.erase(name);
    for (const graph::Tensor& constant : cut_.constants) writers.erase(constant.info.name);
    writers.erase("");
    std::set<std::string> needed = outputs_;
    for (std::vector<std::string> open(needed.begin(), needed.end()); !open.empty();) {
      const auto writer = writers.find(open.back());
      open.pop_back();
      if (writer == writers.end()) continue;
      for (const std::string& name : writer->second->input()) {
        if (needed.insert(name).second) open.push_back(name);
      }
    }
    const auto is_computed = [&](const std::string& name) {
      return needed.contains(name) && writers.contains(name);
    };
    EraseIf(graph_.mutable_node(), [&](const proto::NodeProto& node) {
      return std::ranges::none_of(node.output(), is_computed);
    });
    EraseIf(graph_.mutable_initializer(),
            [&](const proto::TensorProto& one) { return !needed.contains(one.name()); });
    EraseIf(graph_.mutable_value_info(), [&](const proto::ValueInfoProto& one) {
      return cut_.fixes_sizes || !is_computed(one.name());
    });
  }

  void InlineExternalData() {
    const auto take_in = [&](const std::string& name, proto::TensorProto& stored) {
      if (stored.data_location() != proto::TensorProto::EXTERNAL) return;
      if (name.empty() || !tensors_.at(name)->unsupported.empty())
        Refuse("its external data cannot be moved into a new model");
      SetValues(*tensors_.at(name), stored);
    };
    for (proto::TensorProto& stored : *graph_.mutable_initializer())
      take_in(std::string(stored.name()), stored);
    for (proto::NodeProto& node : *graph_.mutable_node()) {
      for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t())
          take_in(node.op_type() == "Constant" && node.output_size() == 1 ? node.output(0) : "",
                  *attribute.mutable_t());
      }
    }
  }

  void SetEnds() {
    std::map<std::string, proto::ValueInfoProto> stated;
    for (const auto* list : {&graph_.input(), &graph_.output()}) {
      for (const proto::ValueInfoProto& end : *list) stated[end.name()] = end;
    }
    const bool is_fixed =
        cut_.fixes_sizes || std::ranges::all_of(cut_.inputs, [&](const TensorInfo& input) {
          return std::ranges::count(tensors_.at(input.name)->dynamic, true) == 0;
        });
    const auto end_of = [&](const TensorInfo& tensor) {
      return !cut_.fixes_sizes && stated.contains(tensor.name) ? stated.at(tensor.name)
                                                               : EndOf(tensor, is_fixed);
    };
    graph_.clear_input();
    graph_.clear_output();
    for (const TensorInfo& input : cut_.inputs) *graph_.add_input() = end_of(input);
    for (const proto::TensorProto& constant : graph_.initializer()) {
      if (stated.contains(constant.name()) && tensors_.at(constant.name())->is_overridable)
        *graph_.add_input() = stated.at(constant.name());
    }
    for (const TensorInfo& output : cut_.outputs) *graph_.add_output() = end_of(output);
  }

  std::string NewName(std::string name) {
    while (!tensors_.try_emplace(name).second) name += '_';
    return name;
  }

  std::string AddScalar(const std::string& name, ElementType type, const Bytes& value) {
    SetValues({.info = {NewName(name), type}, .data = value}, *graph_.add_initializer());
    return graph_.initializer().rbegin()->name();
  }

  // The same real numbers, with 128 added or taken off.
  void AddShift(std::vector<proto::NodeProto>& nodes, const std::string& from,
                const std::string& to, bool to_unsigned) {
    const std::string one = AddScalar(to + "_one", ElementType::kFloat32,
                                      ToBytes(AsBytes(std::vector{1.0F}))),
                      middle = AddScalar(to + "_middle", ElementType::kUint8, {128}),
                      zero = AddScalar(to + "_zero", ElementType::kInt8, {0}),
                      real = NewName(to + "_real");
    AddNode(nodes, "DequantizeLinear", {from, one, to_unsigned ? zero : middle}, real);
    AddNode(nodes, "QuantizeLinear", {real, one, to_unsigned ? middle : zero}, to);
  }

  static void AddNode(std::vector<proto::NodeProto>& nodes, const std::string& type,
                      const std::vector<std::string>& inputs, const std::string& output) {
    proto::NodeProto& node = nodes.emplace_back();
    node.set_op_type(type);
    for (const std::string& input : inputs) node.add_input(input);
    node.add_output(output);
  }

  void SetAffine(proto::NodeProto& node, const std::string& name, ElementType type, Affine affine) {
    Bytes zero_point(SizeOf(type));
    StoreInteger(type, zero_point.data(), 0, affine.zero_point);
    node.mutable_input()->DeleteSubrange(1, node.input_size() - 1);
    node.add_input(AddScalar(name + "_scale", ElementType::kFloat32,
                             ToBytes(AsBytes(std::vector{affine.scale}))));
    node.add_input(AddScalar(name + "_zero_point", type, zero_point));
    node.clear_attribute();
  }

  // An end that the runtime would have shifted is written as uint8, and converted. A spare reader
  // keeps any other int8 tensor as it is.
  void KeepRewrites() {
    std::map<std::string, std::string> renamed;
    std::vector<proto::NodeProto> nodes;
    for (const auto& [name, form] : cut_.quantized) {
      if (!form.is_shifted) continue;
      if (inputs_.contains(name) || outputs_.contains(name))
        renamed[name] = NewName(name + "_uint8");
      if (inputs_.contains(name)) AddShift(nodes, name, renamed[name], true);
    }
    for (proto::NodeProto node : graph_.node()) {
      const bool quantizes = node.op_type() == "QuantizeLinear";
      const bool converts = (quantizes || node.op_type() == "DequantizeLinear") &&
                            node.input_size() > 1 && node.output_size() == 1;
      const auto found = converts ? cut_.quantized.find(quantizes ? node.output(0) : node.input(0))
                                  : cut_.quantized.end();
      if (found == cut_.quantized.end()) {
        nodes.push_back(std::move(node));
        continue;
      }
      const auto& [name, form] = *found;
      if (renamed.contains(name)) {
        *(quantizes ? node.mutable_output(0) : node.mutable_input(0)) = renamed.at(name);
        SetAffine(node, renamed.at(name), ElementType::kUint8,
                  {form.affine.scale, form.affine.zero_point + 128});
      } else if (form.is_merged) {
        SetAffine(node, name, form.type, form.affine);
      }
      nodes.push_back(node);
      if (quantizes && renamed.contains(name)) AddShift(nodes, renamed.at(name), name, false);
      if (quantizes && cut_.drops_nodes && form.type == ElementType::kInt8 && !form.is_shifted &&
          !outputs_.contains(name)) {
        std::vector<std::string> inputs(node.input().begin(), node.input().end());
        inputs[0] = name;
        AddNode(nodes, "DequantizeLinear", inputs, NewName(name + "_spare"));
      }
    }
    *graph_.mutable_node() = {nodes.begin(), nodes.end()};
  }

  const Cut& cut_;
  proto::ModelProto& message_;
  proto::GraphProto& graph_;
  std::map<std::string, const graph::Tensor*> tensors_;  // Null for a new one.
  std::set<std::string> inputs_, outputs_;
};

}  // namespace

Bytes WriteModel(const graph::Model& model, const Cut& cut) {
  proto::ModelProto message;
  ParseMessage(model.file, message);
  CutWriter(model, cut, message).Write();
  if (message.ByteSizeLong() > INT32_MAX) Refuse("the new model would be larger than 2 GiB");
  return ToBytes(AsBytes(message.SerializeAsString()));
}

}  // namespace bittrue::onnx
