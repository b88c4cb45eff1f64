#include "conformance/verify/trials.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "conformance/steering/steering.h"
#include "conformance/verify/window_form.h"
#include "sim/overflow.h"

namespace bittrue::verify {
namespace {

enum class Kind {
  kUniform,
  kNearZero,   // Sums of such values seldom saturate.
  kBand,       // Of any width, anywhere.
  kByChannel,  // A band for each channel, so that averages lie all over the range.
  kPeaks,      // Most values are the lowest, so that few share a softmax.
  kExtremes,
  kPositive,
  kConstant,
  kOneCell,  // One cell of each channel stands out, from either end of the tensor inwards.
};
constexpr int kKinds = 9;

// About `center`, and 2^k times narrower than the range.
Range BandOf(Range range, int64_t center, int k) {
  const auto half = static_cast<int64_t>(
      (static_cast<uint64_t>(range.max) - static_cast<uint64_t>(range.min)) >> (k + 1));
  return {center - std::min(half, center - range.min), center + std::min(half, range.max - center)};
}

// Calls store(element, value) for each.
template <class Store>
void Draw(const TensorInfo& info, Range range, int64_t zero, Kind kind, Random& random,
          Store store) {
  const int64_t channels = kind == Kind::kByChannel && info.rank() > 0 ? info.shape.back() : 1;
  std::vector<Range> bands(channels, range);
  for (Range& band : bands) {
    const int64_t center = random.Within(range);
    if (kind == Kind::kNearZero) band = BandOf(range, zero, random.Int(1, 4));
    if (kind == Kind::kBand || kind == Kind::kByChannel)
      band = BandOf(range, center, random.Int(0, 6));
    if (kind == Kind::kPositive) band.min = range.Clamp(zero + 1);
    if (kind == Kind::kConstant)
      band.min = band.max = random.OneIn(2) ? center : random.OneIn(2) ? range.min : range.max;
  }
  const std::array extremes = {range.min,     range.min, range.min + 1, range.max, range.max,
                               range.max - 1, zero - 1,  zero,          zero + 1};
  const int64_t row = info.rank() > 0 ? info.shape.back() : 1;
  // Knuth's linear congruential generator, since millions of values are drawn.
  auto within = [state =
                     static_cast<uint64_t>(random.Within({0, INT64_MAX - 1}))](Range band) mutable {
    state = state * 6364136223846793005U + 1442695040888963407U;
    const auto count = static_cast<uint64_t>(band.max - band.min) + 1;
    return band.min + static_cast<int64_t>(static_cast<__uint128_t>(state) * count >> 64);
  };
  for (int64_t i = 0, count = info.elements(); i < count; ++i) {
    if (kind == Kind::kExtremes) {
      store(i, range.Clamp(extremes[within({0, std::ssize(extremes) - 1})]));
    } else if (kind == Kind::kPeaks && within({0, row}) > 2) {
      store(i, range.min);
    } else {
      store(i, within(bands[channels == 1 ? 0 : i % channels]));
    }
  }
}

// Floats lie on a grid of half steps of whatever quantises them, or else within the frame's range.
Bytes DrawFloats(TensorId id, const Part& part, const Side& side, Kind kind, Random& random) {
  const TensorInfo &info = side.info(id), &output = side.info(part.output);
  constexpr int64_t kFine = 1 << 12;
  double step = 0;
  for (int64_t i = 0, count = info.elements(); i < count; ++i)
    step = std::max(step, std::abs(LoadReal(info.type, side.InFrame(id).data(), i)) / kFine);
  Range range{-kFine, kFine};
  if (IsNarrow(output.type) && output.quantized()) {
    const Affine affine = output.quantization.channels[0];
    step = double{affine.scale} / 2;
    range = {2 * (RangeOf(output.type).min - affine.zero_point - 4),
             2 * (RangeOf(output.type).max - affine.zero_point + 4)};
  }
  std::vector<float> values(info.elements());
  Draw(info, range, range.Clamp(0), kind, random, [&](int64_t i, int64_t value) {
    values[i] = static_cast<float>(static_cast<double>(value) * (std::isfinite(step) ? step : 1));
  });
  return ToBytes(AsBytes(values));
}

// The constants of the part's layers that have this type, and their neighbours.
std::vector<int64_t> NearConstants(const Part& part, const Side& side, ElementType type,
                                   Random& random) {
  constexpr int kEach = 8;
  std::vector<int64_t> values;
  for (const size_t position : part.layers) {
    for (const TensorId id : side.layer(position).inputs) {
      const ProgramTensor& tensor = side.program().tensors[id];
      if (tensor.storage != Storage::kConstant || tensor.info.type != type || tensor.data.empty())
        continue;
      for (int i = 0; i < kEach; ++i) {
        const int64_t value =
            LoadInteger(type, tensor.data.data(), random.Index(tensor.info.elements()));
        values.push_back(Within(type, INT64_MAX - 1).Clamp(value) + random.Int(-1, 1));
      }
    }
  }
  return values;
}

// Wide integers may be indices, which are counted through, or be compared with a constant. Empty
// where they are to be drawn as any others.
Bytes DrawWideIntegers(TensorId id, const Part& part, const Side& side, int64_t number,
                       Random& random) {
  const TensorInfo& info = side.info(id);
  const int64_t count = info.elements();
  Bytes values(info.bytes());
  if (number % 2 == 1) {
    // In turn a run of them, and one alone, since a run may pass the end.
    for (int64_t i = 0; i < count; ++i)
      StoreInteger(info.type, values.data(), i,
                   number % 8 == 1 ? number / 8 * count + i : number / 2 - number / 8 - 1);
    return values;
  }
  if (number == 0 || random.OneIn(8)) return side.InFrame(id);
  const std::vector<int64_t> near = NearConstants(part, side, info.type, random);
  if (near.empty() || !random.OneIn(3)) return {};
  for (int64_t i = 0; i < count; ++i)
    StoreInteger(info.type, values.data(), i, near[random.Index(near.size())]);
  return values;
}

Bytes DrawOneCell(const TensorInfo& info, int64_t turn) {
  const Range range = RangeOf(info.type);
  const int64_t count = info.elements(), channels = info.rank() > 1 ? info.shape.back() : 1;
  const int64_t cells = count / std::max<int64_t>(channels, 1);
  Bytes values(info.bytes());
  const bool peaks = turn % 2 == 0;
  for (int64_t i = 0; i < count; ++i)
    StoreInteger(info.type, values.data(), i, peaks ? range.min : range.max);
  // Where the last axis is the one that is folded, a whole row must not stand out.
  const bool by_channel = turn % 8 < 4;
  for (int64_t channel = 0; count > 0 && channel < (by_channel ? channels : 1); ++channel) {
    const int64_t size = by_channel ? cells : count,
                  inwards = (turn / 8 * (by_channel ? channels : 1) + channel) % size;
    const int64_t cell = turn % 4 < 2 ? size - 1 - inwards : inwards;
    StoreInteger(info.type, values.data(), by_channel ? cell * channels + channel : cell,
                 peaks ? range.max : range.min);
  }
  return values;
}

Bytes DrawTensor(TensorId id, const Part& part, const Side& side, int64_t number, Random& random) {
  const auto kind = static_cast<Kind>(number % kKinds);
  const TensorInfo& info = side.info(id);
  if (info.type == ElementType::kFloat32) return DrawFloats(id, part, side, kind, random);
  if (kind == Kind::kOneCell && !IsWideInteger(info.type))
    return DrawOneCell(info, number / kKinds);
  Range range = RangeOf(info.type);
  if (IsWideInteger(info.type)) {
    if (Bytes values = DrawWideIntegers(id, part, side, number, random); !values.empty())
      return values;
    range = Within(info.type, kMagnitudes[random.Index(kMagnitudes.size())] /
                                  (SizeOf(info.type) == 8 ? 2 : 1));
  }
  const int64_t zero = range.Clamp(info.zero_point());
  Bytes values(info.bytes());
  VisitType(info.type, [&]<class T>(T) {
    Draw(info, range, zero, kind, random,
         [to = reinterpret_cast<T*>(values.data())](int64_t i, int64_t value) {
           to[i] = static_cast<T>(value);
         });
  });
  return values;
}

// The source's convolution, if the part starts with one.
class Steering {
 public:
  Steering(const Part& part, Side& side) {
    const std::optional<size_t> layer = FindWindowLayer(part, side);
    if (!layer || side.InputsOf(*layer).size() != 1) return;
    const TensorId input = side.InputsOf(*layer)[0];
    formula_ = side.layer(*layer).formula.window(side.session(), &side.info(input));
    if (formula_ && !formula_->derivations.empty())
      origins_.emplace(side.Within(part, input), side);
  }

  // How many inputs it steers in about a fifth of a second.
  int64_t Affordable() const {
    if (!formula_ || !origins_) return 0;
    const ConvolutionGeometry& geometry = formula_->core.geometry;
    const int64_t aimed =
        std::min<int64_t>(geometry.window.output_pixels() * geometry.groups, 2048);
    return std::clamp<int64_t>(20'000'000 / (aimed * (1000 + 2 * geometry.depth()) + 1), 4, 2048);
  }

  void Aim(Values& inputs, Random& random) const {
    if (!formula_ || !origins_) return;
    using enum bittrue::Aim;
    const ElementType type = formula_->core.input_type;
    const Steered steered =
        Steer(formula_->core, {kTie, kTie, kTie, kTie, kTie, kTie, kLimit, kLargeSum}, random);
    Bytes wanted(steered.input.size() * SizeOf(type));
    for (size_t i = 0; i < steered.input.size(); ++i)
      StoreInteger(type, wanted.data(), i, steered.input[i]);
    origins_->Place(wanted, inputs);
  }

 private:
  std::optional<WindowFormula> formula_;
  std::optional<Origins> origins_;
};

}  // namespace

Values ConstructInputs(const Part& part, const Side& side, int64_t number, Random& random) {
  Values inputs;
  for (const TensorId id : part.inputs)
    inputs.push_back(DrawTensor(id, part, side, number, random));
  return inputs;
}

Trials RunTrials(Judge& judge, int64_t count, bool steers, Random& random) {
  const Part& part = judge.group().source;
  const std::optional<Steering> steering =
      steers ? std::optional(Steering(part, judge.source())) : std::nullopt;
  const int64_t steered = steering ? steering->Affordable() : 0;
  Trials trials;
  for (int64_t number = 0; number < count && !trials.witness; ++number) {
    // At first every other input is steered, and each kind comes twice.
    const bool in_turn = number < 2 * steered;
    Values inputs = ConstructInputs(part, judge.source(), in_turn ? number / 2 : number, random);
    if (steering && in_turn && number % 2 == 1) steering->Aim(inputs, random);
    trials.witness = judge.Try(inputs);
    trials.compared += judge.compared() ? 1 : 0;
  }
  return trials;
}

}  // namespace bittrue::verify
