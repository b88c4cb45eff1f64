// sim/graph/executorch/ lowers the kernels that an ExecuTorch program runs on the CPU. They are
// called like functions, with all their parameters as arguments, and their outputs' shapes are
// stored.
#pragma once

#include "sim/graph/operators.h"
#include "sim/graph/reference.h"

namespace bittrue::graph::executorch {

// Checked access to the arguments of one kernel.
class Call {
 public:
  // Refuses unless the arguments before the scratch and the outputs are as in `signature`: T for a
  // tensor, L a list of them, i an integer or a flag, r any number, I and R lists of those, x text.
  // After a letter, ? allows None. A bar parts the forms of several overloads or releases.
  Call(Op& op, std::string_view signature);

  int count() const { return count_; }
  bool Has(int k) const { return k < count_ && At(k).kind != Argument::Kind::kNone; }
  bool IsTensor(int k) const { return At(k).kind == Argument::Kind::kTensor; }
  // Its position among the operator's inputs. Past them all for None.
  int Position(int k) const;
  const TensorInfo& In(int k) const { return op_.In(Position(k)); }
  const Tensor& Stored(int k) const { return *op_.InValue(Position(k)).stored; }
  int64_t Integer(int k) const { return At(k).integers[0]; }
  int32_t Integer(int k, Range range) const;
  double Real(int k) const;
  const Integers& List(int k) const { return At(k).integers; }
  const std::vector<double>& Reals(int k) const { return At(k).reals; }
  // For height and width, from a list of two, of one, or of none.
  std::array<int, 2> Pair(int k, int least, std::array<int, 2> fallback = {-1, -1}) const;

 private:
  const Argument& At(int k) const { return op_.options().arguments[k]; }

  Op& op_;
  int count_ = 0;
};

const Tensor& StoredOutput(const Op& op);
// The distance between neighbours along each of the framework's axes.
Integers LogicalStrides(const Tensor& tensor);
// Refuses unless all operands are contiguous.
void SupportContiguous(const Op& op);
// Defines the output. Fails unless the file gives it these logical sizes.
void SetLogicalShape(Op& op, const Shape& sizes);
// For an output that has input 0's sizes, in the same order.
void KeepLayout(Op& op);
// Defines the output of an operator on inputs 0 and 1, which are broadcast.
Walk BroadcastLogically(Op& op);

// An image as the layers see it: NHWC, where each plane of an NCHW tensor is a batch of its own.
struct Planes {
  int batches = 1, channels = 1;
  std::array<int, 2> input{}, output{};
};

// The window's sizes, strides and padding are arguments 1 to 3. It must give the planes' output.
Pooling DescribePool(const Op& op, const Call& call, const Planes& planes, Pooling::Kind kind,
                     bool rounds_up);

// ::quantize_per_tensor, in either namespace.
FloatConversion DescribeQuantize(Op& op);
Pooling DescribeBytePool(Op& op, Pooling::Kind kind);  // Those of cortex_m.

OperatorTable CortexMOperators();
OperatorTable MovingOperators();
OperatorTable PortableOperators();

}  // namespace bittrue::graph::executorch
