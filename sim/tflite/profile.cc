#include "sim/tflite/profile.h"

#include <array>

#include "base/error.h"
#include "base/text.h"

namespace bittrue::tflite {

const Profile& FindProfile(std::string_view name) {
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
  std::vector<std::string> names;
  for (const Profile& profile : kProfiles) {
    if (name.empty() || Lowercase(name) == profile.name) return profile;
    names.emplace_back(profile.name);
  }
  Fail("expected an arithmetic for this model ({}), found '{}'", Join(names, ", "), name);
}

}  // namespace bittrue::tflite
