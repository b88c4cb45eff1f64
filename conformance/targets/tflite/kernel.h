// An operator as the kernel of one runtime meets it, and the form of the rules that it must keep.
#pragma once

#include <algorithm>
#include <span>

#include "conformance/check/check.h"
#include "conformance/check/node.h"

namespace bittrue::checks {

// The rules are those of LiteRT 2.4's built-in kernels, and of TFLite Micro's reference kernels.
enum class CpuRuntime { kLite = 1, kMicro = 2, kBoth = 3 };

// LiteRT gives their output the type of their data, whatever is stored.
inline constexpr std::string_view kSetOutputType =
    "ADD ADD_N CEIL DIV DYNAMIC_UPDATE_SLICE EXP EXPAND_DIMS FILL FLOOR FLOOR_DIV FLOOR_MOD "
    "GATHER GATHER_ND MAXIMUM "
    "MINIMUM NEG POW PRELU RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR ROUND SCATTER_ND SELECT "
    "SELECT_V2 SPLIT SPLIT_V "
    "SQUARED_DIFFERENCE SUB ZEROS_LIKE";

class KernelCall : public Node {
 public:
  KernelCall(CpuRuntime runtime, const CheckSubject& subject, const Node& node)
      : Node(node), runtime_(runtime), subject_(subject), type_(TypeOf(node.Data())) {}

  bool On(CpuRuntime runtimes) const {
    return (static_cast<int>(runtime_) & static_cast<int>(runtimes)) != 0;
  }
  std::string_view runtime_name() const {
    return On(CpuRuntime::kLite) ? "LiteRT" : "TFLite Micro";
  }
  const std::string& type() const { return type_; }  // Of its data.

  std::vector<tflite::Defect> Defects(tflite::Defect::Kind kind) const {
    return Node::Defects(subject_.defects, kind);
  }
  bool IsFreeOf(tflite::Defect::Kind kind) const { return Defects(kind).empty(); }

  // TFLite Micro drops a scale that has no zero point.
  bool IsQuantized(const graph::Tensor& tensor) const;
  // The one scale and zero point that the kernel sees. Both are 0 where it has none, and in LiteRT
  // also for a tensor that has several.
  Affine Seen(const graph::Tensor& tensor) const;
  Affine input() const { return Seen(Data()); }
  Affine output() const { return Seen(Out()); }

  // Whether a later operator fits its output's stored type, and would not fit another.
  bool IsOutputTypeReliedOn() const;

  template <class Predicate>
  bool AllActivations(Predicate holds) const {
    return std::ranges::all_of(Activations(),
                               [&](const graph::Tensor* one) { return holds(*one); });
  }

 private:
  CpuRuntime runtime_;
  const CheckSubject& subject_;
  std::string type_;
};

struct KernelRule {
  CpuRuntime runtimes;
  std::string_view operators, types;  // Empty for any. The types are those of the data.
  std::string_view need;              // Completes "LiteRT's ADD needs ...".
  bool (*holds)(const KernelCall&);
  std::string_view advice = {};  // Where that of its table is not the best.

  bool Covers(const KernelCall& call) const {
    return call.On(runtimes) && (operators.empty() || call.Is(operators)) &&
           (types.empty() || IsOneOf(call.type(), types));
  }
};

// Breaking one of them makes the runtime refuse the model, abort, or misread an operand.
std::span<const KernelRule> TypeRules();
std::span<const KernelRule> OperandRules();
std::span<const KernelRule> OptionRules();
std::span<const KernelRule> ScaleRules();
// The kernel takes these for granted, whatever the file says.
std::span<const KernelRule> AssumedScales();

// Each adds what is particular to its runtime, and says whether there is a kernel for the operator
// and its types. `is_registered` is for a custom operator that the user's build has.
bool CheckLiteKernel(const KernelCall& call, bool is_registered, std::vector<Finding>& findings);
bool CheckMicroKernel(const KernelCall& call, bool is_registered, std::vector<Finding>& findings);

}  // namespace bittrue::checks
