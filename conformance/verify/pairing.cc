#include "conformance/verify/pairing.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "conformance/verify/judging.h"
#include "conformance/verify/tracing.h"
#include "conformance/verify/trials.h"

namespace bittrue::verify {
namespace {

using Pair = std::pair<TensorId, TensorId>;

constexpr int kKindsTried = 5;

class Pairer {
 public:
  Pairer(Sides& sides, Partners& partners)
      : sides_(sides), source_(sides.source), compiled_(sides.compiled), partners_(partners) {}

  void Run() {
    const std::vector<Layer>& layers = source_.program().layers;
    std::ranges::for_each(compiled_.program().outputs, [&](TensorId id) { PreferOriginal(id); });
    SetGuessesAside();
    for (size_t position = 0; position < layers.size();) {
      std::optional<Pair> pair;
      for (const TensorId id : layers[position].outputs) {
        if (!pair && partners_.contains(id)) pair = FindInside(GroupOf(id, partners_, sides_));
      }
      if (!pair) {
        ++position;
        continue;
      }
      Add(*pair);
      position = source_.Producer(pair->first).value();
    }
  }

 private:
  // An output that later layers read too is there twice: as they read it, and as it is handed over.
  void PreferOriginal(TensorId output) {
    const std::optional<size_t> layer = compiled_.Producer(output);
    if (!layer || !compiled_.layer(*layer).formula.copies || !compiled_.layer(*layer).isolable)
      return;
    const Part part{{*layer}, compiled_.InputsOf(*layer), output};
    if (part.inputs.size() != 1 || !compiled_.Producer(part.inputs[0]) || IsTaken(part.inputs[0]) ||
        compiled_.info(part.inputs[0]).type != compiled_.info(output).type)
      return;
    const auto comes_through = [&](const Values& inputs) {
      return std::ranges::equal(compiled_.Run(part, inputs), inputs[0]);
    };
    if (!std::ranges::all_of(NumberedInputs(part, compiled_), comes_through)) return;
    for (auto& [ours, theirs] : partners_) theirs = theirs == output ? part.inputs[0] : theirs;
  }

  // A pair whose values do not follow from those before it was only guessed from their likeness.
  void SetGuessesAside() {
    Partners guesses;
    for (const auto& [ours, theirs] : partners_) {
      if (!source_.Producer(ours) || source_.InFrame(ours) == compiled_.InFrame(theirs)) continue;
      const Group group = GroupOf(ours, partners_, sides_);
      if (group.runs_alone && Judge(group, sides_).Try(InputsInFrame(group.compiled, compiled_)))
        guesses.emplace(theirs, ours);
    }
    for (const TensorId id : source_.program().outputs) {
      if (partners_.contains(id)) guesses.erase(partners_.at(id));
    }
    for (const auto& [theirs, ours] : guesses) guesses_.emplace(ours, theirs);
    std::erase_if(partners_, [&](const auto& pair) { return guesses.contains(pair.second); });
  }

  bool IsTaken(TensorId theirs) const {
    return std::ranges::any_of(partners_, [&](const auto& pair) { return pair.second == theirs; });
  }

  // With the reshapes of it.
  void Add(Pair pair) {
    partners_.insert(pair);
    for (const Layer& layer : source_.program().layers) {
      if (layer.reshapes && partners_.contains(layer.inputs[0]) &&
          source_.Producer(layer.inputs[0]))
        partners_.emplace(layer.outputs[0], partners_.at(layer.inputs[0]));
    }
  }

  bool IsFree(Pair pair) const {
    const TensorInfo &ours = source_.info(pair.first), &theirs = compiled_.info(pair.second);
    return ours.bytes() == theirs.bytes() && ours.type == theirs.type && ours.elements() > 0 &&
           !source_.layer(source_.Producer(pair.first).value()).reshapes &&
           !partners_.contains(pair.first) && !IsTaken(pair.second);
  }

  static std::vector<TensorId> OutputsOf(const Part& part, const Side& side) {
    std::vector<TensorId> outputs;
    for (const size_t position : part.layers) {
      if (side.layer(position).outputs.size() == 1)
        outputs.push_back(side.layer(position).outputs[0]);
    }
    return outputs;
  }

  // The share of their values that differ on some constructed inputs. Null if nothing varies.
  std::optional<double> Disagreement(const Group& group, std::optional<size_t> varied = {}) {
    if (!group.runs_alone) return std::nullopt;
    Judge judge(group, sides_);
    double wrong = 0;
    bool varies = false;
    for (int number = 0; number < kKindsTried; ++number) {
      Values inputs = ConstructInputs(group.source, source_, number, random_);
      Bytes earlier;
      for (int pass = 0; pass < 2; ++pass) {
        const std::optional<Witness> witness = judge.Try(inputs);
        if (!judge.compared()) break;
        wrong += witness ? static_cast<double>(witness->found.errors) /
                               static_cast<double>(witness->found.compared)
                         : 0;
        const Bytes output = ToBytes(source_.Read(group.source.output));
        varies |= pass == 1 && output != earlier;
        earlier = output;
        Values others = ConstructInputs(group.source, source_, number, random_);
        varied ? inputs[*varied].swap(others[*varied]) : inputs.swap(others);
      }
    }
    return varies ? std::optional(wrong / (2 * kKindsTried)) : std::nullopt;
  }

  Group GroupWith(Pair pair, TensorId output) const {
    Partners tried = partners_;
    tried.insert(pair);
    return GroupOf(output, tried, sides_);
  }

  // A layer's own output, and what follows from each of its values alone. A compiler may fuse those
  // steps into it, or move its clamp to one of them.
  static std::vector<TensorId> WithFollowers(size_t first, const Part& part, const Side& side) {
    std::vector<TensorId> chain = side.layer(first).outputs;
    for (const size_t position : part.layers) {
      const Layer& layer = side.layer(position);
      if ((layer.formula.period > 0 || layer.formula.copies) && layer.outputs.size() == 1 &&
          side.InputsOf(position) == std::vector{chain.back()})
        chain.push_back(layer.outputs[0]);
    }
    return chain;
  }

  // Whether nothing but copies lies between a layer and the inputs of its part.
  static bool ComesFirst(size_t position, const Part& part, const Side& side) {
    const Part before = side.Within(part, side.layer(position).outputs[0]);
    return std::ranges::all_of(
        before.layers, [&](size_t at) { return at == position || side.layer(at).formula.copies; });
  }

  // A layer may give one value on nearly all inputs, and then only its formula tells.
  double Unlikeness(const Group& group) {
    if (!group.runs_alone) return 1;
    Judge judge(group, sides_);
    const std::optional<Proof> proof = ProveWindows(judge, random_);
    if (proof && !proof->witness) return 0;
    const double share = Disagreement(group).value_or(0);
    return share > 0 || !(proof || Differs(group)) ? share : std::numeric_limits<double>::min();
  }

  // Of two layers and their followers, the tensors that are most alike, and how unlike they are.
  std::pair<std::optional<Pair>, double> MostAlike(size_t ours, size_t theirs, const Group& group) {
    std::optional<Pair> best;
    double least = INFINITY;
    const std::vector<TensorId> others = WithFollowers(theirs, group.compiled, compiled_);
    // Of equals, the source's last has all that was fused, and the other's first has the least
    // added.
    for (const TensorId a : WithFollowers(ours, group.source, source_)) {
      for (auto b = others.rbegin(); b != others.rend(); ++b) {
        if (!IsFree({a, *b})) continue;
        const Group first = GroupWith({a, *b}, a);
        const double wrong = Unlikeness(first);
        if (first.runs_alone && wrong <= least)
          std::tie(best, least) = std::pair(Pair{a, *b}, wrong);
      }
    }
    return {best, least};
  }

  // Other weights pair only in a group that is wrong anyway, where they say which layer is.
  std::optional<Pair> ByWeights(const Group& group, bool same) {
    for (const size_t ours : group.own_layers) {
      const uint32_t digest = source_.layer(ours).weight_digest;
      if (digest == 0 || !ComesFirst(ours, group.source, source_)) continue;
      for (const size_t theirs : group.compiled.layers) {
        const Layer& other = compiled_.layer(theirs);
        if (other.weight_digest == 0 || (same && other.weight_digest != digest) ||
            !ComesFirst(theirs, group.compiled, compiled_))
          continue;
        const auto [pair, wrong] = MostAlike(ours, theirs, group);
        // If the rest differs too and the whole does not, the work is only divided otherwise.
        if (pair &&
            (wrong == 0 || Differs(group) || !Differs(GroupWith(*pair, group.source.output))))
          return pair;
      }
    }
    return std::nullopt;
  }

  bool Differs(const Group& group) {
    Judge judge(group, sides_);
    return !group.runs_alone || RunTrials(judge, 2 * kKindsTried, true, random_).witness;
  }

  // Two tensors mean the same if the layers before them, or those after them, are one function.
  std::optional<Pair> ByNeighbours(const Group& group) {
    constexpr int kMostTried = 24;
    int tried = 0;
    const std::vector<TensorId> ours = OutputsOf(group.source, source_);
    const std::vector<TensorId> theirs = OutputsOf(group.compiled, compiled_);
    for (auto a = ours.rbegin(); a != ours.rend(); ++a) {
      for (auto b = theirs.rbegin(); b != theirs.rend(); ++b) {
        const Pair pair{*a, *b};
        if (!IsFree(pair)) continue;
        if (++tried > kMostTried) return std::nullopt;
        if (Disagreement(GroupWith(pair, *a)) == 0) return pair;
        const Group after = GroupWith(pair, group.source.output);
        const std::vector<TensorId>& inputs = after.source.inputs;
        const auto varied = static_cast<size_t>(std::ranges::find(inputs, *a) - inputs.begin());
        if (varied < inputs.size() && Disagreement(after, varied) == 0) return pair;
      }
    }
    return std::nullopt;
  }

  std::optional<Pair> FindInside(const Group& group) {
    if (group.source.layers.size() < 2 || group.compiled.layers.size() < 2) return std::nullopt;
    const auto guess = std::ranges::find_if(guesses_, [&](const Pair& pair) {
      return IsFree(pair) && std::ranges::count(group.own_layers, source_.Producer(pair.first)) > 0;
    });
    const std::optional<Pair> guessed =
        guess == guesses_.end() ? std::nullopt : std::optional<Pair>(*guess);
    if (!group.runs_alone) return guessed;
    std::optional<Pair> pair = ByWeights(group, true);
    if (!pair) pair = ByNeighbours(group);
    if (pair || !Differs(group)) return pair;
    pair = ByWeights(group, false);
    return pair ? pair : guessed;
  }

  Sides& sides_;
  Side &source_, &compiled_;
  Partners& partners_;
  Partners guesses_;
  Random random_{"pairs"};
};

}  // namespace

void PairByStructure(Sides& sides, Partners& partners) { Pairer(sides, partners).Run(); }

}  // namespace bittrue::verify
