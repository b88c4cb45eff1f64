// Which builds and kernels use each rounding rule, for the user of a device that shows it.
#pragma once

#include "quant/multiplier.h"

namespace bittrue {

inline const char* AdviceOn(Rounding rounding) {
  switch (rounding) {
    case Rounding::kSingle:
      return "Look for TFLITE_SINGLE_ROUNDING or CMSIS_NN_USE_SINGLE_ROUNDING in the build, or a "
             "kernel that rescales in one 64-bit step.";
    case Rounding::kFloat32:
      return "Look for a delegate or kernel library that rescales in floating point.";
    case Rounding::kDouble:
      return "The device rounds as TFLite's reference kernels do; check that --arithmetic names "
             "its runtime.";
    case Rounding::kDoubleTiesUp:
      return "Look for a rounding shift (SRSHL, VRSHL) with no correction for negative values.";
    case Rounding::kTruncate:
      return "Look for a missing rounding term before the last shift, or the accelerator's "
             "rounding mode.";
    default:
      return "Look at how the device's kernels rescale their sums.";
  }
}

}  // namespace bittrue
