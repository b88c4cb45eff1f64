// Pairing for a compiler whose layers have neither the source's operators nor its layout.
#include <algorithm>

#include "conformance/accuracy/likeness.h"
#include "conformance/accuracy/pair_walk.h"

namespace bittrue::accuracy {
namespace {

class RequantizedPairer : public PairWalk {
 public:
  RequantizedPairer(Pairing& pairing, const std::vector<Values>& probes, const Namesakes& namesakes)
      : PairWalk(pairing, probes), namesakes_(namesakes) {}

 private:
  struct Rated {
    Choice choice;
    double misfit = INFINITY;
    bool related = false;
  };

  bool IsOutput(TensorId id) const {
    return std::ranges::count(quantized_.program().outputs, id) > 0;
  }

  // The likeliest first. An application reads an output by its shape, so that has no choice.
  std::vector<Layout> LayoutsOf(TensorId id, const Pair& pair) const {
    const TensorInfo& partner = original_.info(pair.partner);
    const ProgramTensor& tensor = quantized_.program().tensors[id];
    std::vector<Layout> layouts = {LayoutByShapes(tensor, original_.program(), pair.partner)};
    if (IsOutput(id)) return layouts;
    layouts.emplace_back();
    for (const TensorId source : pair.sources) {
      const Layout layout = pairing_.pairs.at(source).layout;
      if (partner.elements() % std::max<int64_t>(layout.channels * layout.plane, 1) == 0)
        layouts.push_back(layout);
    }
    const Shape& shape = tensor.info.shape;
    if (partner.rank() >= 2 && partner.elements() > 0)
      layouts.push_back({partner.shape.back(), partner.elements() / partner.shape.back()});
    if (shape.size() >= 3) {
      const int64_t channels = shape[shape.size() - 3];
      const int64_t plane = ElementCount(shape, shape.size() - 2, shape.size());
      layouts.insert(layouts.end(), {{channels, plane}, {plane, channels}});
    }
    return layouts;
  }

  // The compiled layer saturates, so the float values are clamped alike. A little weight stays on
  // the unclamped ones, which tell a tensor from its ReLU.
  Rated Liken(TensorId id, const Choice& choice, const std::vector<Reals>& expected) const {
    constexpr int64_t kSamples = 4096;
    const Coding coding = CodingOf(quantized_.info(id));
    const Extremes ends = coding.affine ? RealLimits(coding) : Extremes{-INFINITY, INFINITY};
    const Affine affine = coding.affine.value_or(Affine());
    Moments m;
    double clipped = 0;
    for (size_t p = 0; p < expected.size(); ++p) {
      const int64_t count = std::ssize(expected[p]);
      for (int64_t sample = 0; sample < std::min(count, kSamples); ++sample) {
        // Steps of a prime reach every channel and column.
        const int64_t i = count <= kSamples ? sample : sample * 1'000'000'007 % count;
        const float real = expected[p][choice.layout.PartnerIndex(i)];
        if (!std::isfinite(real)) continue;
        const double clamped = std::clamp(real, ends.lowest, ends.highest);
        m.Add(clamped,
              affine.scale * (LoadReal(coding.type, given_[p][id].data(), i) - affine.zero_point));
        clipped += (real - clamped) * (real - clamped);
      }
    }
    if (m.n == 0) return {choice};
    const double step = coding.affine ? affine.scale : 0;
    const double power = std::max({m.yy, 4 * m.n * step * step, 1e-30});
    const double misfit = std::max(m.xx - 2 * m.xy + m.yy, 0.0) / power;
    const double covariance = m.covariance();
    const bool correlated =
        m.n >= kFewestValues && covariance > 0 &&
        covariance * covariance > (1 - kRelated) * m.variance_x() * m.variance_y();
    return {choice, misfit + 1e-4 * clipped / (clipped + power), misfit < kClose || correlated};
  }

  Rated Rate(TensorId id, TensorId other) {
    const Pair pair = Trace(id, {other});
    std::vector<Reals> expected;
    for (size_t p = 0; p < exact_.size(); ++p)
      expected.push_back(
          pairing_.Replay(pair, exact_[p], given_[p], float_session_).value_or(Reals()));
    const std::vector<Layout> layouts = LayoutsOf(id, pair);
    Rated best = Liken(id, {other, layouts[0]}, expected);
    for (const Layout& layout : std::span(layouts).subspan(1)) {
      const Rated rated = Liken(id, {other, layout}, expected);
      if (rated.related && rated.misfit < best.misfit / 2) best = rated;
    }
    return best;
  }

  static ptrdiff_t Weighted(const Flow& flow, const std::set<size_t>& layers) {
    return std::ranges::count_if(layers, [&](size_t each) { return flow.layer(each).macs > 0; });
  }

  // Whether the float layers read all that the compiled ones do, and are no more work.
  bool IsPlausible(TensorId id, TensorId other) {
    const Pair pair = Trace(id, {other});
    std::set<TensorId> read;
    for (const size_t layer : pair.float_layers) {
      for (const TensorId input : original_.layer(layer).inputs) {
        if (input != kNoTensor) read.insert(original_.root(input));
      }
    }
    return Weighted(original_, pair.float_layers) <=
               std::max<ptrdiff_t>(Weighted(quantized_, pair.layers), 1) &&
           std::ranges::all_of(pair.sources, [&](TensorId source) {
             return read.contains(original_.root(pairing_.pairs.at(source).partner));
           });
  }

  // Whether the graphs alone say that the layers belong together, whatever they compute.
  bool IsBoundTo(TensorId id, const Candidate& candidate) const {
    const Layer& layer = *quantized_.producer(id);
    const size_t variables = quantized_.Variables(layer).size();
    const std::vector<TensorId>& outputs = original_.program().outputs;
    const auto is_it = [&](TensorId output) { return original_.root(output) == candidate.tensor; };
    return SameWork(id, candidate.tensor) ||
           (IsOutput(id) && std::ranges::any_of(outputs, is_it)) ||
           (candidate.depth == 1 && (variables > 1 || !layer.not_simulated.empty()) &&
            variables == original_.Variables(*original_.producer(candidate.tensor)).size());
  }

  // The compiler may have made two layers of one.
  bool NextFitsBetter(TensorId id, const Rated& rated) {
    if (rated.misfit < 1e-3 || quantized_.readers(id).size() != 1 || IsOutput(id)) return false;
    const Layer& next = quantized_.layer(quantized_.readers(id)[0]);
    if (quantized_.Variables(next) != std::vector{id} || next.outputs.size() != 1 ||
        !SameSize(next.outputs[0], rated.choice.partner) || !next.not_simulated.empty()) {
      return false;
    }
    RunOnProbes(next);
    return Rate(next.outputs[0], rated.choice.partner).misfit < std::min(rated.misfit / 4, kClose);
  }

  // The partner of its one input, which a layer that changes nothing stands for too.
  std::optional<Rated> Unchanged(TensorId id) {
    Pair traced;
    TraceBack(id, traced);
    if (traced.sources.size() != 1) return std::nullopt;
    const TensorId other = pairing_.pairs.at(*traced.sources.begin()).partner;
    if (!SameSize(id, other)) return std::nullopt;
    Rated best = Rate(id, other);
    for (const TensorId output : original_.program().outputs) {
      if (IsOutput(id) && output != other && original_.root(output) == original_.root(other))
        best = Rate(id, output);
    }
    return best;
  }

  std::optional<Choice> Nearby(TensorId id, std::optional<Rated> named) {
    const Layer& layer = *quantized_.producer(id);
    const bool runs = layer.not_simulated.empty();
    std::optional<Rated> best, bound;
    const auto keep = [](std::optional<Rated>& kept, const Rated& rated) {
      if (!kept || rated.misfit < kept->misfit) kept = rated;
    };
    const std::optional<Rated> unchanged = runs ? Unchanged(id) : std::nullopt;
    const bool keeps_values = layer.traits.converts || layer.traits.moves_values || layer.reshapes;
    if (unchanged && keeps_values && unchanged->misfit < kVeryClose) return unchanged->choice;
    for (const Candidate& candidate : Candidates(id)) {
      if (!IsPlausible(id, candidate.tensor)) continue;
      const Rated rated = Rate(id, candidate.tensor);
      if (runs && rated.related) keep(best, rated);
      if (IsBoundTo(id, candidate)) keep(bound, rated);
    }
    if (unchanged && unchanged->related && !named && !(bound && layer.macs > 0))
      keep(best, *unchanged);
    // Only much better values outweigh a name.
    if (named && !(best && best->misfit < std::min(named->misfit / 4, kVeryClose))) best = named;
    if (!best && bound) {
      best = bound;
      best->choice.guessed =
          std::ranges::any_of(Trace(id, bound->choice).sources,
                              [&](TensorId source) { return pairing_.pairs.at(source).guessed; });
    }
    if (!best && IsOutput(id)) best = unchanged;
    if (!best || NextFitsBetter(id, *best)) return std::nullopt;
    return best->choice;
  }

  // Where the two graphs have parted: the next layer that is as much work.
  std::optional<Choice> Distant(TensorId id) const {
    for (const Layer& layer : original_.program().layers) {
      for (const TensorId other : layer.outputs) {
        if (IsFree(id, other) && SameWork(id, other)) {
          return Choice{
              other, LayoutByShapes(quantized_.program().tensors[id], original_.program(), other),
              true};
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Choice> Choose(TensorId id) override {
    std::optional<Rated> named;
    const auto namesake = namesakes_.find(id);
    if (namesake != namesakes_.end() && SameSize(id, namesake->second)) {
      const TensorId other = namesake->second;
      // A layer that the compiler left to the CPU is the source's own.
      const Layer* theirs = original_.producer(other);
      if (theirs != nullptr && theirs->op == quantized_.producer(id)->op) return Choice{other};
      named = Rate(id, other);
      // An application takes an output by its name, whatever it holds.
      const bool is_bound =
          IsOutput(id) && std::ranges::count(original_.program().outputs, other) > 0;
      if (is_bound || named->misfit < 1e-3) return named->choice;
    }
    const std::optional<Choice> nearby = Nearby(id, named);
    if (nearby || named) return nearby;
    const bool has_candidate = std::ranges::any_of(Candidates(id), [&](const Candidate& each) {
      return SameWork(id, each.tensor) && IsPlausible(id, each.tensor);
    });
    return has_candidate ? std::nullopt : Distant(id);
  }

  const Namesakes& namesakes_;
};

}  // namespace

void PairRequantized(Pairing& pairing, const std::vector<Values>& probes,
                     const Namesakes& namesakes) {
  RequantizedPairer(pairing, probes, namesakes).Walk();
}

}  // namespace bittrue::accuracy
