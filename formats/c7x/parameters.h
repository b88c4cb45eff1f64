// What a layer's record holds beside its tensors, by kind of layer. Spans point into the file.
#pragma once

#include <array>
#include <vector>

#include "base/bytes.h"
#include "quant/element_type.h"

namespace bittrue::c7x {

// Pairs are (y, x).
using Pair = std::array<int, 2>;

// Values of one type, which need not be aligned.
struct Array {
  ElementType type = ElementType::kInt8;
  ByteSpan bytes;

  bool empty() const { return bytes.empty(); }
  int64_t size() const { return static_cast<int64_t>(bytes.size() / SizeOf(type)); }
  int64_t operator[](int64_t index) const { return LoadInteger(type, bytes.data(), index); }
  float real(int64_t index) const { return LoadAt<float>(bytes.data(), index); }
};

// Of a convolution, an inner product or a batch norm.
struct Weights {
  Array values;  // Of a convolution: [output][input of the group][row][column].
  Array bias;    // int16, or int32 in a pre-quantised net. Empty with a stored stage.
  float scale = 1, bias_scale = 1;
  Array channel_scales;  // Where they count, in place of `scale`.
  int common_bias = 0;
};

// (sum + bias) * multiplier >> shift, for each channel of a layer or each input of a concatenation.
struct StoredStage {
  Array bias, multipliers, shifts;
  Range clamp;  // Of a convolution.
};

struct ActivationParameters {
  Array slopes;
  float slope_scale = 1;
  float lowest = 0, highest = 0;  // Of a clip.
  std::array<int, 2> line{};      // A hard sigmoid's slope and offset, times 2^24.
  int table_method = 0;           // 0 and 1 have no table.
  // One output for each input from the lowest up; or, with kInterpolated, pairs of slope and value.
  Array table;
  int slope_exponent = 0, result_exponent = 0;

  static constexpr int kInterpolated = 6;
};

struct WindowParameters {
  Pair taps{}, stride{1, 1}, dilation{1, 1}, pad_before{}, pad_after{};
  Pair larger_pad{};
  bool pads_as_tflite = false;  // In 8.2: at a stride above 1 the pads follow from the sizes.
};

struct ConvolutionParameters {
  int inputs = 0, outputs = 0, groups = 1;
};

struct InnerProductParameters {
  int rows = 1, inputs = 0, outputs = 0;
  bool first_transposed = false, second_transposed = true;
  int constant_operand = 1;  // -1 for neither.
};

enum class ElementwiseKind : int { kProduct, kSum, kMaximum, kMinimum = 5 };

struct ElementwiseParameters {
  ElementwiseKind kind = ElementwiseKind::kSum;
  Array input_weights;  // Of a sum with a stored stage.
};

struct ConversionParameters {
  enum class Role : int { kInput, kOutput, kInner, kWidth };

  Role role = Role::kInput;
  std::array<int, 2> layouts{};  // 0 NCHW, 1 NHWC. Their meaning goes by the role.
  int input_zero_point = 0, output_zero_point = 0;

  bool is_inner() const { return role == Role::kInner || role == Role::kWidth; }
  bool reads_channels_last() const {
    return is_inner() ? layouts == std::array{1, 0} : role == Role::kInput && layouts[0] == 1;
  }
  bool writes_channels_last() const {
    return is_inner() ? layouts == std::array{0, 1} : role == Role::kOutput && layouts[0] == 1;
  }
};

// Of a slice, a crop, a pad, a transposition or depth to space.
struct MovementParameters {
  int axis = 0, start = 0, step = 1;
  Pair corner{};  // What a crop leaves out, or a pad adds, above and to the left.
  int pad_kind = 0;
  Array pad_values;
  std::vector<int> axes;
  int block = 1;
};

struct ResizeParameters {
  enum class Mode : int { kNearest, kBilinear, kZeroInsertion };

  Mode mode = Mode::kNearest;
  std::array<float, 2> ratios{1, 1};
  int offset = 0;
};

struct ArgMaxParameters {
  bool last = false, smallest = false;
};

struct SoftmaxParameters {
  int axis = -1;  // Before 9.2 there is none.
  bool transposes = false;
};

}  // namespace bittrue::c7x
