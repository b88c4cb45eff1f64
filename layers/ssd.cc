#include "layers/ssd.h"

#include <cmath>
#include <numeric>

namespace bittrue {
namespace {

struct Box {
  float left = 0, top = 0, right = 0, bottom = 0;

  float Area() const { return std::max(right - left, 0.0F) * std::max(bottom - top, 0.0F); }
};

struct Candidate {
  const SsdPrior* prior;
  int label;
  float score;
  Box box;
};

float Overlap(const Box& a, const Box& b) {
  const float shared = Box{std::max(a.left, b.left), std::max(a.top, b.top),
                           std::min(a.right, b.right), std::min(a.bottom, b.bottom)}
                           .Area();
  return shared > 0 ? shared / (a.Area() + b.Area() - shared) : 0;
}

Box Decode(const SsdPrior& prior, const ScaledBytes& offsets) {
  const auto offset = [&](int k) {
    return prior.variances[k] * offsets[prior.first_offset + k * prior.step];
  };
  const float x = prior.x + offset(0) * prior.width;
  const float y = prior.y + offset(1) * prior.height;
  const float half_width = prior.width * std::exp(offset(2)) / 2;
  const float half_height = prior.height * std::exp(offset(3)) / 2;
  return {x - half_width, y - half_height, x + half_width, y + half_height};
}

std::vector<std::vector<Candidate>> CandidatesByClass(const SsdDetection& layer,
                                                      const ScaledBytes& scores) {
  std::vector<std::vector<Candidate>> candidates(layer.classes);
  std::vector<float> values(layer.classes);
  for (const SsdPrior& prior : layer.priors) {
    for (int label = 0; label < layer.classes; ++label) {
      values[label] = scores[prior.first_score + label * prior.step];
    }
    const float largest = std::ranges::max(values);
    for (float& value : values) value = std::exp(value - largest);
    const float total = std::accumulate(values.begin(), values.end(), 0.0F);
    for (int label = 0; label < layer.classes; ++label) {
      const float score = values[label] / total;
      if (label != layer.background && score > layer.score_threshold) {
        candidates[label].push_back({&prior, label, score, {}});
      }
    }
  }
  return candidates;
}

void KeepBest(std::vector<Candidate>& candidates, size_t count) {
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
  candidates.resize(std::min(candidates.size(), count));
}

}  // namespace

void Detect(const SsdDetection& layer, ScaledBytes offsets, ScaledBytes scores, float* records) {
  std::vector<Candidate> kept;
  for (std::vector<Candidate>& candidates : CandidatesByClass(layer, scores)) {
    KeepBest(candidates, layer.top_k);
    const auto first_of_class = std::ssize(kept);
    float threshold = layer.overlap_threshold;
    for (Candidate& candidate : candidates) {
      candidate.box = Decode(*candidate.prior, offsets);
      if (std::any_of(kept.begin() + first_of_class, kept.end(), [&](const Candidate& better) {
            return Overlap(better.box, candidate.box) > threshold;
          })) {
        continue;
      }
      kept.push_back(candidate);
      if (threshold > 0.5F) threshold *= layer.eta;
    }
  }
  KeepBest(kept, layer.keep_top_k);
  const auto inside = [](float coordinate) { return std::clamp(coordinate, 0.0F, 1.0F); };
  for (int index = 0; index < layer.keep_top_k; ++index) {
    std::array<float, SsdDetection::kRecordFloats> record = {-1};
    if (index < std::ssize(kept)) {
      const auto& [prior, label, score, box] = kept[index];
      record = {static_cast<float>(index), static_cast<float>(label), score,
                inside(box.left),          inside(box.top),           inside(box.right),
                inside(box.bottom)};
    }
    records = std::ranges::copy(record, records).out;
  }
}

}  // namespace bittrue
