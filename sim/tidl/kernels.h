// A kernel for each layer. Its inputs are the layer's, then the ScaleRecord of each. Its outputs
// are the layer's, then, if it requantises, its own ScaleRecord and a Range per execution object.
#pragma once

#include "formats/tidl/parameters.h"
#include "layers/instruction_set.h"
#include "layers/kernel.h"
#include "sim/description.h"

namespace bittrue::tidl {

enum class SoftmaxRule {
  kCurrent,
  kVersion10,  // Before API 1.2: it ignores the input's scale and does not normalise.
};

// How the range that scales a layer follows the ranges that it measured in earlier frames.
struct HistoryRule {
  static constexpr int kEarlyFrames = 10;
  static constexpr int kImporterPercent = 10;

  int early_percent = 20, late_percent = 5;  // The weight of the newest frame.
  int margin = 0;
  int execution_objects = 1;  // Each has its own history and its own count of frames.
  bool calibrates = false;    // The importer's rule: start from the first frame, not the file.

  // The average once an execution object has seen its frame number `frame`. The importer's rule
  // reproduces stored ranges; the device's is assumed by analogy.
  Range Update(Range average, Range measured, int64_t frame) const {
    const int device_percent = frame < kEarlyFrames ? early_percent : late_percent;
    const int importer_percent = frame == 0 ? 100 : kImporterPercent;
    const int percent = calibrates ? importer_percent : device_percent;
    return {average.min + (measured.min - average.min) * percent / 100,
            average.max + (measured.max - average.max) * percent / 100};
  }
};

// Over each plane: the window of a Pooling, of a Crop, or of a convolution's fused pooling.
Window PlaneWindow(const Layer& layer);

// For a layer that Requantizes().
Kernel RequantizingKernel(const Layer& layer, const LayerParameters& parameters,
                          const HistoryRule& history, InstructionSet set);

// For a layer with weights in the shared core, with the scales of one frame.
LayerDescription DescribeConvolution(const Layer& layer, const LayerParameters& parameters,
                                     int64_t input_q, const ScaleRecord& record);

// For any other.
Kernel PlainKernel(const Layer& layer, const LayerParameters& parameters, SoftmaxRule softmax);

}  // namespace bittrue::tidl
