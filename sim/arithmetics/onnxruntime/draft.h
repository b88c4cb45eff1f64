// sim/arithmetics/onnxruntime/ does to a graph what ONNX Runtime's optimiser does, as far as that
// changes values or decides which nodes run on integers. docs/onnx.md lists the rewrites.
//
// A Draft is the graph meanwhile. A node that the runtime drops only stops counting as a reader:
// it can still compute its output, which may be a layer's.
#pragma once

#include <deque>
#include <set>

#include "formats/onnx/attributes.h"
#include "sim/graph/onnx/units.h"
#include "sim/program.h"

namespace bittrue::onnx {

class Draft {
 public:
  using Node = graph::Operator;

  Draft(graph::Model& model, const Program& survey);

  // Calls `visit` for each node of these kinds that still counts, also those that it adds.
  // Returns whether any call did.
  bool ForEach(std::string_view kinds, const std::function<bool(Node&)>& visit);
  void Finish();

  const TensorInfo& Info(int tensor) const;
  // Whether the runtime has its values before it runs. Data() is empty for one that a rewrite made.
  bool IsConstant(int tensor) const { return tensor >= 0 && constant_[tensor]; }
  ByteSpan Data(int tensor) const;
  // Of a constant, or nothing.
  std::vector<double> Values(int tensor) const;
  bool IsOutput(int tensor) const { return outputs_.contains(tensor); }
  int opset() const { return nodes_.front().options.onnx->opset; }
  bool has_open_sizes() const { return has_open_sizes_; }

  // These are null unless the node counts, and is of one of the kinds, if any are given.
  Node* Writer(int tensor, std::string_view kinds = {}) const;
  // Also null for an output of the graph.
  Node* SoleReader(int tensor, std::string_view kinds = {}) const;
  std::vector<Node*> Readers(int tensor) const;  // Once for each input.

  // Whether several inputs read it. The runtime makes equal, small float32 constants one.
  bool IsShared(int constant);

  // The scale and zero point of a QuantizeLinear or a DequantizeLinear, if they are two constants.
  std::optional<Affine> AffineOf(const Node& node) const;
  // Both also state their zero points, which are of one type.
  bool AreAlike(const Node& a, const Node& b) const;

  int AddTensor(ElementType type, Shape shape);
  int AddConstant(ElementType type, const Shape& shape, const std::vector<double>& values);
  // It takes its outputs over. One on constants alone is a constant too, unless it dequantises.
  Node& Add(std::string_view kind, std::vector<int> inputs, std::vector<int> outputs,
            Attributes attributes = {});
  void SetInput(Node& node, size_t position, int tensor);
  void Drop(Node& node);
  // Drops it if nothing reads its output.
  void DropIfUnread(Node& node);
  // Drops it, and its readers take `tensor` for its output.
  void Bypass(Node& node, int tensor);

  // The tensors that are int8 in the file, and uint8 in the runtime.
  std::set<int> shifted;

 private:
  int Enter(Node node);
  bool Counts(const Node* node, std::string_view kinds) const;

  graph::Model& model_;
  graph::Subgraph& graph_;
  const Program& survey_;
  size_t surveyed_;
  bool has_open_sizes_ = false;
  std::deque<Node> nodes_;
  std::map<const Node*, int> numbers_;  // Of those that count.
  std::set<const Node*> unchecked_;     // Those that cannot be lowered are of no kind.
  std::deque<TensorInfo> added_;
  std::set<int> outputs_;
  std::vector<std::pair<int, int>> bypassed_;  // A quantiser's output, and what took its place.
  std::vector<bool> constant_;
  std::map<std::pair<Shape, Bytes>, std::vector<int>> small_floats_;
  std::vector<Node*> writers_;
  std::vector<std::map<std::pair<int, size_t>, Node*>> readers_;  // By number and position.
};

// -1 past its last.
int InputAt(const graph::Operator& node, size_t position);
// Empty if it has none.
const Attribute& AttributeOf(const graph::Operator& node, std::string_view name);
int64_t IntegerOf(const graph::Operator& node, std::string_view attribute, int64_t fallback);
// Its attributes, for it alone.
Attributes& OwnAttributes(graph::Operator& node);

// The passes, in the order in which the runtime first applies them. Each says whether it did
// anything.
bool CopySharedDequantizers(Draft& draft);
bool DropIdleNodes(Draft& draft);
bool JoinPadding(Draft& draft);
bool MergeDoublePairs(Draft& draft);
bool MergeEqualQuantizers(Draft& draft);
bool MakeGemms(Draft& draft);
bool MoveWeights(Draft& draft);
bool PropagatePairs(Draft& draft);
bool QuantizeConstants(Draft& draft);
bool DropEmptyPairs(Draft& draft);
bool DoubtTransposes(Draft& draft);
bool DropClamps(Draft& draft);
bool ShiftToUnsigned(Draft& draft);
bool FuseGroups(Draft& draft);

// Of a Relu or a Clip. Null unless they are constants.
std::optional<std::pair<float, float>> BoundsOf(const Draft& draft, const graph::Operator& clamp);

inline constexpr std::string_view kQuantize = "QuantizeLinear", kDequantize = "DequantizeLinear";

}  // namespace bittrue::onnx
