#pragma once

#include <array>

#include "layers/kernel.h"
#include "quant/tensor.h"

namespace bittrue {

// SSD's box decoding and non-maximum suppression.
// Operands: box codes [anchors][code_size], scores [anchors][score_columns], anchors [anchors][4].
// Outputs, in float32: corners [slots][4], classes, scores, and the number of detections. Unused
// slots hold zero.
struct Detection {
  struct Encoding {
    ElementType type = ElementType::kFloat32;
    Affine affine;
  };

  std::array<Encoding, 3> encodings;
  int anchors = 0;
  int code_size = 4;
  int score_columns = 1;  // The classes come last; a background column may lead.
  int classes = 1;
  std::array<float, 4> code_scales{};  // y, x, height, width
  float score_threshold = 0;
  float overlap_threshold = 1;
  int max_detections = 0;
  int classes_per_detection = 1;
  bool suppress_per_class = false;  // Otherwise once, on each box's best score.
  int detections_per_class = 0;

  int64_t slots() const { return int64_t{max_detections} * classes_per_detection; }
};

void RunReference(const Detection& layer, const Operands& operands);

}  // namespace bittrue
