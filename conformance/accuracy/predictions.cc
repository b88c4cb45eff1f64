#include "conformance/accuracy/predictions.h"

#include <algorithm>

namespace bittrue::accuracy {

std::optional<Classifier> Classifier::Of(const Flow& flow, TensorId output) {
  const TensorInfo& info = flow.info(output);
  const Layer* layer = flow.producer(flow.root(output));
  const Traits traits = layer == nullptr ? Traits() : layer->traits;
  const bool holds_indices = info.type == ElementType::kInt32 || info.type == ElementType::kInt64;
  if (traits.classifies && holds_indices)
    return Classifier{Kind::kClasses, INT32_MAX, info.elements()};
  if (traits.classifies && (info.shape.empty() || info.shape.back() == 1))
    return Classifier{Kind::kProbability, 2, info.elements()};
  const auto axis =
      std::find_if(info.shape.rbegin(), info.shape.rend(), [](int n) { return n > 1; });
  if ((info.type != ElementType::kFloat32 && !info.quantized()) || axis == info.shape.rend() ||
      info.elements() == 0 || traits.custom) {
    return std::nullopt;
  }
  // An axis of 1 after a picture or a batch is a single value each, and no choice.
  if (axis != info.shape.rbegin() && info.elements() != *axis) return std::nullopt;
  return Classifier{Kind::kScores, *axis, info.elements() / *axis};
}

int64_t Classifier::Best(const Reals& values, int64_t prediction) const {
  if (kind == Kind::kClasses) return static_cast<int64_t>(values[prediction]);
  if (kind == Kind::kProbability) return values[prediction] > 0.5F ? 1 : 0;
  const float* scores = &values[prediction * classes];
  return std::max_element(scores, scores + classes) - scores;
}

bool Classifier::InTopFive(const Reals& values, int64_t prediction, int64_t wanted) const {
  const float* scores = &values[prediction * classes];
  int ahead = 0;
  for (int64_t i = 0; i < classes; ++i)
    ahead += scores[i] > scores[wanted] || (scores[i] == scores[wanted] && i < wanted) ? 1 : 0;
  return ahead < 5 && !std::isnan(scores[wanted]);
}

void Hits::Add(const Classifier& classifier, const Reals& values, int64_t prediction,
               int64_t wanted) {
  top1 += classifier.Best(values, prediction) == wanted ? 1 : 0;
  if (classifier.kind == Classifier::Kind::kScores)
    top5 += classifier.InTopFive(values, prediction, wanted) ? 1 : 0;
}

TopShares Hits::Result(const Classifier& classifier, int64_t predictions) const {
  const auto all = static_cast<double>(predictions);
  TopShares shares{static_cast<double>(top1) / all};
  if (classifier.kind == Classifier::Kind::kScores) shares.top5 = static_cast<double>(top5) / all;
  return shares;
}

void PredictionSums::Add(const Classifier& classifier, const Reals& expected, const Reals& found,
                         std::span<const int32_t> labels) {
  for (int64_t prediction = 0; prediction < classifier.per_frame; ++prediction) {
    const int64_t best = classifier.Best(expected, prediction);
    agreement.Add(classifier, found, prediction, best);
    if (labels.empty()) continue;
    original.Add(classifier, expected, prediction, labels[prediction]);
    quantized.Add(classifier, found, prediction, labels[prediction]);
    one_below += best == labels[prediction] - 1 ? 1 : 0;
    one_above += best == labels[prediction] + 1 ? 1 : 0;
  }
}

void PredictionSums::Merge(const PredictionSums& other) {
  agreement.Merge(other.agreement);
  original.Merge(other.original);
  quantized.Merge(other.quantized);
  one_below += other.one_below;
  one_above += other.one_above;
}

}  // namespace bittrue::accuracy
