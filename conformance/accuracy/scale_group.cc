#include "conformance/accuracy/scale_group.h"

#include <algorithm>

namespace bittrue::accuracy {
namespace {

// Each of its outputs is one of its inputs, or a constant.
bool SelectsValues(const Layer& layer) {
  return layer.traits.moves_values ||
         (layer.traits.elementwise && layer.traits.growth == Traits::Growth::kNone);
}

// An estimated scale is within about a percent of the true one.
bool HaveOneRange(const Pair& a, const Pair& b) {
  if (!a.coding.affine || !b.coding.affine) return false;
  const Extremes ours = RealLimits(a.coding), theirs = RealLimits(b.coding);
  const double margin = ours.width() * (a.fitted || b.fitted ? 0.03 : 0.005);
  return std::abs(ours.lowest - theirs.lowest) <= margin &&
         std::abs(ours.highest - theirs.highest) <= margin;
}

class GroupFinder {
 public:
  GroupFinder(const Pairing& pairing, const Sums& sums, TensorId id)
      : pairing_(pairing), flow_(pairing.original), sums_(sums), id_(id) {
    for (const auto& [other, pair] : pairing.pairs) {
      const TensorId root = flow_.root(pair.partner);
      measured_.insert(root);
      if (other == id || HaveOneRange(pairing.pairs.at(id), pair)) alike_[root].push_back(other);
    }
  }

  ScaleGroup Find() {
    Reach(pairing_.pairs.at(id_).partner);
    for (size_t next = 0; next < roots_.size(); ++next) {
      const TensorId root = roots_[next];
      if (const Layer* producer = flow_.producer(root)) {
        group_.is_fixed |= producer->traits.fixed_range;
        Cross(*producer);
      }
      for (const size_t reader : flow_.readers(root)) Cross(flow_.layer(reader));
    }
    group_.before_join = ValuesBeforeJoin();
    group_.clipping_is_harmless = ClippingIsHarmless();
    return std::move(group_);
  }

 private:
  // The walk passes tensors that were not measured, and ends at those with another range.
  void Reach(TensorId tensor) {
    const TensorId root = flow_.root(tensor);
    if (std::ranges::count(roots_, root) > 0 ||
        (measured_.contains(root) && !alike_.contains(root)))
      return;
    roots_.push_back(root);
    if (!alike_.contains(root)) return;
    for (const TensorId member : alike_.at(root)) {
      const Extremes values = ValuesOf(sums_.tensors.at(member));
      group_.members.insert(member);
      group_.values.Add(values.lowest, values.highest);
    }
  }

  void Cross(const Layer& layer) {
    if (!(SelectsValues(layer) || layer.traits.keeps_scale) || layer.outputs.empty()) return;
    const TensorId whole = flow_.root(layer.outputs[0]);
    if (layer.outputs.size() == 1 && measured_.contains(whole) && !alike_.contains(whole)) return;
    std::vector<TensorId> parts = flow_.Variables(layer);
    std::erase_if(parts,
                  [&](TensorId id) { return flow_.info(id).type != flow_.info(whole).type; });
    for (const TensorId id : parts) Reach(id);
    for (const TensorId id : layer.outputs) Reach(id);
    if (!layer.traits.moves_values || parts.size() < 2) return;
    const bool has_row = alike_.contains(whole);
    group_.is_whole &= has_row || std::ranges::all_of(parts, [&](TensorId id) {
                         return measured_.contains(flow_.root(id));
                       });
    if (!group_.join.empty()) return;
    const Layer* ours = has_row ? pairing_.quantized.producer(alike_.at(whole)[0]) : nullptr;
    group_.join = ours != nullptr ? Describe(*ours) : "the float model's " + Describe(layer);
  }

  Extremes ValuesBeforeJoin() const {
    Extremes all;
    for (std::set<TensorId> open = {id_}; !open.empty();) {
      const TensorId id = open.extract(open.begin()).value();
      const Extremes values = ValuesOf(sums_.tensors.at(id));
      all.Add(values.lowest, values.highest);
      const std::set<TensorId>& sources = pairing_.pairs.at(id).sources;
      if (sources.size() == 1 && group_.members.contains(*sources.begin())) open = sources;
    }
    return all;
  }

  bool ClippingIsHarmless() const {
    const double clip_noise = sums_.tensors.at(id_).cumulative.clip_noise;
    const std::vector<TensorId>& outputs = flow_.program().outputs;
    for (TensorId root = roots_[0]; flow_.readers(root).size() == 1;) {
      const Layer& reader = flow_.layer(flow_.readers(root)[0]);
      const auto is_this = [&](TensorId id) { return flow_.root(id) == root; };
      if (!SelectsValues(reader) || reader.outputs.size() != 1 ||
          std::ranges::any_of(outputs, is_this))
        break;
      root = reader.outputs[0];
      if (alike_.contains(root) &&
          sums_.tensors.at(alike_.at(root)[0]).cumulative.clip_noise < clip_noise / 100) {
        return true;
      }
    }
    return false;
  }

  const Pairing& pairing_;
  const Flow& flow_;
  const Sums& sums_;
  TensorId id_;
  // By the float model's root: whether it has a pair, and those that have the range of `id_`.
  std::set<TensorId> measured_;
  std::map<TensorId, std::vector<TensorId>> alike_;
  std::vector<TensorId> roots_;  // In the order of their distance.
  ScaleGroup group_;
};

}  // namespace

Extremes ValuesOf(const TensorSums& sums) {
  Extremes values = sums.cumulative.reference;
  values.Add(sums.isolated.reference.lowest, sums.isolated.reference.highest);
  return values;
}

ScaleGroup GroupOf(const Pairing& pairing, const Sums& sums, TensorId id) {
  return GroupFinder(pairing, sums, id).Find();
}

}  // namespace bittrue::accuracy
