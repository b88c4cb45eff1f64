// Other rules for rescaling a sum.
#include <cmath>
#include <utility>

#include "conformance/faults/lists.h"

namespace bittrue {
namespace {

using Rescaler = int64_t (*)(int64_t, Multiplier);

Fault AsRounding(Fault fault) {
  fault.kind = Fault::Kind::kRounding;
  return fault;
}

// Whether that changes the stage.
bool SetRounding(Convolution& core, AlteredLayer& layer, Rounding rounding) {
  const std::vector<Multiplier>& in_float = layer.description->float_multipliers;
  if (rounding == Rounding::kFloat32 && !in_float.empty()) core.stage.multipliers = in_float;
  for (Multiplier& multiplier : core.stage.multipliers) multiplier = Normalized(multiplier);
  // Rounding twice takes 32 bits of a sum. If it wrapped a longer one, it would be an overflow.
  const bool takes_word = rounding == Rounding::kDouble || rounding == Rounding::kDoubleTiesUp ||
                          rounding == Rounding::kDoubleTruncate ||
                          rounding == Rounding::kShiftFirst;
  const int64_t largest = core.geometry.depth() * 128 * LargestMagnitude(core.input_type, 0);
  if (takes_word && core.stage.rounding == Rounding::kQ15 && largest > INT32_MAX)
    layer.add_bias = [](int64_t sum, int64_t bias) { return Saturated(sum + bias, 32); };
  const bool had_tail = std::exchange(core.stage.first_tail_channel, SIZE_MAX) < core.bias.size();
  const bool cut_off = std::exchange(core.stage.dropped_bits, 0) > 0;
  return std::exchange(core.stage.rounding, rounding) != rounding || had_tail || cut_off;
}

Fault RoundingFault(std::string id, std::string summary, Rounding rounding) {
  return AsRounding(OnConvolution(std::move(id), std::move(summary),
                                  [rounding](Convolution& core, AlteredLayer& layer) {
                                    return SetRounding(core, layer, rounding);
                                  }));
}

// For a rule that no runtime has, so that quant/ has no name for it.
Fault RescalerFault(std::string id, std::string summary, Rescaler rescale, bool in_float = false) {
  return AsRounding(
      OnConvolution(std::move(id), std::move(summary), [=](Convolution& core, AlteredLayer& layer) {
        if (in_float) SetRounding(core, layer, Rounding::kFloat32);
        layer.rescale = rescale;
        return true;
      }));
}

// Rounds the magnitude, so that both signs go the same way from zero.
template <Rounding kRounding>
int64_t Mirrored(int64_t sum, Multiplier multiplier) {
  const int64_t magnitude = Rescale(std::abs(sum), multiplier, kRounding);
  return sum < 0 ? -magnitude : magnitude;
}

int64_t CastFromFloat(int64_t sum, Multiplier multiplier) {
  return TruncateSaturating(static_cast<float>(sum) * static_cast<float>(multiplier.real()),
                            RangeOf(ElementType::kInt32));
}

int64_t RoundUpwards(int64_t sum, Multiplier multiplier) {
  return -int64_t{Rescale(-sum, multiplier, Rounding::kTruncate)};
}

int64_t TiesToEven(int64_t sum, Multiplier multiplier) {
  return TruncateSaturating(std::nearbyint(static_cast<double>(sum) * multiplier.real()),
                            RangeOf(ElementType::kInt32));
}

Fault ShortMultiplierFault(int bits, bool rounded, bool once) {
  const auto alter = [=](Convolution& core, AlteredLayer& layer) {
    if (once && !SetRounding(core, layer, Rounding::kSingle)) return false;
    const int shift = 31 - bits;
    bool changed = false;
    for (Multiplier& multiplier : core.stage.multipliers) {
      multiplier = Normalized(multiplier);
      const int64_t top =
          rounded ? ShiftRightTiesUp(multiplier.fraction, shift) : multiplier.fraction >> shift;
      const auto fraction = static_cast<int32_t>(Saturated(top, bits + 1) << shift);
      changed |= fraction != multiplier.fraction;
      multiplier = {fraction, multiplier.exponent};
    }
    return changed;
  };
  return AsRounding(OnConvolution(
      "multiplier-short",
      fmt::format("the multiplier has only {} bits ({}){}", bits, rounded ? "rounded" : "cut off",
                  once ? ", and sums are rescaled with one rounding" : ""),
      alter));
}

// Sums and products of two tensors have a kernel of their own, and so may round in their own way.
Fault BinaryRoundingFault(const Fault& like, Rounding rounding, bool operands_too) {
  return OnLayer(like.id, like.summary, [=](AlteredLayer& layer) {
    QuantizedBinary* binary = layer.binary();
    if (binary == nullptr) return false;
    for (OperandScaling& operand : binary->operands) {
      if (operands_too) operand.rounding = rounding;
    }
    return std::exchange(binary->stage.rounding, rounding) != rounding;
  });
}

}  // namespace

void ListRoundings(std::vector<Fault>& list) {
  using enum Rounding;
  const auto add_usual = [&](const char* id, const char* summary, Rounding rounding) {
    const Fault fault = Usual(RoundingFault(id, summary, rounding), {Need::kSums});
    list.push_back(fault);
    list.push_back(BinaryRoundingFault(fault, rounding, false));
    if (rounding != kFloat32) list.push_back(Swept(BinaryRoundingFault(fault, rounding, true)));
  };
  add_usual("rounding-single", "sums are rescaled with one rounding", kSingle);
  add_usual("rounding-float", "sums are rescaled in float32, with ties to even", kFloat32);
  add_usual("rounding-double", "sums are rescaled with two roundings", kDouble);
  add_usual("rounding-ties-up", "the second of two roundings takes ties up", kDoubleTiesUp);
  add_usual("rounding-truncate", "sums are rescaled with no rounding, towards minus infinity",
            kTruncate);
  list.insert(
      list.end(),
      {RescalerFault("rounding-towards-zero",
                     "sums are rescaled in float32, and truncated towards zero", CastFromFloat,
                     true),
       RescalerFault("rounding-towards-zero", "sums are rescaled with no rounding, towards zero",
                     Mirrored<kTruncate>),
       RoundingFault("rounding-other", "the second of two roundings is a plain shift, downwards",
                     kDoubleTruncate),
       RoundingFault("rounding-other", "sums are shifted before they are multiplied", kShiftFirst),
       Swept(RescalerFault("rounding-other", "sums are rescaled once, with ties away from zero",
                           Mirrored<kSingle>)),
       Swept(RescalerFault("rounding-other", "sums are rescaled once, with ties to even",
                           TiesToEven)),
       Swept(RescalerFault("rounding-other", "sums are always rounded up", RoundUpwards))});
  for (const int bits : {15, 16, 8, 7, 4, 5, 6, 9, 10, 11, 12, 13, 14, 17, 18, 20, 23, 24}) {
    for (const int variant : {0, 1, 2, 3}) {
      const Fault fault = ShortMultiplierFault(bits, variant % 2 == 1, variant >= 2);
      list.push_back(bits == 15 || bits == 16 || bits == 7 || bits == 8 ? fault : Swept(fault));
    }
  }
}

}  // namespace bittrue
