#include "sim/tflite/profile.h"

#include <array>
#include <span>

#include "base/error.h"
#include "base/text.h"

namespace bittrue::tflite {
namespace {

std::span<const Profile> Profiles() {
  // A profile's defaults are TensorFlow 2.19's reference kernels.
  static const std::array kProfiles = {
      Profile{.name = "tflite"},
      Profile{.name = "tflm",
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
              .lstm_from_operators = true},
  };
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
