#include "conformance/accuracy/pair_walk.h"

#include <algorithm>

#include "base/error.h"
#include "conformance/accuracy/likeness.h"

namespace bittrue::accuracy {
namespace {

// How many float layers one quantised layer may stand for.
constexpr int kLongestFusion = 12;

}  // namespace

PairWalk::PairWalk(Pairing& pairing, const std::vector<Values>& probes)
    : pairing_(pairing),
      original_(pairing.original),
      quantized_(pairing.quantized),
      exact_(probes),
      session_(quantized_.shared()),
      float_session_(original_.shared()) {
  for (const auto& [id, pair] : pairing.pairs) taken_.insert(pair.partner);
}

void PairWalk::Walk() {
  whole_.assign(exact_.size(), Values(quantized_.program().tensors.size()));
  for (size_t p = 0; p < exact_.size(); ++p) {
    pairing_.Feed(exact_[p], whole_[p]);
    RunFrame(session_, whole_[p]);
  }
  given_ = whole_;
  for (const Layer& layer : quantized_.program().layers) {
    RunOnProbes(layer);
    for (const TensorId id : layer.outputs) {
      if (!quantized_.varies(id)) continue;
      const std::optional<Choice> choice = Choose(id);
      if (!choice || !Add(id, *choice)) continue;
      for (size_t p = 0; p < exact_.size(); ++p) given_[p][id] = pairing_.Ideal(id, exact_[p]);
    }
  }
}

void PairWalk::RunOnProbes(const Layer& layer) {
  // Layers run one at a time over all probes, which would upset their state.
  for (size_t p = 0; p < exact_.size() && !layer.stateful; ++p)
    RunAlone(session_, quantized_.position(layer), whole_[p], given_[p]);
}

// A compiled model does not give the scales of its inner tensors.
bool PairWalk::IsReadable(TensorId id, TensorId other) const {
  const Coding coding = CodingOf(quantized_.info(id));
  return coding.affine || coding.type == ElementType::kFloat32 ||
         original_.info(other).type != ElementType::kFloat32;
}

void PairWalk::TraceBack(TensorId id, Pair& pair) const {
  for (std::vector<TensorId> open = {id}; !open.empty();) {
    const Layer& layer = *quantized_.producer(open.back());
    open.pop_back();
    if (!pair.layers.insert(quantized_.position(layer)).second) continue;
    for (const TensorId input : quantized_.Variables(layer)) {
      if (pairing_.pairs.contains(input)) {
        pair.sources.insert(input);
      } else {
        open.push_back(input);
      }
    }
  }
}

// The roots that are computed from `given` ones, by layers up to `last`.
std::set<TensorId> PairWalk::Descendants(const std::set<TensorId>& given, const Layer* last) const {
  std::set<TensorId> found;
  for (std::vector<TensorId> open(given.begin(), given.end()); last != nullptr && !open.empty();) {
    const TensorId id = open.back();
    open.pop_back();
    for (const size_t reader : original_.readers(id)) {
      for (const TensorId output : original_.layer(reader).outputs) {
        if (reader <= original_.position(*last) && found.insert(output).second)
          open.push_back(output);
      }
    }
  }
  return found;
}

// It may pass another pair: a compiled layer reads the parts of a join, not the join. A layer
// with state belongs to one pair only, since it must run once a frame.
void PairWalk::TraceBackFloat(Pair& pair) {
  std::set<TensorId> given;
  for (const TensorId id : pair.sources) given.insert(original_.root(pairing_.pairs[id].partner));
  std::set<TensorId> passable = Descendants(given, original_.producer(pair.partner));
  passable.insert(original_.root(pair.partner));
  for (std::vector<TensorId> open = {pair.partner}; !open.empty();) {
    const TensorId root = original_.root(open.back());
    open.pop_back();
    const Layer* layer = original_.producer(root);
    if (layer == nullptr || given.contains(root) || original_.IsRecalled(root) ||
        (taken_.contains(root) && !passable.contains(root)) ||
        (layer->stateful && !replayed_.insert(layer).second) ||
        !pair.float_layers.insert(original_.position(*layer)).second) {
      continue;
    }
    for (const TensorId input : original_.Variables(*layer)) open.push_back(input);
  }
}

Pair PairWalk::Trace(TensorId id, const Choice& choice) {
  Pair pair{.partner = choice.partner,
            .coding = CodingOf(quantized_.info(id)),
            .fitted = !IsReadable(id, choice.partner),
            .layout = choice.layout,
            .guessed = choice.guessed};
  TraceBack(id, pair);
  TraceBackFloat(pair);
  return pair;
}

bool PairWalk::Add(TensorId id, const Choice& choice) {
  Pair& kept = pairing_.pairs[id] = Trace(id, choice);
  if (kept.fitted && !(kept.coding.affine = Fit(id))) {
    pairing_.pairs.erase(id);
    return false;
  }
  taken_.insert({choice.partner, original_.root(choice.partner)});
  return true;
}

std::optional<Affine> PairWalk::Fit(TensorId id) {
  const ElementType type = quantized_.info(id).type;
  ScaleFit fit(type);
  for (size_t p = 0; p < exact_.size(); ++p) {
    if (const auto reals =
            pairing_.Replay(pairing_.pairs.at(id), exact_[p], given_[p], float_session_))
      fit.Add(*reals, Decode({type}, given_[p][id]));
  }
  return fit.Result();
}

bool PairWalk::IsFree(TensorId id, TensorId other) const {
  return SameSize(id, other) && !taken_.contains(other) && original_.varies(other) &&
         original_.root(other) == other &&
         (IsReadable(id, other) || IsNarrow(quantized_.info(id).type));
}

std::vector<PairWalk::Candidate> PairWalk::Candidates(TensorId id) const {
  Pair traced;
  TraceBack(id, traced);
  std::map<TensorId, int> depths;
  std::set<size_t> open;
  std::vector<Candidate> found;
  const auto reach = [&](TensorId tensor, int depth) {
    if (!depths.emplace(original_.root(tensor), depth).second) return;
    if (IsFree(id, tensor)) found.push_back({tensor, depth});
    if (depth < kLongestFusion)
      open.insert(original_.readers(tensor).begin(), original_.readers(tensor).end());
  };
  for (const TensorId source : traced.sources) reach(pairing_.pairs.at(source).partner, 0);
  for (TensorId tensor = 0; traced.sources.empty() && tensor < std::ssize(exact_[0]); ++tensor) {
    if (original_.IsRecalled(tensor)) reach(tensor, 1);
  }
  while (!open.empty()) {
    const Layer& layer = original_.layer(open.extract(open.begin()).value());
    int depth = 0;
    for (const TensorId input : original_.Variables(layer)) {
      const auto known = depths.find(original_.root(input));
      if (known != depths.end()) {
        depth = std::max(depth, known->second + 1);
      } else if (!original_.IsRecalled(original_.root(input))) {
        depth = INT32_MAX;
      }
    }
    for (const TensorId output : layer.outputs) {
      if (depth <= kLongestFusion) reach(output, depth);
    }
  }
  return found;
}

bool PairWalk::SameWork(TensorId id, TensorId other) const {
  const int64_t macs = quantized_.producer(id)->macs;
  return macs > 0 && macs == original_.producer(other)->macs;
}

}  // namespace bittrue::accuracy
