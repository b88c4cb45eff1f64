#include "layers/detection.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace bittrue {
namespace {

using Box = std::array<float, 4>;  // top, left, bottom, right

struct Candidate {
  int box = 0;
  int label = 0;
  float score = 0;
};

float Value(const Detection& layer, const Operands& operands, int operand, int64_t index) {
  const auto& [type, affine] = layer.encodings[operand];
  if (type == ElementType::kFloat32) {
    const float value = operands.Input<float>(operand)[index];
    Require(!std::isnan(value), "element {} of input {} is not a number", index, operand);
    return value;
  }
  return affine.scale *
         static_cast<float>(LoadInteger(type, operands.inputs[operand], index) - affine.zero_point);
}

Box Decode(const Detection& layer, const Operands& operands, int64_t index) {
  const auto code = [&](int k) {
    return double{Value(layer, operands, 0, index * layer.code_size + k)} / layer.code_scales[k];
  };
  Box box{};
  for (int axis = 0; axis < 2; ++axis) {
    const double anchor_centre = Value(layer, operands, 2, index * 4 + axis);
    const double anchor_size = Value(layer, operands, 2, index * 4 + axis + 2);
    const auto centre = static_cast<float>(code(axis) * anchor_size + anchor_centre);
    const auto half = static_cast<float>(0.5 * std::exp(code(axis + 2)) * anchor_size);
    box[axis] = centre - half;
    box[axis + 2] = centre + half;
  }
  return box;
}

float Area(const Box& box) {
  return std::max(box[2] - box[0], 0.0F) * std::max(box[3] - box[1], 0.0F);
}

float Overlap(const Box& a, const Box& b) {
  if (Area(a) <= 0 || Area(b) <= 0) return 0;
  const float shared = Area(
      {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return shared / (Area(a) + Area(b) - shared);
}

// Best first, up to `limit` candidates that overlap no better one that was kept.
std::vector<Candidate> Suppress(const Detection& layer, const std::vector<Box>& boxes,
                                std::vector<Candidate> candidates, int limit) {
  std::erase_if(candidates, [&](const Candidate& c) { return c.score < layer.score_threshold; });
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
  std::vector<Candidate> kept;
  for (const Candidate& candidate : candidates) {
    if (std::ssize(kept) == limit) break;
    const bool hidden = std::any_of(kept.begin(), kept.end(), [&](const Candidate& better) {
      return Overlap(boxes[better.box], boxes[candidate.box]) > layer.overlap_threshold;
    });
    if (!hidden) kept.push_back(candidate);
  }
  return kept;
}

Candidate CandidateAt(const Detection& layer, const Operands& operands, int box, int label) {
  const int64_t index = int64_t{box + 1} * layer.score_columns - layer.classes + label;
  return {box, label, Value(layer, operands, 1, index)};
}

std::vector<Candidate> BestClasses(const Detection& layer, const Operands& operands, int box) {
  std::vector<Candidate> all(layer.classes);
  for (int label = 0; label < layer.classes; ++label) {
    all[label] = CandidateAt(layer, operands, box, label);
  }
  // Among several tied classes the order is the C++ library's, here as in TFLite.
  const int count = std::min(layer.classes_per_detection, layer.classes);
  std::partial_sort(all.begin(), all.begin() + count, all.end(),
                    [](const Candidate& a, const Candidate& b) { return a.score > b.score; });
  all.resize(count);
  return all;
}

}  // namespace

void RunReference(const Detection& layer, const Operands& operands) {
  std::vector<Box> boxes(layer.anchors);
  for (int box = 0; box < layer.anchors; ++box) boxes[box] = Decode(layer, operands, box);

  std::fill_n(operands.Output<float>(0), layer.slots() * 4, 0.0F);
  std::fill_n(operands.Output<float>(1), layer.slots(), 0.0F);
  std::fill_n(operands.Output<float>(2), layer.slots(), 0.0F);
  const auto write = [&](int64_t slot, const Candidate& found) {
    std::copy_n(boxes[found.box].begin(), 4, operands.Output<float>(0) + slot * 4);
    operands.Output<float>(1)[slot] = static_cast<float>(found.label);
    operands.Output<float>(2)[slot] = found.score;
  };

  std::vector<Candidate> candidates(layer.anchors);
  std::vector<Candidate> kept;
  if (layer.suppress_per_class) {
    for (int label = 0; label < layer.classes; ++label) {
      for (int box = 0; box < layer.anchors; ++box) {
        candidates[box] = CandidateAt(layer, operands, box, label);
      }
      const auto best = Suppress(layer, boxes, candidates, layer.detections_per_class);
      kept.insert(kept.end(), best.begin(), best.end());
    }
    std::ranges::stable_sort(kept, std::greater(), &Candidate::score);
    kept.resize(std::min<size_t>(kept.size(), layer.max_detections));
    for (int i = 0; i < std::ssize(kept); ++i) write(i, kept[i]);
  } else {
    for (int box = 0; box < layer.anchors; ++box) {
      candidates[box] = BestClasses(layer, operands, box).front();
    }
    kept = Suppress(layer, boxes, candidates, layer.max_detections);
    for (int64_t i = 0; i < std::ssize(kept); ++i) {
      int64_t slot = i * layer.classes_per_detection;
      for (const Candidate& found : BestClasses(layer, operands, kept[i].box)) write(slot++, found);
    }
  }
  *operands.Output<float>(3) = static_cast<float>(kept.size());
}

}  // namespace bittrue
