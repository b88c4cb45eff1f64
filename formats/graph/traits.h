// What an operator does, for code that must not know operators by name.
#pragma once

#include <string_view>

namespace bittrue {

struct Traits {
  // How large a result on plain integers can get, which says whether it may overflow.
  enum class Growth {
    kSquare,   // Of the sum of its inputs. Where nothing better is known.
    kProduct,  // Of its inputs.
    kSum,      // Of all that one output reads.
    kNone,     // It is one of its inputs, or no number.
  };

  bool converts = false;  // It changes only the quantisation of its values.
  // Each output value is one of its inputs', and no rounding decides which.
  bool moves_values = false;
  // It works on stored values, so its one input and its outputs must be quantised alike.
  bool keeps_scale = false;
  bool convolves = false;
  bool pools = false;
  bool classifies = false;   // It turns scores into probabilities, or picks the largest.
  bool measures = false;     // It reads its input's shape, and none of its values.
  bool custom = false;       // Its format does not say what its outputs mean.
  bool elementwise = false;  // Each output is a function of one value of each input.
  // Its quantised output has a range that the format prescribes, and no calibration chooses.
  bool fixed_range = false;
  Growth growth = Growth::kSquare;
};

// `op` is the name of a TFLite, ONNX or TOSA operator, an Ethos-U operation or a TIDL layer.
// Any other has none.
Traits TraitsOf(std::string_view op);

}  // namespace bittrue
