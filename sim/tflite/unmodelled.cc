// Where a profile gives the reference's result because its runtime's is not known to the bit.
#include <set>

#include "sim/tflite/op.h"

namespace bittrue::tflite {
namespace {

using Names = std::set<std::string_view>;

// Fast float kernels sum in an order, and approximate functions in a way, that varies with the
// processor. Some differ only in the sign of a zero.
bool IsInexactFloat(const Op& op, const Profile& profile) {
  static const Names kInOptimized = {"ADD_N",
                                     "AVERAGE_POOL_2D",
                                     "BATCH_MATMUL",
                                     "CONV_2D",
                                     "DEPTHWISE_CONV_2D",
                                     "ELU",
                                     "EXP",
                                     "FULLY_CONNECTED",
                                     "HARD_SWISH",
                                     "L2_NORMALIZATION",
                                     "L2_POOL_2D",
                                     "LOGISTIC",
                                     "LOG_SOFTMAX",
                                     "MEAN",
                                     "POW",
                                     "REDUCE_PROD",
                                     "RESIZE_BILINEAR",
                                     "SOFTMAX",
                                     "SUM",
                                     "SVDF",
                                     "TANH",
                                     "TRANSPOSE_CONV",
                                     "UNIDIRECTIONAL_SEQUENCE_LSTM"};
  static const Names kInXnnpack = {"LEAKY_RELU", "MAXIMUM", "MINIMUM", "NEG",
                                   "PRELU",      "RELU",    "RELU6",   "RELU_N1_TO_1",
                                   "ROUND",      "RSQRT",   "SQRT"};
  static const Names kInLaterXnnpack = {"COS", "LOG", "SIN"};
  if (op.Out().type != ElementType::kFloat32) return false;
  const std::string& name = op.stored().name;
  if (name == "RELU6" && profile.relu6_keeps_negative_zero) return true;
  if (profile.kernels == Kernels::kReference) return false;
  if (kInOptimized.contains(name)) return true;
  return profile.kernels == Kernels::kXnnpack &&
         (kInXnnpack.contains(name) ||
          (profile.release == Release::kLiteRt24 && kInLaterXnnpack.contains(name)));
}

}  // namespace

void QualifyByProfile(const Op& op) {
  if (op.output_count() == 0 || op.OutValue(0).stored->is_resource) return;
  const Profile& profile = op.graph().lowering().profile;
  if (IsInexactFloat(op, profile)) op.QualifyUnmodelled("this operator on float32");
  if (op.Uses(Kernels::kXnnpack) && profile.release == Release::kLiteRt24 &&
      op.stored().name == "MUL" && op.Out().quantized() && op.InId(0) == op.InId(1)) {
    op.QualifyUnmodelled("a tensor times itself");
  }
  const Shape& stored = op.OutValue(0).stored->info.shape;
  if (!profile.infers_shapes && !stored.empty() && ElementCount(stored) != op.Out().elements()) {
    op.QualifyUnmodelled("an output whose stored shape is wrong, which TFLite Micro may trust");
  }
  if (!profile.has_oracle) {
    Basis& basis = op.program().layers.back().basis;
    basis = std::max(basis, Basis::kDocumented);
  }
}

}  // namespace bittrue::tflite
