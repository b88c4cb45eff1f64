// One operator of a TFLite model that may be invalid. No accessor fails: what is missing is empty.
#pragma once

#include "base/text.h"
#include "conformance/check/finding.h"
#include "formats/tflite/reader.h"

namespace bittrue::checks {

inline constexpr const char* kConvertAgain =
    "Convert the model again, or repair the tool that wrote it.";

inline bool IsConstant(const graph::Tensor& tensor) { return !tensor.data.empty(); }

// As the file has it: "int8", "int4", "float16", "resource".
std::string TypeOf(const graph::Tensor& tensor);
bool HasNarrowType(const graph::Tensor& tensor);
// Counts a negative axis from the end. 1 where there is no such axis.
int64_t SizeAt(const graph::Tensor& tensor, int axis);
// Of its first channel. The scale is 0 without quantisation.
Affine AffineOf(const graph::Tensor& tensor);

class Node {
 public:
  Node(const graph::Model& model, int graph, int index)
      : model_(&model), graph_(graph), index_(index) {}

  const graph::Model& model() const { return *model_; }
  int graph() const { return graph_; }
  int index() const { return index_; }
  const graph::Subgraph& subgraph() const { return model_->subgraphs[graph_]; }
  const graph::Operator& op() const { return subgraph().operators[index_]; }
  const std::string& name() const { return op().name; }
  const graph::Options& options() const { return op().options; }
  bool Is(std::string_view names) const { return IsOneOf(name(), names); }
  bool IsCustom() const { return name().starts_with("CUSTOM:"); }
  bool HasWeights() const { return Is("CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED"); }

  int input_count() const { return static_cast<int>(op().inputs.size()); }
  bool Has(int input) const { return input < input_count() && op().inputs[input] >= 0; }
  const graph::Tensor& In(int input) const;
  const graph::Tensor& Out(int output = 0) const;
  // The positions of the inputs that carry activations, as against weights, axes and sizes.
  std::vector<int> DataInputs() const;
  const graph::Tensor& Data() const;  // The first of those.
  // Those, and then the outputs.
  std::vector<const graph::Tensor*> Activations() const;
  int bias_input() const { return Is("TRANSPOSE_CONV") ? 3 : 2; }
  // The axis of the weights, input 1, along which the output channels lie.
  int channel_axis() const { return Is("DEPTHWISE_CONV_2D") ? 3 : 0; }
  // Empty unless the input is a constant of integers.
  std::vector<int64_t> Integers(int input) const;

  bool IsReadable() const;
  // The defects of that kind in it and its operands.
  std::vector<tflite::Defect> Defects(const std::vector<tflite::Defect>& all,
                                      tflite::Defect::Kind kind) const;

  // Names this operator in the finding.
  Finding Locate(Finding finding) const;
  void Report(CheckReport& report, Finding finding) const {
    report.Add(Locate(std::move(finding)));
  }

 private:
  const graph::Model* model_;
  int graph_, index_;
};

// Of all subgraphs, in order.
std::vector<Node> NodesOf(const graph::Model& model);

// Says which tensor it is about, and names the first operator that has that as an operand.
Finding AtTensor(const graph::Model& model, int graph, int tensor, Finding finding);

// For each output channel of constant integer weights, less their zero points: the sum of the
// positive ones and that of the negative ones' magnitudes.
struct WeightSums {
  int64_t positive = 0, negative = 0;
};
std::vector<WeightSums> SumWeights(const graph::Tensor& weights, int channel_axis);

}  // namespace bittrue::checks
