// How the range that scales a layer follows the ranges that it measured in earlier frames.
#pragma once

#include "quant/element_type.h"

namespace bittrue::tidl {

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

}  // namespace bittrue::tidl
