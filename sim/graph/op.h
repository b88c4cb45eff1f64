// The lowering of operators. It takes one operator of a graph::Model, checks its operands, infers
// its outputs' shapes, describes it in the terms of layers/, and adds its steps to the Program.
// Graph (graph.h) calls it for each operator, through the chosen arithmetic (arithmetic.h). Each
// lower_*.cc has the reference lowerings of one family, and none knows of any other runtime.
//
// An Op is one operator meanwhile: checked access to its operands, and a place for its steps.
#pragma once

#include <cmath>
#include <initializer_list>

#include "base/error.h"
#include "layers/prepare.h"
#include "sim/graph/graph.h"

namespace bittrue::graph {

using Integers = std::vector<int64_t>;

class Op {
 public:
  Op(Graph& graph, const Operator& op) : graph_(graph), op_(op) {}

  const Operator& stored() const { return op_; }
  const Options& options() const { return op_.options; }
  const std::string& name() const { return op_.name; }
  const Arithmetic& arithmetic() const { return graph_.lowering().arithmetic; }
  const Rules& rules() const;
  Graph& graph() const { return graph_; }
  Program& program() const { return graph_.lowering().program; }
  int input_count() const { return static_cast<int>(op_.inputs.size()); }
  int output_count() const { return static_cast<int>(op_.outputs.size()); }

  bool Has(int input) const { return input < input_count() && op_.inputs[input] >= 0; }
  Value& InValue(int input) const;
  Value& OutValue(int output) const;
  const TensorInfo& In(int input = 0) const;
  // Its shape is only the stored one until SetShape().
  const TensorInfo& Out(int output = 0) const;
  TensorId InId(int input) const { return Has(input) ? InValue(input).id : kNoTensor; }
  std::vector<TensorId> InIds() const;
  TensorId OutId(int output = 0) const { return OutValue(output).id; }

  void RequireInputCount(int least, int most) const;
  void RequireRank(int input, int rank) const;
  // Refuses unless input 0 has one of `types`.
  void SupportTypes(std::initializer_list<ElementType> types) const;
  // Refuses unless `tensor` has the type of input 0, or `type`.
  void SupportSameType(const TensorInfo& tensor) const { SupportType(tensor, In().type); }
  void SupportType(const TensorInfo& tensor, ElementType type) const;
  [[noreturn]] void RefuseTypes() const;

  bool IsConstant(int input) const;
  ByteSpan Constant(int input) const;
  // The values of an operand that decides a shape. If it is not constant, every frame checks that
  // it still has them. `fallback` stands in where they cannot be worked out.
  Integers Known(int input, const std::optional<Integers>& fallback = std::nullopt);
  int KnownAxis(int input, int rank);
  // How often Known() has met an operand that is not constant.
  int computed_shapes() const { return computed_shapes_; }

  void SetShape(const Shape& shape, int output = 0) { graph_.Define(OutValue(output), shape); }
  TensorId Temporary(ElementType type, const Shape& shape) const;
  TensorId AddConstant(const TensorInfo& info, Bytes data) const;

  // A step from all inputs to all outputs. Run now too, if that makes a shape operand known.
  template <class Description>
  void Emit(Description description) {
    EmitKernel(Prepare(std::move(description), program().kernels));
  }
  // These also become the layer's description.
  void Emit(const QuantizedBinary& layer);
  void Emit(const Pooling& layer);
  void EmitKernel(Kernel kernel);
  // A step on other operands.
  template <class Description>
  void Emit(Description description, std::vector<TensorId> inputs, std::vector<TensorId> outputs) {
    EmitKernel(Prepare(std::move(description), program().kernels), std::move(inputs),
               std::move(outputs));
  }
  void EmitKernel(Kernel kernel, std::vector<TensorId> inputs, std::vector<TensorId> outputs) const;
  void EmitCopy(TensorId from, TensorId to) const;
  // Output 0 as a vector that is the same in every frame.
  void EmitIntegers(const Integers& values);

  void SetDescriber(std::function<LayerDescription(const Session&)> describe) const;
  void SetDescription(LayerDescription description) const;  // The same in every frame.
  // Formula::window, for a window over this input.
  void SetWindow(int input, std::function<WindowFormula(const Session&)> unpack) const;
  void CountMacs(int64_t macs) const;
  // Tells the user that the runtime computes something else than the model says, and that the layer
  // follows the runtime.
  void NoteDefect(std::string_view defect) const;
  void LowerBasis(Basis basis) const;
  // Lowers the layer's basis, and tells the user why.
  void Qualify(Basis basis, std::string_view reason) const;
  // The same, for a form of the operator whose result in the chosen runtime is not known.
  // It also gives the layer a bound, which is infinite unless one has been measured.
  void QualifyUnmodelled(std::string_view form, ErrorBound bound = {INFINITY, INFINITY}) const;

 private:
  const TensorInfo& InfoOf(const Value& value) const;

  Graph& graph_;
  const Operator& op_;
  int computed_shapes_ = 0;
};

Integers ReadIntegers(ElementType type, const void* data, int64_t count);
void RequireIndexType(const TensorInfo& tensor);
// Counts a negative axis from the end.
int NormalizeAxis(int64_t axis, int rank);

}  // namespace bittrue::graph
