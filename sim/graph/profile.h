// Arithmetic is data: a profile says how one runtime rounds and derives its multipliers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "quant/multiplier.h"

namespace bittrue::graph {

struct Rule {
  Rounding rounding = Rounding::kDouble;
  Derivation derivation = Derivation::kDouble;
};

// Whose algorithms run where a rule cannot say it all: see optimized.h and xnnpack.h.
enum class Kernels { kReference, kOptimized, kXnnpack };
// Of the interpreter. TFLite Micro has flags of its own.
enum class Release { kTensorFlow219, kLiteRt13, kLiteRt24 };

struct Profile {
  std::string_view name;
  Kernels kernels = Kernels::kReference;
  Release release = Release::kTensorFlow219;
  const Profile* fallback = nullptr;  // For the operators that XNNPACK declines.
  bool on_c7x = false;                // See c7x.h.
  bool has_oracle = true;             // Otherwise its rules come from the runtime's source alone.
  bool avx2_loops = false;  // The optimised kernels were compiled for AVX2, unlike those on PyPI.

  // Operators with a sum of products. The first covers depthwise and transposed layers too, and the
  // second transposed ones.
  Rule convolution;
  Rule convolution_uint8{Rounding::kDouble, Derivation::kFloatProduct};
  Rule depthwise_uint8{Rounding::kDouble, Derivation::kFloatProduct};
  Rule fully_connected_per_tensor{Rounding::kDouble, Derivation::kFloatProduct};
  Rule fully_connected_per_channel;
  Rule batch_matmul{Rounding::kDouble, Derivation::kFloatProduct};
  Rule svdf{Rounding::kDouble, Derivation::kFloat};
  Rounding wide_sums = Rounding::kQ15;  // Replaces a fixed-point rule where sums have 64 bits.

  Rule add;  // SUB and SQUARED_DIFFERENCE too.
  Rule multiply{Rounding::kDouble, Derivation::kFloat};
  Rule prelu{Rounding::kDouble, Derivation::kFloat};
  Rule relu{Rounding::kDouble, Derivation::kFloat};  // The whole family, LEAKY_RELU and ABS.
  Rule quantize;
  Rule reduce;
  // Inside comparisons, DIV, RSQRT, L2_NORMALIZATION, int16 SOFTMAX, LSTM and RESIZE_BILINEAR.
  Rounding rounding = Rounding::kDouble;

  // TensorFlow 2.19 reads int8 as uint8 and adds int16 as stored. LiteRT before 2.4 misreads both.
  enum class Sums { kMisreadsInt8, kMisreadsBoth, kRescales };
  Sums sums = Sums::kMisreadsInt8;

  bool relu6_keeps_negative_zero = false;

  // Where TFLite Micro has algorithms of its own:
  bool fixed_point_logistic = false;  // And TANH, on int8.
  bool float_softmax_tables = false;  // On int16.
  bool relu6_rescales = true;
  bool space_to_batch_pads_zero_point = true;
  bool fixed_point_rsqrt = false;  // On int16 too, with its multiplier in double.
  bool int32_add_activates = true;
  bool add_n_starts_at_zero = false;      // Not at its first operand.
  bool lists_further_classes = true;      // Of a detection, as the reference does.
  bool transposed_bias_is_int64 = false;  // On int16, whatever the tensor's type.
  bool lstm_from_operators = false;       // Its gates use the int16 LOGISTIC, TANH and MUL.
  bool reads_pot_scale_int16 = true;
  bool infers_shapes = true;
  bool fills_variables = false;  // A resource variable holds its zero point until it is assigned.
};

std::vector<std::string> ProfileNames();
// The default for an empty name.
const Profile& FindProfile(std::string_view name);

}  // namespace bittrue::graph
