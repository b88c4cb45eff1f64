#include "conformance/accuracy/sums.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"

namespace bittrue::accuracy {
namespace {

// Its number rises whenever a struct that is copied here changes.
constexpr std::string_view kPartStamp = "bittrue accuracy part 2\n";
constexpr size_t kChecksumBytes = 64;

static_assert(sizeof(LossSums) == 112 && sizeof(PredictionSums) == 64, "they have no padding");

template <class T>
void PackValue(const T& value, std::string& packed) {
  static_assert(std::is_trivially_copyable_v<T>);
  packed.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

void PackText(const std::string& text, std::string& packed) {
  PackValue<uint64_t>(text.size(), packed);
  packed += text;
}

class Unpacker {
 public:
  explicit Unpacker(std::string_view packed) : rest_(packed) {}

  template <class T>
  T Value() {
    return LoadAt<T>(Take(sizeof(T)).data());
  }
  uint64_t Count() { return Value<uint64_t>(); }
  std::string Text() { return std::string(Take(Count())); }

 private:
  std::string_view Take(size_t bytes) {
    Require(bytes <= rest_.size(), "a part is cut short");
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  std::string_view rest_;
};

}  // namespace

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

void Sums::Merge(const Sums& other) {
  for (const auto& [id, from] : other.tensors) {
    TensorSums& to = tensors[id];
    to.cumulative.Merge(from.cumulative);
    to.isolated.Merge(from.isolated);
    to.isolable &= from.isolable;
    if (from.cumulative_map) to.cumulative_map = from.cumulative_map;
    if (from.isolated_map) to.isolated_map = from.isolated_map;
  }
  for (const auto& [k, from] : other.outputs) outputs[k].Merge(from);
  digest = Sha256(AsBytes(digest + other.digest));
}

std::string Part::Pack() const {
  std::string packed;
  PackText(fingerprint, packed);
  PackValue(first_frame, packed);
  PackValue<uint64_t>(chunks.size(), packed);
  for (const Sums& chunk : chunks) {
    PackValue<uint64_t>(chunk.tensors.size(), packed);
    for (const auto& [id, sums] : chunk.tensors) {
      PackValue<int32_t>(id, packed);
      PackValue(sums.cumulative, packed);
      PackValue(sums.isolated, packed);
      PackValue<uint8_t>(sums.isolable ? 1 : 0, packed);
    }
    PackValue<uint64_t>(chunk.outputs.size(), packed);
    for (const auto& [k, sums] : chunk.outputs) {
      PackValue<uint64_t>(k, packed);
      PackValue(sums, packed);
    }
    PackText(chunk.digest, packed);
  }
  PackValue<uint64_t>(watched_hazards.size(), packed);
  for (const size_t k : watched_hazards) PackValue<uint64_t>(k, packed);
  return std::string(kPartStamp) + Sha256(AsBytes(packed)) + packed;
}

Part Part::Unpack(std::string_view packed) {
  const size_t start = kPartStamp.size() + kChecksumBytes;
  Require(
      packed.starts_with(kPartStamp) && packed.size() >= start &&
          packed.substr(kPartStamp.size(), kChecksumBytes) == Sha256(AsBytes(packed.substr(start))),
      "a part is damaged, or comes from another release of bittrue");
  Unpacker from(packed.substr(start));
  Part part{from.Text(), from.Value<int64_t>()};
  for (uint64_t chunks = from.Count(); chunks > 0; --chunks) {
    Sums& chunk = part.chunks.emplace_back();
    for (uint64_t left = from.Count(); left > 0; --left) {
      TensorSums& sums = chunk.tensors[from.Value<int32_t>()];
      sums = {from.Value<LossSums>(), from.Value<LossSums>(), from.Value<uint8_t>() != 0};
    }
    for (uint64_t left = from.Count(); left > 0; --left) {
      PredictionSums& sums = chunk.outputs[from.Count()];
      sums = from.Value<PredictionSums>();
    }
    chunk.digest = from.Text();
  }
  for (uint64_t left = from.Count(); left > 0; --left) part.watched_hazards.push_back(from.Count());
  return part;
}

}  // namespace bittrue::accuracy
