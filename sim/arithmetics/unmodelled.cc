// Where a profile gives the reference's result because its runtime's is not known to the bit, and
// how far the two may lie apart. tools/vectors/bounds.py checks each bound against the runtimes.
#include <map>

#include "base/text.h"
#include "sim/graph/op.h"

namespace bittrue::graph {
namespace {

enum class Inexact {
  kZeroSign,  // Only in the sign of a zero.
  kFunction,  // By an approximation.
  kSum,       // By the order of a sum.
  kProduct,   // By the order of a product.
};

// The first runtimes, in this order, whose float32 kernel is not the reference's.
enum class From { kReference, kOptimized, kXnnpack, kLaterXnnpack };

// Fast float kernels sum in an order, and approximate functions in a way, that varies with the
// processor.
std::optional<Inexact> FloatInexactness(const Op& op, const Profile& profile) {
  using enum Inexact;
  static const std::map<std::string_view, std::pair<From, Inexact>> kOperators = {
      {"ADD_N", {From::kOptimized, kSum}},
      {"AVERAGE_POOL_2D", {From::kOptimized, kSum}},
      {"BATCH_MATMUL", {From::kOptimized, kSum}},
      {"CONV_2D", {From::kOptimized, kSum}},
      {"COS", {From::kLaterXnnpack, kFunction}},
      {"DEPTHWISE_CONV_2D", {From::kOptimized, kSum}},
      {"ELU", {From::kOptimized, kFunction}},
      {"EXP", {From::kOptimized, kFunction}},
      {"FULLY_CONNECTED", {From::kOptimized, kSum}},
      {"GELU", {From::kReference, kFunction}},
      {"HARD_SWISH", {From::kOptimized, kFunction}},
      {"L2_NORMALIZATION", {From::kOptimized, kSum}},
      {"L2_POOL_2D", {From::kOptimized, kSum}},
      {"LEAKY_RELU", {From::kXnnpack, kZeroSign}},
      {"LOG", {From::kLaterXnnpack, kFunction}},
      {"LOGISTIC", {From::kOptimized, kFunction}},
      {"LOG_SOFTMAX", {From::kOptimized, kSum}},
      {"MAXIMUM", {From::kXnnpack, kZeroSign}},
      {"MAX_POOL_2D", {From::kXnnpack, kZeroSign}},
      {"MEAN", {From::kOptimized, kSum}},
      {"MINIMUM", {From::kXnnpack, kZeroSign}},
      {"NEG", {From::kXnnpack, kZeroSign}},
      {"POW", {From::kOptimized, kFunction}},
      {"PRELU", {From::kXnnpack, kZeroSign}},
      {"REDUCE_MAX", {From::kOptimized, kZeroSign}},
      {"REDUCE_MIN", {From::kOptimized, kZeroSign}},
      {"REDUCE_PROD", {From::kOptimized, kProduct}},
      {"RELU", {From::kXnnpack, kZeroSign}},
      {"RELU6", {From::kXnnpack, kZeroSign}},
      {"RELU_N1_TO_1", {From::kXnnpack, kZeroSign}},
      {"RESIZE_BILINEAR", {From::kOptimized, kSum}},
      {"ROUND", {From::kXnnpack, kZeroSign}},
      {"RSQRT", {From::kXnnpack, kFunction}},
      {"SIN", {From::kLaterXnnpack, kFunction}},
      {"SOFTMAX", {From::kOptimized, kSum}},
      {"SQRT", {From::kXnnpack, kFunction}},
      {"SUM", {From::kOptimized, kSum}},
      {"SVDF", {From::kReference, kSum}},
      {"TANH", {From::kOptimized, kFunction}},
      {"TRANSPOSE_CONV", {From::kOptimized, kSum}},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", {From::kReference, kSum}}};
  const auto found = kOperators.find(op.stored().name);
  if (op.Out().type != ElementType::kFloat32 || found == kOperators.end()) return std::nullopt;
  const From own = profile.kernels == Kernels::kReference   ? From::kReference
                   : profile.kernels == Kernels::kOptimized ? From::kOptimized
                   : profile.release != Release::kLiteRt24  ? From::kXnnpack
                                                            : From::kLaterXnnpack;
  const auto [from, kind] = found->second;
  const bool relu6 = found->first == "RELU6" && profile.relu6_keeps_negative_zero;
  return own >= from || relu6 ? std::optional(kind) : std::nullopt;
}

// The most values that one sum or product of the operator takes.
double TermsOf(const Op& op) {
  const std::string& name = op.stored().name;
  const auto outputs = static_cast<double>(std::max<int64_t>(op.Out().elements(), 1));
  if (name.ends_with("POOL_2D"))
    return static_cast<double>(op.options().taps[0]) * op.options().taps[1];
  if (name.ends_with("SOFTMAX") || name == "L2_NORMALIZATION")
    return op.In().shape.empty() ? 1 : op.In().shape.back();
  const int64_t macs = op.program().layers.back().macs;
  return static_cast<double>(std::max(macs, op.In().elements())) / outputs;
}

// Up to two digits, so that a message can state it exactly.
double RoundedUpToTwoDigits(double value) {
  const double unit = std::pow(10, std::floor(std::log10(value)) - 1);
  return std::ceil(value / unit - 1e-9) * unit;
}

// Each addition may be off by 2^-24 of the sum so far, and with equal terms all are off the same
// way. The absolute part is for terms that cancel, and for functions near their zeros.
ErrorBound BoundOfFloat(const Op& op, Inexact kind) {
  if (kind == Inexact::kZeroSign) return {};
  if (kind == Inexact::kFunction) return {2e-6, 4e-6};
  const double relative = RoundedUpToTwoDigits(2e-5 + TermsOf(op) * 0x1p-24);
  return {kind == Inexact::kSum ? relative : 2e-6, relative};
}

std::string DescribeBound(ErrorBound bound) {
  if (std::isinf(bound.absolute)) return "any amount";
  if (bound.relative > 0)
    return fmt::format("{:.2g} plus {:.2g} of the largest magnitude", bound.absolute,
                       bound.relative);
  return bound.absolute == 0 ? "the sign of a zero"
                             : Counted(static_cast<int64_t>(bound.absolute), "step");
}

}  // namespace

void Op::QualifyUnmodelled(std::string_view form, ErrorBound bound) const {
  Layer& layer = program().layers.back();
  // Within a loop or a branch, what follows may enlarge the difference.
  if (layer.op != stored().name) bound = {INFINITY, INFINITY};
  const ErrorBound earlier = layer.unmodelled.value_or(ErrorBound{});
  layer.unmodelled = {earlier.absolute + bound.absolute, earlier.relative + bound.relative};
  Qualify(Basis::kAssumed,
          fmt::format("the {} arithmetic does not model {}, so the runtime may differ by {}",
                      program().arithmetic, form, DescribeBound(bound)));
}

void QualifyByProfile(const Op& op) {
  if (op.output_count() == 0 || op.OutValue(0).stored->is_resource) return;
  const Profile& profile = op.graph().lowering().profile;
  if (const std::optional<Inexact> kind = FloatInexactness(op, profile))
    op.QualifyUnmodelled("this operator on float32", BoundOfFloat(op, *kind));
  if (op.Uses(Kernels::kXnnpack) && profile.release == Release::kLiteRt24 &&
      op.stored().name == "MUL" && op.Out().quantized() && op.InId(0) == op.InId(1)) {
    op.QualifyUnmodelled("a tensor times itself", {1});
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

}  // namespace bittrue::graph
