// sim/graph/onnx/ lowers ONNX's operators, with the kernels of ONNX Runtime. A file need not state
// the types and shapes of its inner tensors, so each lowering works both out.
#pragma once

#include <fmt/format.h>

#include <set>

#include "formats/onnx/attributes.h"
#include "sim/graph/reference.h"

namespace bittrue::onnx {

using graph::FloatError;
using graph::Integers;
using graph::NormalizeAxis;

// An operator meanwhile, with checked access to its attributes.
class Node : public graph::Op {
 public:
  explicit Node(const Op& op) : Op(op) {}

  int opset() const { return options().onnx->opset; }
  bool States(std::string_view name) const { return options().onnx->values.contains(name); }
  // Without a fallback, the attribute must be there.
  int64_t Integer(std::string_view name, std::optional<int64_t> fallback = std::nullopt);
  bool Flag(std::string_view name, bool fallback = false) { return Integer(name, fallback) != 0; }
  float Real(std::string_view name, float fallback);
  // Refuses any other than `choices`, of which the first is the fallback.
  std::string_view Choice(std::string_view name, std::initializer_list<std::string_view> choices);
  // Empty if it is not there.
  const Attribute& Values(std::string_view name);
  // What was an attribute in earlier operator sets, and is an input in later ones.
  Integers ListOrInput(std::string_view name, int input);
  int Axis(int64_t fallback) { return NormalizeAxis(Integer("axis", fallback), In().rank()); }
  // An attribute that no lowering has asked for may change the result.
  void RefuseUnreadAttributes() const;

  std::vector<float> Floats(int input) const;  // Of a constant.
  // Refuses unless the input has at least so many axes, and none of them empty.
  void SupportFilled(int input, int least_rank) const;

  // The scales at this input, with the zero points at the next. Both are constants, and belong to
  // `tensor` from now on, not to the layer's inputs.
  std::vector<Affine> Scales(int input, TensorId tensor, int axis);
  Affine Scale(int input, TensorId tensor);

  void Define(ElementType type, const Shape& shape, int output = 0);
  // With the type of input 0, and its quantisation if that is by tensor.
  void DefineLike(const Shape& shape, int output = 0);

  // A step that gives output 0.
  template <class Description>
  void Finish(Description description, std::vector<TensorId> inputs) {
    Emit(std::move(description), std::move(inputs), {OutId()});
  }
  // A step that gives a tensor of its own.
  template <class Description>
  TensorId Step(Description description, std::vector<TensorId> inputs, ElementType type,
                const Shape& shape) {
    const TensorId result = Temporary(type, shape);
    Emit(std::move(description), std::move(inputs), {result});
    return result;
  }
  // A step on two tensors of one type that are seen in these shapes.
  TensorId Combined(PlainBinary::Kind kind, TensorId a, const Shape& a_shape, TensorId b,
                    const Shape& b_shape);
  TensorId FloatConstant(const std::vector<float>& values) const;
  void FinishWithCopy(TensorId from) { Finish(PlainCopy(Out().bytes()), {from}); }

  // The runtime's float32 kernel is not known to the bit.
  void NoteInexact(FloatError error, int64_t terms = 1) const;
  void NoteInexact(ErrorBound bound) const;
  // Large terms may leave a small sum, which still has their rounding errors. `gain` is the most
  // that one of input 0's values counts in all.
  void NoteCancellation(const std::function<double(const Session&)>& gain) const;
  void NoteSignOfZero() const;  // Which of 0 and -0 it picks is not known.

 private:
  std::set<std::string_view> read_;
};

// The largest finite magnitude in a float32 tensor.
double PeakOf(const Session& session, TensorId id);

using Lowerings = std::map<std::string, std::function<void(Node&)>>;

Lowerings ConversionLowerings();
Lowerings ElementwiseLowerings();
Lowerings IndexingLowerings();
Lowerings NormalizationLowerings();
Lowerings ProductLowerings();
Lowerings QuantizedLowerings();
Lowerings RecurrentLowerings();
Lowerings ReductionLowerings();
Lowerings ShapeLowerings();
Lowerings SpatialLowerings();

}  // namespace bittrue::onnx
