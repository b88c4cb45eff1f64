// What a program adds if its tensors' scales change from frame to frame. The scales live in a
// session's state, so saving, restoring and resetting it covers them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "quant/element_type.h"

namespace bittrue {

class Session;
enum class Basis;

// A tensor's scale as of the latest frame. The rest is set only where a layer chose the scale.
struct ScaleRecord {
  enum Doubt : int64_t { kWideSum = 1, kLowestValue = 2 };

  int64_t q = 0;  // real = 256 * stored / q; 0 if unknown.
  int64_t multiplier = 0;
  // Ranges of sums: the one that set the scale, this frame's own, and the average after it.
  Range used, measured, average;
  int64_t frames = 0;
  int64_t doubts = 0;  // The unverified cases that any frame so far has reached.
};

struct DynamicScale {
  int record = 0;  // The id of a hidden tensor that holds a ScaleRecord.
  // From the model file, for a tensor whose own layer measures a range.
  std::optional<Range> stored;
};

struct DynamicScales {
  std::map<int, DynamicScale> tensors;  // By tensor id. Empty if all scales are fixed.
  // This many frames each start from the stored ranges. Later ones rest on an assumed history.
  int64_t first_frames = INT64_MAX;
  Basis first_frames_basis{};  // The worst of any layer in those.
  bool calibrates = false;     // Each frame is scaled by its own ranges, as an importer does.
};

// By tensor id.
std::map<int, ScaleRecord> ReadScales(const Session& session);

// A warning for each unverified case that the frames so far have reached.
std::vector<std::string> ScaleDoubts(const Session& session);

}  // namespace bittrue
