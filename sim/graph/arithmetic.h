// An arithmetic says how one runtime differs from the reference lowerings: by its rounding rules,
// and by a table of overrides for the operators where a rule cannot say it all.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "quant/multiplier.h"
#include "sim/program.h"

namespace bittrue::graph {

class Op;
struct Model;

struct Rule {
  Rounding rounding = Rounding::kDouble;
  Derivation derivation = Derivation::kDouble;
};

// The defaults are those of TensorFlow 2.19's reference kernels.
struct Rules {
  // Operators with a sum of products. The first covers depthwise and transposed layers too, and the
  // second transposed ones.
  Rule convolution;
  Rule convolution_uint8{Rounding::kDouble, Derivation::kFloatProduct};
  Rule depthwise_uint8{Rounding::kDouble, Derivation::kFloatProduct};
  Rule fully_connected_per_tensor{Rounding::kDouble, Derivation::kFloatProduct};
  Rule fully_connected_per_channel;
  Rule batch_matmul{Rounding::kDouble, Derivation::kFloatProduct};
  Rule svdf{Rounding::kDouble, Derivation::kFloat};
  Rounding wide_sums = Rounding::kQ15;  // Replaces a fixed-point rule where sums have 64 bits.

  Rule add;  // SUB and SQUARED_DIFFERENCE too.
  Rule multiply{Rounding::kDouble, Derivation::kFloat};
  Rule prelu{Rounding::kDouble, Derivation::kFloat};
  Rule relu{Rounding::kDouble, Derivation::kFloat};  // The whole family, LEAKY_RELU and ABS.
  Rule quantize;
  Rule reduce;
  // Inside comparisons, DIV, RSQRT, L2_NORMALIZATION, int16 SOFTMAX, LSTM and RESIZE_BILINEAR.
  Rounding rounding = Rounding::kDouble;
  bool fused = false;  // In float32, a product that is added to something is not rounded first.
};

// How a runtime's float32 kernel may differ from the reference's, which decides the layer's bound.
enum class FloatError {
  kZeroSign,  // Only in the sign of a zero.
  kFunction,  // By an approximation.
  kSum,       // By the order of a sum.
  kProduct,   // By the order of a product.
};

// Lowers the operator, usually with the help of reference.h. Or it declines by returning false,
// which it must do before it describes the operator.
using Override = std::function<bool(Op&)>;

// Kernels that take some operators over from a runtime, and round by rules of their own.
struct KernelLibrary {
  bool (*takes)(const Op&) = nullptr;
  Rules rules;
};

struct Arithmetic {
  std::string_view name;
  // Gets what this one declines, and the reference lowering gets what the last base declines. All
  // of them round by the rules of the arithmetic that was chosen.
  std::shared_ptr<const Arithmetic> base;
  Rules rules;
  KernelLibrary library;
  // The target of `check` that knows what its runtime refuses. Empty if it only borrows the format.
  std::string_view target = "tflite";
  // The kind of device that can run it, in the plural. Empty if any can.
  std::string_view runs_on;
  Basis basis = Basis::kConfirmed;  // No layer that gives a tensor has a better one.
  // By operator. "*" gets every operator that has no override here, or whose override declines.
  std::map<std::string_view, Override> overrides;
  // What the runtime makes of a graph before it runs it. `survey` is the graph lowered as it is,
  // which has every type, shape and constant.
  void (*optimise)(Model& model, const Program& survey) = nullptr;
  // Sees each operator that gives a tensor once it is lowered, to say what is not modelled.
  std::function<void(const Op&)> review = [](const Op&) {};
  std::map<std::string_view, FloatError> float_errors;  // By operator, for QualifyFloats().

  void AddFloatErrors(FloatError error, const std::vector<std::string_view>& operators);
};

// One that computes as `base` does, and has no overrides yet.
Arithmetic Over(const Arithmetic& base);
// An override that declines unless `takes` holds.
Override When(bool (*takes)(const Op&), std::function<void(Op&)> lower);

// Lowers the operator in its arithmetic.
void LowerInArithmetic(Op& op);
// `terms` is the most values that one sum or product takes.
ErrorBound BoundOfFloat(FloatError error, double terms);
// The operator must have been described.
ErrorBound BoundOfFloat(const Op& op, FloatError error);
// Gives the layer a bound if the operator is on float32 and among its arithmetic's `float_errors`.
void QualifyFloats(const Op& op);

}  // namespace bittrue::graph
