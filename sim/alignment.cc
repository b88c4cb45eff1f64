#include "sim/alignment.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"

namespace bittrue {
namespace {

using Value = std::shared_ptr<const Bytes>;

size_t Hash(ByteSpan bytes) { return std::hash<std::string_view>()(AsText(bytes)); }

// What a program gave on the probes.
struct Trace {
  Trace(const std::shared_ptr<const Program>& program, const Inputs& probes)
      : entries(TraceValues(program, probes)) {
    for (const Layer& layer : program->layers)
      order.insert(order.end(), layer.outputs.begin(), layer.outputs.end());
  }

  // The tensors that `exact` ones are computed from, as far back as the next in `paired`.
  std::set<TensorId> Explained(const std::set<TensorId>& exact,
                               const std::set<TensorId>& paired) const {
    std::set<TensorId> explained;
    for (auto id = order.rbegin(); id != order.rend(); ++id) {
      if (!exact.contains(*id) && (paired.contains(*id) || !explained.contains(*id))) continue;
      explained.insert(entries.at(*id).layer->inputs.begin(), entries.at(*id).layer->inputs.end());
    }
    return explained;
  }

  std::map<TensorId, TracedValues> entries;
  std::vector<TensorId> order;
};

struct Likeness {
  double correlation = 0;
  bool nearly_equal = false;  // A few elements differ, by one step.
};

Likeness Liken(ElementType type, const Bytes& a, const Bytes& b) {
  const size_t count = a.size() / SizeOf(type);
  const size_t step = count / 4096 | 1;
  double n = 0, sum_a = 0, sum_b = 0, aa = 0, bb = 0, ab = 0, differing = 0, largest = 0;
  for (size_t i = 0; i < count; i += step, ++n) {
    const double x = LoadReal(type, a.data(), i);
    const double y = LoadReal(type, b.data(), i);
    sum_a += x, sum_b += y, aa += x * x, bb += y * y, ab += x * y;
    differing += x != y ? 1 : 0;
    largest = std::max(largest, std::abs(x - y));
  }
  const double spread = (n * aa - sum_a * sum_a) * (n * bb - sum_b * sum_b);
  const double correlation = spread > 0 ? (n * ab - sum_a * sum_b) / std::sqrt(spread) : 0;
  return {correlation, n >= 16 && largest <= 1 && differing <= n / 4 && correlation > 0.99};
}

class Aligner {
 public:
  Aligner(const std::shared_ptr<const Program>& source, const std::shared_ptr<const Program>& other,
          const Inputs& probes)
      : source_(*source),
        other_(*other),
        ours_(source, probes),
        theirs_(other, probes),
        session_(source) {
    for (const auto& [id, entry] : ours_.entries) state_.values[id] = entry.first;
    for (const TensorId id : theirs_.order) {
      if (theirs_.entries.at(id).varies)
        by_first_frame_.emplace(Hash(*theirs_.entries.at(id).first), id);
    }
  }

  std::map<TensorId, TensorId> Run() {
    PairEqualValues();
    // A program that stops at a layer has no outputs.
    for (size_t k = 0; k < std::min(source_.outputs.size(), other_.outputs.size()); ++k)
      PairOutput(source_.outputs[k], other_.outputs[k]);
    while (const std::optional<Candidate> best = BestCandidate())
      Feed(state_, best->ours, best->theirs, SIZE_MAX);
    for (const TensorId id : ours_.order) {
      if (state_.partners.contains(Root(id)))
        state_.partners.try_emplace(id, state_.partners.at(Root(id)));
    }
    return state_.partners;
  }

 private:
  struct State {
    std::map<TensorId, TensorId> partners;
    std::set<TensorId> exact;  // Of ours: it gives its partner's values, from its inputs' partners.
    std::set<TensorId> taken;  // Of theirs.
    std::map<TensorId, Value>
        values;  // Of ours, in the first frame; a partner's where there is one.
  };
  struct Candidate {
    TensorId ours, theirs;
    std::tuple<bool, double, bool> merit;  // Reproduces a later tensor; correlation; same weights.
  };

  // Reshapes share their input's partner.
  TensorId Root(TensorId id) const {
    const Layer* layer = ours_.entries.at(id).layer;
    return layer != nullptr && layer->reshapes && ours_.entries.contains(layer->inputs[0])
               ? Root(layer->inputs[0])
               : id;
  }

  void Pair(State& state, TensorId ours, TensorId theirs, bool exact) const {
    state.partners[ours] = theirs;
    state.taken.insert(theirs);
    state.values[ours] = theirs_.entries.at(theirs).first;
    exact ? static_cast<void>(state.exact.insert(ours))
          : static_cast<void>(state.exact.erase(ours));
  }

  // Where several layers agree and fewer tensors do, the earlier layers were fused into the later.
  void PairEqualValues() {
    std::map<std::pair<size_t, size_t>, std::array<std::vector<TensorId>, 2>> classes;
    for (const int side : {0, 1}) {
      const Trace& trace = side == 0 ? ours_ : theirs_;
      for (const TensorId id : trace.order) {
        const TracedValues& entry = trace.entries.at(id);
        if (entry.varies && (side == 1 || Root(id) == id))
          classes[{entry.hash, entry.first->size()}][side].push_back(id);
      }
    }
    for (const auto& [key, members] : classes) {
      const auto& [ours, theirs] = members;
      const size_t count = std::min(ours.size(), theirs.size());
      for (size_t i = 0; i < count; ++i)
        Pair(state_, ours[ours.size() - count + i], theirs[i], true);
      if (count > 0) state_.taken.insert(theirs.begin(), theirs.end());
    }
  }

  void PairOutput(TensorId ours, TensorId theirs) {
    if (!ours_.entries.contains(ours) || !theirs_.entries.contains(theirs)) return;
    const bool exact = ours_.entries.at(ours).hash == theirs_.entries.at(theirs).hash;
    const TensorId root = Root(ours);
    if (!state_.partners.contains(root) && ours_.entries.at(root).layer != nullptr)
      Pair(state_, root, theirs, exact);
    Pair(state_, ours, theirs, exact);
  }

  // Pairs the two, and reruns up to `budget` later layers on the partner's values. Returns whether
  // that reproduced another tensor.
  bool Feed(State& state, TensorId ours, TensorId theirs, size_t budget) {
    Pair(state, ours, theirs, false);
    // For each tensor whose value changed, how many layers with weights lie between it and a pair.
    std::map<TensorId, int> changed = {{ours, 0}};
    bool reproduced = false;
    for (size_t index = 0; index < source_.layers.size() && budget > 0; ++index) {
      const Layer& layer = source_.layers[index];
      int distance = -1;
      for (const TensorId id : layer.inputs)
        distance = std::max(distance, changed.contains(id) ? changed[id] : -1);
      if (distance < 0 || distance > 2 || !Rerun(state, index)) continue;
      --budget;
      for (const TensorId id : layer.outputs) {
        const Bytes value = ToBytes(session_.Read(id));
        const bool was_paired = state.partners.contains(id);
        const std::optional<TensorId> match =
            was_paired ? std::optional(state.partners[id]) : FindUntaken(state, value, id);
        const bool equal = match && *theirs_.entries.at(*match).first == value;
        reproduced |= equal && !state.exact.contains(id);
        if (match) Pair(state, id, *match, equal);
        if (!match) state.values[id] = std::make_shared<const Bytes>(value);
        if (!was_paired) changed[id] = match ? 0 : distance + (layer.macs > 0 ? 1 : 0);
      }
    }
    return reproduced;
  }

  bool Rerun(const State& state, size_t layer) {
    try {
      if (source_.layers[layer].stateful) session_.ResetState();
      session_.RunLayer(layer, [&](TensorId id) { return ByteSpan(*state.values.at(id)); });
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  std::optional<TensorId> FindUntaken(const State& state, const Bytes& value, TensorId ours) const {
    const auto [first, last] = by_first_frame_.equal_range(Hash(value));
    const auto found = std::find_if(first, last, [&](const auto& entry) {
      return !state.taken.contains(entry.second) &&
             *theirs_.entries.at(entry.second).first == value;
    });
    return found == last || Root(ours) != ours ? std::nullopt : std::optional(found->second);
  }

  // Where later tensors are reproduced anyway, only a near copy is believed: a small error that
  // vanished downstream.
  void Consider(TensorId ours, bool explained, const std::set<TensorId>& theirs_explained,
                std::vector<Candidate>& found) {
    const TensorInfo& info = source_.info(ours);
    const uint32_t digest = ours_.entries.at(ours).layer->weight_digest;
    int trials = 0;
    for (const TensorId theirs : theirs_.order) {
      const TracedValues& entry = theirs_.entries.at(theirs);
      if (state_.taken.contains(theirs) || entry.first->size() != info.bytes() ||
          SizeOf(other_.info(theirs).type) != SizeOf(info.type))
        continue;
      const Likeness likeness = Liken(info.type, *state_.values.at(ours), *entry.first);
      const bool same_weights = digest != 0 && digest == entry.layer->weight_digest;
      if (explained || theirs_explained.contains(theirs)) {
        if (likeness.nearly_equal)
          found.push_back({ours, theirs, {true, likeness.correlation, same_weights}});
      } else if (++trials <= kTrials || same_weights) {
        State trial = state_;
        const bool reproduces = Feed(trial, ours, theirs, kLookAhead);
        if (reproduces || same_weights || (likeness.correlation > 0.7 && info.elements() >= 16)) {
          found.push_back({ours, theirs, {reproduces, likeness.correlation, same_weights}});
        }
      }
    }
  }

  // Of the first few layers that have any, since a tensor may fit a layer and the one fused with
  // it.
  std::optional<Candidate> BestCandidate() {
    std::set<TensorId> paired, their_exact;
    for (const auto& [ours, theirs] : state_.partners) {
      paired.insert(ours);
      if (state_.exact.contains(ours)) their_exact.insert(theirs);
    }
    const std::set<TensorId> explained = ours_.Explained(state_.exact, paired);
    const std::set<TensorId> theirs_explained = theirs_.Explained(their_exact, state_.taken);
    std::vector<Candidate> found;
    size_t layers = 0;
    for (const TensorId id : ours_.order) {
      if (paired.contains(id) || Root(id) != id || settled_.contains({id, state_.values.at(id)}))
        continue;
      const size_t before = found.size();
      Consider(id, explained.contains(id), theirs_explained, found);
      if (found.size() == before && explained.contains(id))
        settled_.emplace(id, state_.values.at(id));
      if (!found.empty() && ++layers == kLookAhead) break;
    }
    if (found.empty()) return std::nullopt;
    return std::ranges::max(found, {}, &Candidate::merit);
  }

  static constexpr int kTrials = 8;
  static constexpr size_t kLookAhead = 4;

  const Program& source_;
  const Program& other_;
  Trace ours_, theirs_;
  Session session_;
  std::multimap<size_t, TensorId> by_first_frame_;
  State state_;
  std::set<std::pair<TensorId, Value>> settled_;  // Has no candidate, as long as it has this value.
};

}  // namespace

std::map<TensorId, TracedValues> TraceValues(const std::shared_ptr<const Program>& program,
                                             const Inputs& probes) {
  std::map<TensorId, TracedValues> entries;
  Session session(program);
  const auto record = [&](TensorId id, const Layer* layer) {
    const ByteSpan data = session.Read(id);
    TracedValues& entry = entries[id];
    if (!entry.first) entry = {layer, std::make_shared<const Bytes>(ToBytes(data))};
    const size_t size = std::min(SizeOf(program->info(id).type), data.size());
    entry.varies =
        entry.varies ||
        !std::equal(data.begin() + static_cast<ptrdiff_t>(size), data.end(), data.begin()) ||
        !std::equal(data.begin(), data.end(), entry.first->begin());
    entry.hash = entry.hash * 31 + Hash(data);
  };
  for (int64_t frame = 0; frame < probes.frames(); ++frame) {
    probes.Feed(frame, session);
    for (const TensorId id : program->inputs) record(id, nullptr);
    session.Run([&](size_t layer) {
      for (const TensorId id : program->layers[layer].outputs) record(id, &program->layers[layer]);
    });
  }
  return entries;
}

std::map<TensorId, TensorId> Align(const std::shared_ptr<const Program>& source,
                                   const std::shared_ptr<const Program>& other,
                                   const Inputs& probes) {
  return Aligner(source, other, probes).Run();
}

}  // namespace bittrue
