#include "conformance/accuracy/pairing.h"

#include <algorithm>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/accuracy/likeness.h"
#include "conformance/accuracy/pair_walk.h"

namespace bittrue::accuracy {
namespace {

// The operator that a converter might fuse into this tensor's layer, or an empty string.
std::string Follower(const Flow& flow, TensorId id) {
  if (flow.readers(id).size() != 1) return "";
  const Layer& next = flow.layer(flow.readers(id)[0]);
  if (next.outputs.size() != 1 || next.macs > 0 || flow.Variables(next).size() != 1 ||
      flow.info(next.outputs[0]).elements() != flow.info(id).elements()) {
    return "";
  }
  return next.traits.converts ? Follower(flow, next.outputs[0]) : next.op;
}

ptrdiff_t OutputPosition(const Flow& flow, TensorId id) {
  const std::vector<TensorId>& outputs = flow.producer(id)->outputs;
  return std::find(outputs.begin(), outputs.end(), id) - outputs.begin();
}

class Pairer : public PairWalk {
 public:
  using PairWalk::PairWalk;

  // A compiled model's tensors bear the numbers of its source's.
  void PairLike(const Pairing& source) {
    std::map<int, TensorId> partners;
    for (const auto& [id, pair] : source.pairs)
      partners[source.quantized.program().tensors[id].index] = pair.partner;
    for (const Layer& layer : quantized_.program().layers) {
      for (const TensorId id : layer.outputs) {
        const auto found = partners.find(quantized_.program().tensors[id].index);
        if (found != partners.end() && SameSize(id, found->second) && IsReadable(id, found->second))
          Add(id, {found->second});
      }
    }
  }

 private:
  Likeness Liken(TensorId id, TensorId other) const {
    Likeness likeness;
    for (size_t p = 0; p < exact_.size(); ++p) {
      likeness.Add(CodingOf(original_.info(other)), exact_[p][other], CodingOf(quantized_.info(id)),
                   given_[p][id]);
    }
    return likeness;
  }

  double Misfit(TensorId id, TensorId other) const {
    const Likeness likeness = Liken(id, other);
    return IsReadable(id, other) ? likeness.misfit() : likeness.misfit_at_any_scale();
  }

  // Tells branches apart even where a layer's output is ruined.
  double WeightMisfit(const Layer& layer, const Layer& other) const {
    if (layer.inputs.size() < 2 || other.inputs.size() < 2) return 1;
    const ProgramTensor& ours = quantized_.program().tensors[layer.inputs[1]];
    const ProgramTensor& theirs = original_.program().tensors[other.inputs[1]];
    if (ours.storage != Storage::kConstant || theirs.storage != Storage::kConstant ||
        ours.info.shape != theirs.info.shape) {
      return 1;
    }
    Likeness likeness;
    likeness.Add({theirs.info.type}, theirs.data, {ours.info.type}, ours.data);
    return likeness.misfit_at_any_scale();
  }

  bool SameKind(TensorId id, TensorId other) const {
    return SameWork(id, other) ||
           (quantized_.producer(id)->op == original_.producer(other)->op &&
            OutputPosition(quantized_, id) == OutputPosition(original_, other));
  }

  // The quantised model's computed float tensor with the name and the shape of `other`.
  TensorId FloatOfName(TensorId other) const {
    const auto found = floats_.find(original_.info(other).name);
    return found != floats_.end() &&
                   quantized_.info(found->second).shape == original_.info(other).shape
               ? found->second
               : kNoTensor;
  }

  static std::map<std::string, TensorId> NamedFloats(const Program& program) {
    std::map<std::string, TensorId> floats;
    for (const Layer& layer : program.layers) {
      for (const TensorId id : layer.outputs) {
        const TensorInfo& info = program.info(id);
        if (!layer.traits.converts && !layer.reshapes && info.type == ElementType::kFloat32 &&
            !info.name.empty())
          floats[info.name] = id;
      }
    }
    return floats;
  }

  const std::map<std::string, TensorId> floats_ = NamedFloats(quantized_.program());

  // A quantiser keeps the names of a network's parts, or appends to them.
  std::optional<TensorId> Namesake(TensorId id, const std::vector<Candidate>& all) const {
    const std::string& ours = quantized_.producer(id)->module;
    for (const auto& [other, depth] : all) {
      const Layer* theirs = original_.producer(other);
      if (theirs != nullptr && !theirs->module.empty() &&
          (ours == theirs->module || ours == theirs->module + "_quant") &&
          OutputPosition(quantized_, id) == OutputPosition(original_, other))
        return other;
    }
    return std::nullopt;
  }

  std::optional<TensorId> NearestOfItsKind(TensorId id, const std::vector<Candidate>& all) const {
    std::map<std::pair<int, double>, TensorId> ranked;
    for (const auto& [other, depth] : all) {
      if (!SameKind(id, other)) continue;
      const Likeness likeness = Liken(id, other);
      const bool certain = SameWork(id, other) || (depth == 1 && IsReadable(id, other));
      if (!certain && likeness.misfit_at_any_scale() > kRelated) continue;
      const double weights = WeightMisfit(*quantized_.producer(id), *original_.producer(other));
      const double values = likeness.misfit_at_any_scale() + std::min(likeness.misfit(), 1.0) / 2;
      ranked.emplace(std::pair(depth, weights + values), other);
    }
    return ranked.empty() ? std::nullopt : std::optional(ranked.begin()->second);
  }

  std::optional<TensorId> Closest(TensorId id, const std::vector<Candidate>& all,
                                  double limit) const {
    std::optional<TensorId> best;
    for (const auto& [other, depth] : all) {
      const double misfit = Misfit(id, other);
      if (misfit >= std::min(limit, IsReadable(id, other) ? kClose : kVeryClose)) continue;
      best = other;
      limit = misfit;
    }
    return best;
  }

  // A conversion or a reshape stands for what its input does.
  std::optional<TensorId> Inherited(TensorId id) const {
    const Layer& layer = *quantized_.producer(id);
    if (!(layer.traits.converts || layer.reshapes) || layer.inputs.empty()) return std::nullopt;
    const auto input = pairing_.pairs.find(layer.inputs[0]);
    if (input == pairing_.pairs.end() || !SameSize(id, input->second.partner)) return std::nullopt;
    for (const TensorId alias : original_.aliases(input->second.partner)) {
      if (layer.reshapes && !IsTaken(alias) &&
          original_.info(alias).shape == quantized_.info(id).shape) {
        return alias;
      }
    }
    return input->second.partner;
  }

  // Where the two graphs have parted: any layer of its kind with its values, or for a model output
  // the likeliest output that is left.
  std::optional<TensorId> Distant(TensorId id) const {
    std::vector<Candidate> alike;
    for (TensorId other = 0; other < std::ssize(exact_[0]); ++other) {
      if (IsFree(id, other) && SameKind(id, other) && FloatOfName(other) == kNoTensor)
        alike.push_back({other, 0});
    }
    if (const std::optional<TensorId> found = Closest(id, alike, kVeryClose)) return found;
    const std::vector<TensorId>& outputs = quantized_.program().outputs;
    std::map<double, TensorId> ranked;
    for (const TensorId other : original_.program().outputs) {
      if (std::count(outputs.begin(), outputs.end(), id) > 0 && IsFree(id, original_.root(other)))
        ranked.emplace(Misfit(id, other), other);
    }
    return ranked.empty() ? std::nullopt : std::optional(ranked.begin()->second);
  }

  std::optional<Choice> Choose(TensorId id) override {
    const std::optional<TensorId> partner = PartnerOf(id);
    return partner ? std::optional(Choice{*partner}) : std::nullopt;
  }

  std::optional<TensorId> PartnerOf(TensorId id) const {
    if (const std::optional<TensorId> inherited = Inherited(id)) return inherited;
    std::vector<Candidate> all = Candidates(id);
    // What is left in float and keeps its name is that tensor, and no step on the way to it.
    for (const Candidate& each : all) {
      if (FloatOfName(each.tensor) == id) return each.tensor;
    }
    std::erase_if(all,
                  [&](const Candidate& each) { return FloatOfName(each.tensor) != kNoTensor; });
    std::optional<TensorId> twin = Namesake(id, all);
    if (!twin) twin = NearestOfItsKind(id, all);
    if (!twin) {
      const std::optional<TensorId> closest = Closest(id, all, kClose);
      return closest ? closest : Distant(id);
    }
    const std::string ours = Follower(quantized_, id), theirs = Follower(original_, *twin);
    if (ours == theirs) return twin;
    const double misfit = Misfit(id, *twin);
    // The quantised layer may have absorbed the float one's follower, above all if it has none.
    if (!theirs.empty()) {
      if (const std::optional<TensorId> closest =
              Closest(id, all, ours.empty() ? misfit : misfit / 4))
        return closest;
      // Behind a ruined input neither is close. A range without negative values still shows a
      // clamp.
      const Layer& follower = original_.layer(original_.readers(*twin)[0]);
      const Coding coding = CodingOf(quantized_.info(id));
      const bool clamps =
          coding.affine && RealLimits(coding).lowest == 0 && follower.traits.elementwise;
      const TensorId next = follower.outputs[0];
      return ours.empty() && IsFree(id, next) && (clamps || Misfit(id, next) < misfit) ? next
                                                                                       : *twin;
    }
    // Only the float model has fused the follower, so that one will be the partner.
    return misfit > kVeryClose && IsReadable(id, *twin) ? std::nullopt : twin;
  }
};

// A converter appends the type to the name of an input that it has quantised.
bool SameName(const std::string& original, const std::string& quantized) {
  return quantized == original || quantized == original + "_int8" ||
         quantized == original + "_uint8" || quantized == original + "_int16";
}

std::string DescribeInputs(const Program& program) {
  return Join(Mapped(program.inputs, [&](TensorId id) { return Describe(program.info(id)); }),
              "; ");
}

}  // namespace

Bytes Pairing::Ideal(TensorId id, const Values& exact) const {
  Bytes stored;
  Ideal(id, exact, stored);
  return stored;
}

void Pairing::Ideal(TensorId id, const Values& exact, Bytes& stored) const {
  const Pair& pair = pairs.at(id);
  const Coding from = CodingOf(original.info(pair.partner));
  stored.resize(exact[pair.partner].size() / SizeOf(from.type) * SizeOf(pair.coding.type));
  Recode(from, pair.coding, exact[pair.partner], stored, quantized.program().kernels);
  if (!pair.layout.is_same()) stored = pair.layout.FromPartner(stored, pair.coding.type);
}

Reals Pair::Read(ByteSpan stored) const {
  Bytes turned;
  return Decode(coding, View(stored, turned).stored);
}

CodedValues Pair::View(ByteSpan stored, Bytes& turned) const {
  if (!layout.is_same()) stored = turned = layout.ToPartner(stored, coding.type);
  return {coding, stored};
}

Bytes Pairing::AsPartner(TensorId id, ByteSpan stored) const {
  const Pair& pair = pairs.at(id);
  return Recode(pair.coding, CodingOf(original.info(pair.partner)),
                pair.layout.ToPartner(stored, pair.coding.type));
}

namespace {

// Gives a source's values as its partner stores them: in `place` if they fit, or else in `kept`.
using SourceWriter = std::function<ByteSpan(TensorId, std::span<uint8_t> place, Bytes& kept)>;

std::optional<CodedValues> ReplayLayers(const Pairing& pairing, const Pair& pair,
                                        const Values& exact, const SourceWriter& write,
                                        Session& session, Bytes& kept) {
  const Flow& flow = pairing.original;
  std::map<TensorId, TensorId> sources;  // By root, as is the next.
  std::map<TensorId, Bytes> changed;
  for (const TensorId id : pair.sources) sources[flow.root(pairing.pairs.at(id).partner)] = id;
  const auto value = [&](TensorId tensor, std::span<uint8_t> place) -> ByteSpan {
    const TensorId root = flow.root(tensor);
    if (changed.contains(root)) return changed.at(root);
    return sources.contains(root) ? write(sources.at(root), place, kept) : exact[tensor];
  };
  const Coding coding = CodingOf(flow.info(pair.partner));
  const TensorId result = flow.root(pair.partner);
  try {
    for (const size_t layer : pair.float_layers) {
      session.RunLayer(layer, [&](TensorId id) { return value(id, session.Writable(id)); });
      const std::vector<TensorId>& outputs = flow.layer(layer).outputs;
      if (layer == *pair.float_layers.rbegin() && std::ranges::count(outputs, result) > 0 &&
          flow.program().tensors[result].storage == Storage::kArena)
        return CodedValues{coding, session.Read(result)};
      for (const TensorId output : outputs) changed[output] = ToBytes(session.Read(output));
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  if (changed.contains(result)) return CodedValues{coding, kept = std::move(changed.at(result))};
  return CodedValues{coding, value(pair.partner, {})};
}

}  // namespace

std::optional<CodedValues> Pairing::Replay(const Pair& pair, const Values& exact,
                                           const Values& given, Session& session,
                                           Bytes& kept) const {
  const auto write = [&](TensorId id, std::span<uint8_t> place, Bytes& elsewhere) {
    Bytes turned;
    const auto [from, stored] = pairs.at(id).View(given[id], turned);
    const Coding to = CodingOf(original.info(pairs.at(id).partner));
    const size_t size = stored.size() / SizeOf(from.type) * SizeOf(to.type);
    if (place.size() != size) place = elsewhere = Bytes(size);
    Recode(from, to, stored, place, quantized.program().kernels);
    return place;
  };
  return ReplayLayers(*this, pair, exact, write, session, kept);
}

std::optional<Reals> Pairing::Replay(const Pair& pair, const Values& exact, const Values& given,
                                     Session& session) const {
  Bytes kept;
  const std::optional<CodedValues> values = Replay(pair, exact, given, session, kept);
  return values ? std::optional(Decode(values->coding, values->stored)) : std::nullopt;
}

std::optional<Reals> Pairing::Replay(const Pair& pair, const Values& exact,
                                     const std::function<Bytes(TensorId)>& source,
                                     Session& session) const {
  const auto write = [&](TensorId id, std::span<uint8_t> /*place*/, Bytes& kept) -> ByteSpan {
    return kept = source(id);
  };
  Bytes kept;
  const std::optional<CodedValues> values = ReplayLayers(*this, pair, exact, write, session, kept);
  return values ? std::optional(Decode(values->coding, values->stored)) : std::nullopt;
}

void Pairing::Feed(const Values& exact, Values& values) const {
  for (const TensorId id : quantized.program().inputs) Ideal(id, exact, values[id]);
}

Pairing PairInputs(const std::shared_ptr<const Program>& original,
                   const std::shared_ptr<const Program>& quantized) {
  Pairing pairing{Flow(original), Flow(quantized)};
  std::vector<TensorId> left = original->inputs;
  enum Demand { kName, kShape, kSize };
  for (const Demand demand : {kName, kShape, kSize}) {
    for (const TensorId id : quantized->inputs) {
      const TensorInfo& ours = quantized->info(id);
      const auto found = std::find_if(left.begin(), left.end(), [&](TensorId other) {
        const TensorInfo& theirs = original->info(other);
        return ours.elements() == theirs.elements() &&
               (demand != kName || SameName(theirs.name, ours.name)) &&
               (demand != kShape || theirs.shape == ours.shape);
      });
      if (found == left.end() || pairing.pairs.contains(id)) continue;
      pairing.pairs[id] = {.partner = *found,
                           .coding = CodingOf(ours),
                           .layout = LayoutByShapes(quantized->tensors[id], *original, *found)};
      left.erase(found);
    }
  }
  Require(left.empty() && pairing.pairs.size() == quantized->inputs.size(),
          "expected the inputs of {} ({}), found ({})", original->file, DescribeInputs(*original),
          DescribeInputs(*quantized));
  return pairing;
}

void PairLayers(Pairing& pairing, const std::vector<Values>& probes,
                const std::shared_ptr<const Program>& source) {
  if (!source) return Pairer(pairing, probes).Walk();
  Pairing of_source = PairInputs(pairing.original.shared(), source);
  Pairer(of_source, probes).Walk();
  Pairer(pairing, probes).PairLike(of_source);
}

}  // namespace bittrue::accuracy
