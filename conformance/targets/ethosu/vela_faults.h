// Naming the known fault of Vela behind a mismatch. Each has a signature: something in the command
// stream that contradicts the source, and that holds whatever the simulator makes of it.
#pragma once

#include <algorithm>

#include "conformance/verify/verify.h"
#include "sim/ethosu/advice.h"
#include "sim/ethosu/plan.h"

namespace bittrue::vela {

// A source operator in which the first difference may have arisen.
struct Suspect {
  const graph::Subgraph& graph;
  const graph::Operator& op;
  const ethosu::Plan& plan;
  const ComparisonReport& report;
  const Diagnosis& diagnosis;

  bool Is(std::initializer_list<std::string_view> names) const { return Is(&op, names); }
  static bool Is(const graph::Operator* other, std::initializer_list<std::string_view> names) {
    return other != nullptr && std::ranges::count(names, other->name) > 0;
  }
  // Both are empty for an operand that it does not have.
  const graph::Tensor& In(size_t k = 0) const;
  const graph::Tensor& Out() const;
  // The values of a constant input.
  std::vector<int64_t> Integers(size_t k) const;
  // Null for a constant or a model input.
  const graph::Operator* Producer(size_t k = 0) const;
  std::vector<const graph::Operator*> Consumers() const;

  const ethosu::Npu& npu() const { return plan.layout.calls.begin()->second.payload.npu; }
  // Of the first layer that differs. 0 if there are only hazards.
  double largest_error() const;
  bool HasHazard(std::string_view kind) const;
  // Whether a kernel operation or a transfer of any stream is like this.
  bool Any(const std::function<bool(const ethosu::Operation&)>& holds) const;
  // The same, given the constants from the start of one of its operands on, if it lies among them.
  bool AnyWithConstant(size_t operand,
                       const std::function<bool(const ethosu::Operation&, ByteSpan)>& holds) const;
  // Whether a convolution has this operator's width, and the bias or scale of one of its channels.
  bool IsComputedBy(const ethosu::Operation& convolution) const;
  // Whether one of those is like this.
  bool AnyConvolution(const std::function<bool(const ethosu::Operation&)>& holds) const;
  // The stored values that its fused activation lets through, or that it does if it is a RELU.
  Range Limits() const;
};

// Whether TFLite Micro's arithmetic reproduces what differs in this layer.
bool IsTfliteMicrosWay(const Diagnosis& diagnosis, int layer);
// Of its first channel. The identity if it is not quantised.
Affine AffineOf(const graph::Tensor& tensor);
// Whether the scale is this number, but for the rounding of its multiplier.
bool IsAbout(const ethosu::Scale& scale, double real);

struct SignedFault {
  ethosu::VelaFault fault;
  bool (*shows)(const Suspect&);
  bool off_by_one = false;  // Of arithmetic: it explains no larger error in that operator.
};

// The stream computes with other numbers than the source: scales, roundings, limits or tables.
std::span<const SignedFault> ArithmeticFaults();
// It computes something else, because Vela has rewritten or fused operators.
std::span<const SignedFault> RewritingFaults();
// It reads or writes the wrong elements.
std::span<const SignedFault> LayoutFaults();
// It gives two things one place in memory, or does things in the wrong order.
std::span<const SignedFault> MemoryFaults();

// Adds the cause "vela:<id>" for the first signature that a suspect shows, or else "hazard".
void NameKnownFault(const graph::Model& source, const ethosu::Plan& plan,
                    DiagnosedComparison& result);

}  // namespace bittrue::vela
