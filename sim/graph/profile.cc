#include "sim/graph/profile.h"

#include <array>
#include <span>

#include "base/error.h"
#include "base/text.h"

namespace bittrue::graph {
namespace {

Profile Micro() {
  return {.name = "tflm",
          .fully_connected_per_tensor = {},
          .batch_matmul = {},
          .multiply = {},
          .prelu = {},
          .relu = {},
          .sums = Profile::Sums::kRescales,
          .relu6_keeps_negative_zero = true,
          .fixed_point_logistic = true,
          .float_softmax_tables = true,
          .relu6_rescales = false,
          .space_to_batch_pads_zero_point = false,
          .fixed_point_rsqrt = true,
          .int32_add_activates = false,
          .add_n_starts_at_zero = true,
          .lists_further_classes = false,
          .transposed_bias_is_int64 = true,
          .lstm_from_operators = true,
          .reads_pot_scale_int16 = false,
          .infers_shapes = false,
          .fills_variables = true};
}

Profile LiteRt() {
  constexpr Rule kInDouble{Rounding::kFloat64, Derivation::kDouble};
  return {.name = "litert",
          .release = Release::kLiteRt13,
          .fully_connected_per_tensor = kInDouble,
          .fully_connected_per_channel = kInDouble,
          .sums = Profile::Sums::kMisreadsBoth,
          .relu6_keeps_negative_zero = true};
}

Profile LiteRt24() {
  Profile profile = LiteRt();
  profile.name = "litert-2.4";
  profile.release = Release::kLiteRt24;
  for (Rule* rule : {&profile.convolution_uint8, &profile.depthwise_uint8, &profile.batch_matmul,
                     &profile.multiply, &profile.prelu, &profile.relu}) {
    rule->derivation = Derivation::kDouble;
  }
  profile.sums = Profile::Sums::kRescales;
  return profile;
}

Profile Optimized(Profile profile, std::string_view name) {
  profile.name = name;
  profile.kernels = Kernels::kOptimized;
  for (Rule* rule : {&profile.convolution, &profile.convolution_uint8,
                     &profile.fully_connected_per_tensor, &profile.fully_connected_per_channel}) {
    rule->rounding = Rounding::kDoubleTiesUp;
  }
  if (profile.release != Release::kLiteRt24)
    profile.batch_matmul.rounding = Rounding::kDoubleTiesUp;
  return profile;
}

Profile Xnnpack(const Profile& fallback, std::string_view name) {
  constexpr Rule kInFloat{Rounding::kFloat32, Derivation::kFloat};
  return {.name = name,
          .kernels = Kernels::kXnnpack,
          .release = fallback.release,
          .fallback = &fallback,
          .convolution = kInFloat,
          .convolution_uint8 = kInFloat,
          .depthwise_uint8 = kInFloat,
          .fully_connected_per_tensor = kInFloat,
          .fully_connected_per_channel = kInFloat,
          .batch_matmul = kInFloat,
          .multiply = kInFloat};
}

// A build with TFLITE_SINGLE_ROUNDING, in which the uint8 depthwise kernel still rounds twice.
Profile RoundingOnce(Profile profile, std::string_view name) {
  profile.name = name;
  for (Rule* rule :
       {&profile.convolution, &profile.convolution_uint8, &profile.fully_connected_per_tensor,
        &profile.fully_connected_per_channel, &profile.batch_matmul, &profile.svdf, &profile.add,
        &profile.multiply, &profile.prelu, &profile.relu, &profile.quantize, &profile.reduce}) {
    rule->rounding = Rounding::kSingle;
  }
  profile.rounding = Rounding::kSingle;
  return profile;
}

std::span<const Profile> Profiles() {
  // A profile's defaults are TensorFlow 2.19's reference kernels.
  static const Profile kOptimized = Optimized({}, "tflite-optimized");
  static const Profile kLiteRtOptimized = Optimized(LiteRt24(), "litert-2.4-optimized");
  static const std::array kProfiles = {
      Profile{.name = "tflite"},
      Micro(),
      Xnnpack(kOptimized, "xnnpack"),
      kOptimized,
      LiteRt(),
      LiteRt24(),
      Xnnpack(kLiteRtOptimized, "litert-2.4-xnnpack"),
      RoundingOnce(Micro(), "tflm-single-rounding"),
      RoundingOnce({.has_oracle = false}, "tflite-single-rounding"),
      Optimized({.has_oracle = false, .avx2_loops = true}, "tflite-optimized-avx2"),
      Profile{.name = "tidl-c7x", .on_c7x = true, .has_oracle = false}};
  return kProfiles;
}

}  // namespace

std::vector<std::string> ProfileNames() {
  std::vector<std::string> names;
  for (const Profile& profile : Profiles()) names.emplace_back(profile.name);
  return names;
}

const Profile& FindProfile(std::string_view name) {
  for (const Profile& profile : Profiles()) {
    if (name.empty() || Lowercase(name) == profile.name) return profile;
  }
  Fail("expected an arithmetic for this model ({}), found '{}'", Join(ProfileNames(), ", "), name);
}

}  // namespace bittrue::graph
