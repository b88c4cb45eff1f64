#include "conformance/targets/tflite/varying_shapes.h"

#include <algorithm>

#include "base/lists.h"

namespace bittrue::checks {
namespace {

// Operators, and the inputs that decide their output's shape and that a kernel may take computed.
constexpr std::pair<std::string_view, Range> kShapeInputs[] = {
    {"TRANSPOSE_CONV", {0, 0}},
    {"ARG_MAX ARG_MIN MEAN MIRROR_PAD REDUCE_ALL REDUCE_MAX REDUCE_MIN SPLIT_V SUM", {1, 1}},
    {"BATCH_TO_SPACE_ND SLICE SPACE_TO_BATCH_ND", {1, 2}},
};

// One element of a vector of sizes or positions.
struct Entry {
  bool varies = false;
  bool is_length = false;  // A constant other than -1, which stands for all the rest.
};

// What is known of the tensors that exist when an operator starts.
class Values {
 public:
  explicit Values(const Node& node) : graph_(node.subgraph()), entries_(graph_.tensors.size()) {
    for (size_t k = 0; k < graph_.inputs.size(); ++k) {
      // A loop's body hands on unchanged what is the same in every turn.
      const bool is_handed_on =
          node.graph() > 0 && k < graph_.outputs.size() && graph_.outputs[k] == graph_.inputs[k];
      entries_[graph_.inputs[k]] = {{.varies = !is_handed_on}};
    }
    for (int index = 0; index < node.index(); ++index) Visit({node.model(), node.graph(), index});
  }

  // One entry stands for all, where the elements are not told apart.
  std::vector<Entry> Of(const Node& node, int input) const {
    if (!node.Has(input)) return {Entry()};
    const graph::Tensor& tensor = node.In(input);
    if (!IsConstant(tensor) || !IsShort(tensor)) {
      const std::vector<Entry>& known = entries_[node.op().inputs[input]];
      return known.empty() ? std::vector<Entry>{{.varies = tensor.is_variable}} : known;
    }
    const auto constant = [](int64_t value) { return Entry{.is_length = value >= 0}; };
    return Mapped(node.Integers(input), constant);
  }

  bool Varies(const Node& node, int input) const {
    return std::ranges::any_of(Of(node, input), &Entry::varies);
  }

  Entry At(const Node& node, int input, int axis) const {
    const std::vector<Entry> all = Of(node, input);
    return all.size() > 1 && axis < std::ssize(all) ? all[axis]
           : all.size() == 1                        ? all[0]
                                                    : Entry();
  }

 private:
  static bool IsShort(const graph::Tensor& tensor) {
    return tensor.info.rank() <= 1 && tensor.info.elements() <= 8 &&
           IsOneOf(TypeOf(tensor), "int32 int64");
  }

  void Visit(const Node& node) {
    if (node.Is("SHAPE RANK")) return;
    const bool joins = node.Is("CONCATENATION PACK") && IsShort(node.Out());
    bool varies = node.Is("READ_VARIABLE");
    std::vector<Entry> joined;
    for (int input = 0; input < node.input_count(); ++input) {
      varies |= Varies(node, input);
      const int64_t count = joins && IsShort(node.In(input)) ? node.In(input).info.elements() : 0;
      for (int i = 0; i < count; ++i) joined.push_back(At(node, input, i));
    }
    if (std::ssize(joined) != node.Out().info.elements()) joined = {{.varies = varies}};
    for (const int output : node.op().outputs) entries_[output] = joined;
  }

  const graph::Subgraph& graph_;
  std::vector<std::vector<Entry>> entries_;
};

std::optional<int> VaryingSliceInput(const Node& node, const Values& values) {
  const graph::Tensor& output = node.Out();
  for (int axis = 0; axis < node.In(0).info.rank(); ++axis) {
    // A size that the converter did not know is stored as 1. Vela drops the mark that says so.
    if (SizeAt(output, axis) != 1 && !output.dynamic[axis]) continue;
    const Entry size = values.At(node, 2, axis);
    if (size.varies) return 2;
    if (!size.is_length && values.At(node, 1, axis).varies) return 1;
  }
  return {};
}

}  // namespace

std::optional<int> InputThatVariesShape(const Node& node) {
  for (const auto& [operators, inputs] : kShapeInputs) {
    if (!node.Is(operators)) continue;
    const int first = static_cast<int>(inputs.min), last = static_cast<int>(inputs.max);
    if (IsConstant(node.In(first)) && IsConstant(node.In(last))) return {};
    const Values values(node);
    if (node.Is("SLICE")) return VaryingSliceInput(node, values);
    if (std::ranges::count(node.Out().dynamic, true) == 0) return {};
    for (const int input : {first, last}) {
      if (values.Varies(node, input)) return input;
    }
  }
  return {};
}

}  // namespace bittrue::checks
