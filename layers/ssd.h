// The detection output of Caffe's SSD, on heads that are laid out in planes.
#pragma once

#include <array>
#include <vector>

#include "layers/planar.h"

namespace bittrue {

struct SsdPrior {
  float x = 0, y = 0, width = 0, height = 0;  // Its centre and size, as shares of the image.
  std::array<float, 4> variances{};
  // Where its first offset and its first score lie, and how far apart the following ones are.
  int64_t first_offset = 0, first_score = 0, step = 0;
};

// Takes the softmax of each prior's scores. Keeps, for each class but the background, the `top_k`
// best above the threshold, drops those that overlap a better one, then keeps the best overall.
struct SsdDetection {
  // index, label, score, xmin, ymin, xmax, ymax. An index of -1 marks an unused record.
  static constexpr int kRecordFloats = 7;

  std::vector<SsdPrior> priors;
  int classes = 0, background = 0;
  float score_threshold = 0, overlap_threshold = 0;
  float eta = 1;  // Lowers an overlap threshold above 0.5 after each box that is kept.
  int top_k = 0, keep_top_k = 0;
};

// real = scale * stored
struct ScaledBytes {
  ByteView values;
  float scale = 1;

  float operator[](int64_t index) const { return scale * static_cast<float>(values[index]); }
};

// Writes `keep_top_k` records, best first.
void Detect(const SsdDetection& layer, ScaledBytes offsets, ScaledBytes scores, float* records);

}  // namespace bittrue
