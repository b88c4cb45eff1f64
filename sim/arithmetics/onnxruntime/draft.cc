#include "sim/arithmetics/onnxruntime/draft.h"

#include <algorithm>

#include "base/limits.h"

namespace bittrue::onnx {

Draft::Draft(graph::Model& model, const Program& survey)
    : model_(model),
      graph_(model.subgraphs[0]),
      survey_(survey),
      surveyed_(graph_.tensors.size()),
      outputs_(graph_.outputs.begin(), graph_.outputs.end()),
      constant_(surveyed_),
      writers_(surveyed_),
      readers_(surveyed_) {
  for (const int input : graph_.inputs)
    has_open_sizes_ |= std::ranges::count(graph_.tensors[input].dynamic, true) > 0;
  for (size_t tensor = 0; tensor < surveyed_; ++tensor)
    constant_[tensor] = survey.tensors[tensor].storage == Storage::kConstant &&
                        !graph_.tensors[tensor].is_overridable;
  std::set<int> invalid;
  for (const Layer& layer : survey.layers) {
    if (layer.basis == Basis::kUnsupported) invalid.insert(layer.index);
  }
  for (Node& node : std::exchange(graph_.operators, {})) {
    // The passes trust the operands of every node that they know.
    const bool is_checked = !invalid.contains(node.origin.value().index);
    const auto may_vary = [&](int tensor) { return tensor >= 0 && !constant_[tensor]; };
    if (!Is(node, "Shape Size") && std::ranges::any_of(node.inputs, may_vary)) {
      for (const int tensor : node.outputs) constant_[tensor] = false;
    }
    const bool is_folded = !node.outputs.empty() && constant_[node.outputs[0]] &&
                           !(has_open_sizes_ && Is(node, "Shape Size"));
    Node& entered = nodes_[Enter(std::move(node))];
    if (is_folded) Drop(entered);
    if (!is_checked) unchecked_.insert(&entered);
  }
  // Which rewrites need their scales to be constants is not known.
  ForEach("DequantizeLinear QuantizeLinear", [&](Node& node) {
    if (IsConstant(node.inputs[1]) && (InputAt(node, 2) < 0 || IsConstant(node.inputs[2])))
      return false;
    return OwnAttributes(node).is_unmodelled = true;
  });
}

int Draft::Enter(Node node) {
  const auto number = static_cast<int>(nodes_.size());
  limits::kOperators.Check(number, "the model, with its shared nodes copied,");
  Node& entered = nodes_.emplace_back(std::move(node));
  numbers_[&entered] = number;
  for (size_t position = 0; position < entered.inputs.size(); ++position)
    SetInput(entered, position, entered.inputs[position]);
  for (const int tensor : entered.outputs) writers_[tensor] = &entered;
  return number;
}

bool Draft::Counts(const Node* node, std::string_view kinds) const {
  return numbers_.contains(node) &&
         (kinds.empty() || (Is(*node, kinds) && !unchecked_.contains(node)));
}

bool Draft::ForEach(std::string_view kinds, const std::function<bool(Node&)>& visit) {
  bool changed = false;
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t k = 0; k < nodes_.size(); ++k) {
    if (Counts(&nodes_[k], kinds)) changed |= visit(nodes_[k]);
  }
  return changed;
}

// A quantiser that was dropped gives the values of the one that took its place, and counts as
// shifted with it.
void Draft::Finish() {
  for (auto pair = bypassed_.rbegin(); pair != bypassed_.rend(); ++pair) {
    if (shifted.contains(pair->second)) shifted.insert(pair->first);
  }
  for (Node& node : nodes_) {
    if (Is(node, kQuantize) && !node.outputs.empty() && shifted.contains(node.outputs[0]))
      OwnAttributes(node).as_unsigned = true;
  }
  graph_.operators.assign(nodes_.begin(), nodes_.end());
}

const TensorInfo& Draft::Info(int tensor) const {
  return static_cast<size_t>(tensor) < surveyed_ ? survey_.info(tensor)
                                                 : added_[tensor - surveyed_];
}

ByteSpan Draft::Data(int tensor) const {
  if (!IsConstant(tensor)) return {};
  return static_cast<size_t>(tensor) < surveyed_ ? survey_.tensors[tensor].data
                                                 : graph_.tensors[tensor].data;
}

std::vector<double> Draft::Values(int tensor) const {
  if (!IsConstant(tensor)) return {};
  const ElementType type = Info(tensor).type;
  const ByteSpan data = Data(tensor);
  std::vector<double> values(data.size() / SizeOf(type));
  for (size_t i = 0; i < values.size(); ++i) values[i] = LoadReal(type, data.data(), i);
  return values;
}

Draft::Node* Draft::Writer(int tensor, std::string_view kinds) const {
  return tensor >= 0 && Counts(writers_[tensor], kinds) ? writers_[tensor] : nullptr;
}

Draft::Node* Draft::SoleReader(int tensor, std::string_view kinds) const {
  if (readers_[tensor].size() != 1 || IsOutput(tensor)) return nullptr;
  Node* reader = readers_[tensor].begin()->second;
  return Counts(reader, kinds) ? reader : nullptr;
}

std::vector<Draft::Node*> Draft::Readers(int tensor) const {
  std::vector<Node*> readers;
  for (const auto& [place, node] : readers_[tensor]) readers.push_back(node);
  return readers;
}

bool Draft::IsShared(int constant) {
  const auto key = [&](int tensor) { return std::pair(Info(tensor).shape, ToBytes(Data(tensor))); };
  if (small_floats_.empty()) {
    for (int tensor = 0; std::cmp_less(tensor, surveyed_); ++tensor) {
      if (IsConstant(tensor) && Info(tensor).type == ElementType::kFloat32 &&
          Info(tensor).elements() <= 8)
        small_floats_[key(tensor)].push_back(tensor);
    }
  }
  const auto equals = small_floats_.find(key(constant));
  return readers_[constant].size() > 1 ||
         (equals != small_floats_.end() && std::ranges::any_of(equals->second, [&](int other) {
            return other != constant && !readers_[other].empty();
          }));
}

std::optional<Affine> Draft::AffineOf(const Node& node) const {
  const auto is_one = [&](int tensor) {
    return IsConstant(tensor) && Info(tensor).elements() == 1;
  };
  const int scale = InputAt(node, 1), zero_point = InputAt(node, 2);
  if (unchecked_.contains(&node) || !is_one(scale) || (zero_point >= 0 && !is_one(zero_point)))
    return std::nullopt;
  return Affine{static_cast<float>(Values(scale).at(0)),
                zero_point < 0 ? 0 : static_cast<int32_t>(Values(zero_point).at(0))};
}

bool Draft::AreAlike(const Node& a, const Node& b) const {
  return InputAt(a, 2) >= 0 && InputAt(b, 2) >= 0 && AffineOf(a) && AffineOf(a) == AffineOf(b) &&
         Info(a.inputs[2]).type == Info(b.inputs[2]).type;
}

int Draft::AddTensor(ElementType type, Shape shape) {
  added_.push_back({"", type, std::move(shape)});
  graph_.tensors.emplace_back();
  constant_.push_back(false);
  writers_.push_back(nullptr);
  readers_.emplace_back();
  return static_cast<int>(graph_.tensors.size()) - 1;
}

int Draft::AddConstant(ElementType type, const Shape& shape, const std::vector<double>& values) {
  const int tensor = AddTensor(type, shape);
  Bytes& data = model_.storage.emplace_back(Info(tensor).bytes());
  for (size_t i = 0; i < values.size(); ++i) {
    if (type == ElementType::kFloat32) {
      reinterpret_cast<float*>(data.data())[i] = static_cast<float>(values[i]);
    } else {
      StoreInteger(type, data.data(), i, TruncateSaturating(values[i], RangeOf(type)));
    }
  }
  graph_.tensors[tensor] = {.info = Info(tensor), .data = data};
  constant_[tensor] = true;
  return tensor;
}

Draft::Node& Draft::Add(std::string_view kind, std::vector<int> inputs, std::vector<int> outputs,
                        Attributes attributes) {
  if (attributes.opset == 0) attributes.opset = opset();
  const bool is_folded = kind != kDequantize && std::ranges::all_of(inputs, [&](int tensor) {
                           return tensor < 0 || IsConstant(tensor);
                         });
  Node& node =
      nodes_[Enter({.name = fmt::format("{}{}", kPrefix, kind),
                    .inputs = std::move(inputs),
                    .outputs = std::move(outputs),
                    .options = {.onnx = std::make_shared<Attributes>(std::move(attributes))},
                    .origin = graph::Origin{0, std::string(kind)}})];
  if (is_folded) Drop(node);
  for (const int tensor : node.outputs) constant_[tensor] = is_folded;
  return node;
}

void Draft::SetInput(Node& node, size_t position, int tensor) {
  if (node.inputs.size() <= position) node.inputs.resize(position + 1, -1);
  const int before = std::exchange(node.inputs[position], tensor);
  if (!numbers_.contains(&node)) return;
  const std::pair place(numbers_.at(&node), position);
  if (before >= 0) readers_[before].erase(place);
  if (tensor >= 0) readers_[tensor][place] = &node;
}

void Draft::Drop(Node& node) {
  const auto entry = numbers_.extract(&node);
  for (size_t position = 0; entry && position < node.inputs.size(); ++position) {
    if (node.inputs[position] >= 0)
      readers_[node.inputs[position]].erase({entry.mapped(), position});
  }
}

void Draft::DropIfUnread(Node& node) {
  if (readers_[node.outputs[0]].empty() && !IsOutput(node.outputs[0])) Drop(node);
}

void Draft::Bypass(Node& node, int tensor) {
  Drop(node);
  if (IsOutput(node.outputs[0])) outputs_.insert(tensor);
  if (Is(node, kQuantize)) bypassed_.emplace_back(node.outputs[0], tensor);
  for (const auto& [place, reader] : std::map(readers_[node.outputs[0]]))
    SetInput(*reader, place.second, tensor);
}

int InputAt(const graph::Operator& node, size_t position) {
  return position < node.inputs.size() ? node.inputs[position] : -1;
}

const Attribute& AttributeOf(const graph::Operator& node, std::string_view name) {
  static const Attribute kNone;
  const auto found = node.options.onnx->values.find(name);
  return found == node.options.onnx->values.end() ? kNone : found->second;
}

int64_t IntegerOf(const graph::Operator& node, std::string_view attribute, int64_t fallback) {
  const std::vector<int64_t>& values = AttributeOf(node, attribute).integers;
  return values.empty() ? fallback : values[0];
}

Attributes& OwnAttributes(graph::Operator& node) {
  const auto own = std::make_shared<Attributes>(*node.options.onnx);
  node.options.onnx = own;
  return *own;
}

}  // namespace bittrue::onnx
