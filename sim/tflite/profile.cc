#include "sim/tflite/profile.h"

#include <array>
#include <span>

#include "base/error.h"
#include "base/text.h"

namespace bittrue::tflite {
namespace {

Profile Micro() {
  return {.name = "tflm",
          .multiply = {},
          .prelu = {},
          .relu = {},
          .fixed_point_logistic = true,
          .float_softmax_tables = true,
          .relu6_rescales = false,
          .space_to_batch_pads_zero_point = false,
          .fixed_point_rsqrt = true,
          .int32_add_activates = false,
          .transposed_bias_is_int64 = true,
          .lstm_from_operators = true};
}

Profile LiteRt() {
  constexpr Rule kInDouble{Rounding::kFloat64, Derivation::kDouble};
  return {.name = "litert",
          .fully_connected_per_tensor = kInDouble,
          .fully_connected_per_channel = kInDouble};
}

Profile Optimized() {
  Profile profile{.name = "tflite-optimized", .kernels = Kernels::kOptimized};
  for (Rule* rule :
       {&profile.convolution, &profile.convolution_uint8, &profile.fully_connected_per_tensor,
        &profile.fully_connected_per_channel, &profile.batch_matmul}) {
    rule->rounding = Rounding::kDoubleTiesUp;
  }
  return profile;
}

Profile Xnnpack(const Profile& fallback) {
  constexpr Rule kInFloat{Rounding::kFloat32, Derivation::kFloat};
  return {.name = "xnnpack",
          .kernels = Kernels::kXnnpack,
          .fallback = &fallback,
          .convolution = kInFloat,
          .convolution_uint8 = kInFloat,
          .depthwise_uint8 = kInFloat,
          .fully_connected_per_tensor = kInFloat,
          .fully_connected_per_channel = kInFloat,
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
  static const Profile kOptimized = Optimized();
  // A profile's defaults are TensorFlow 2.19's reference kernels.
  static const std::array kProfiles = {
      Profile{.name = "tflite"},
      Micro(),
      LiteRt(),
      kOptimized,
      Xnnpack(kOptimized),
      RoundingOnce(Micro(), "tflm-single-rounding"),
      RoundingOnce({.has_oracle = false}, "tflite-single-rounding")};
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

}  // namespace bittrue::tflite
