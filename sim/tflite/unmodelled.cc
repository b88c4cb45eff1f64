// Where a profile gives the reference's result because its runtime's is not known to the bit.
#include <set>

#include "sim/tflite/op.h"

namespace bittrue::tflite {
namespace {

using Names = std::set<std::string_view>;

// Fast float kernels sum in an order, and approximate functions in a way, that varies with the
// processor.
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
  static const Names kInXnnpack = {"RSQRT", "SQRT"};
  if (profile.kernels == Kernels::kReference || op.Out().type != ElementType::kFloat32)
    return false;
  const std::string& name = op.stored().name;
  return kInOptimized.contains(name) ||
         (profile.kernels == Kernels::kXnnpack && kInXnnpack.contains(name));
}

}  // namespace

void QualifyByProfile(const Op& op) {
  if (op.output_count() == 0 || op.OutValue(0).stored->is_resource) return;
  const Profile& profile = op.graph().lowering().profile;
  if (IsInexactFloat(op, profile)) op.QualifyUnmodelled("this operator on float32");
  if (!profile.has_oracle) {
    Basis& basis = op.program().layers.back().basis;
    basis = std::max(basis, Basis::kDocumented);
  }
}

}  // namespace bittrue::tflite
