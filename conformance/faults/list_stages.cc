// Faults between a sum and the stored value: bias, multiplier, zero points and clamp.
#include <algorithm>
#include <utility>

#include "base/text.h"
#include "conformance/faults/lists.h"

namespace bittrue {
namespace {

bool UseFirstScale(Convolution& core, AlteredLayer& layer) {
  std::vector<Multiplier>& all = core.stage.multipliers;
  const bool varied = std::adjacent_find(all.begin(), all.end(), std::not_equal_to()) != all.end();
  all.resize(1);
  std::vector<Multiplier>& in_float = layer.description->float_multipliers;
  in_float.resize(std::min<size_t>(in_float.size(), 1));
  return varied;
}

bool DropActivation(AlteredLayer& layer) {
  Convolution* core = layer.convolution();
  if (core != nullptr && !std::exchange(core->stage.slopes, {}).empty()) return true;
  const Range whole = RangeOf(core != nullptr ? core->stage.type : layer.output.type);
  const Range range = std::exchange(layer.clamp(), whole);
  return range.min > whole.min || range.max < whole.max;
}

bool DropClamp(AlteredLayer& layer) {
  layer.clamp() = {INT64_MIN, INT64_MAX};
  return layer.pooling() == nullptr;
}

Fault BiasFault(std::string id, std::string summary,
                const std::function<int64_t(int64_t)>& change) {
  return OnConvolution(std::move(id), std::move(summary),
                       [change](Convolution& core, AlteredLayer&) {
                         const std::vector<int64_t> before = core.bias;
                         // An absurd bias must not overflow as it is doubled.
                         for (int64_t& bias : core.bias) bias = change(Saturated(bias, 56));
                         return core.bias != before;
                       });
}

// Each channel takes its bias, its multiplier or both from channel source(channel, channels).
void ListMisindexed(const std::string& whose, const std::function<int(int, int)>& source,
                    Fault::Rarity rarity, std::vector<Fault>& list) {
  const auto permute = [source](auto& values) {
    const auto before = values;
    const auto count = static_cast<int>(values.size());
    for (int k = 0; k < count; ++k) values[k] = before[source(k, count)];
    return values != before;
  };
  const auto add = [&](const char* id, const char* what, bool bias, bool multiplier) {
    list.push_back(OnConvolution(id, fmt::format("each channel has the {} of {}", what, whose),
                                 [=](Convolution& core, AlteredLayer&) {
                                   return (!bias || permute(core.bias)) &&
                                          (!multiplier || permute(core.stage.multipliers));
                                 }));
    list.back().rarity = bias && multiplier ? Fault::Rarity::kSwept : rarity;
  };
  add("bias-differs", "bias", true, false);
  add("multiplier-differs", "multiplier and shift", false, true);
  add("multiplier-differs", "bias, multiplier and shift", true, true);
}

Fault MultiplierFault(std::string summary,
                      const std::function<Multiplier(Multiplier own, Multiplier first)>& change) {
  return OnLayer("multiplier-differs", std::move(summary), [change](AlteredLayer& layer) {
    if (layer.stage() == nullptr) return false;
    std::vector<Multiplier>& all = layer.stage()->multipliers;
    const std::vector<Multiplier> before = all;
    for (Multiplier& multiplier : all) {
      multiplier = change(multiplier, before[0]);
      multiplier.exponent = std::clamp(multiplier.exponent, -31, 30 - layer.stage()->dropped_bits);
    }
    return all != before;
  });
}

Fault ShiftFault(int more) {
  const Fault fault =
      MultiplierFault(fmt::format("the shift to the right is {} too {}", std::abs(more),
                                  more > 0 ? "large" : "small"),
                      [more](Multiplier own, Multiplier) {
                        return Multiplier{own.fraction, own.exponent - more, own.residue};
                      });
  return std::abs(more) == 1 ? fault : Swept(fault);
}

void ListBiases(std::vector<Fault>& list) {
  const auto add = [&](std::string summary, const std::function<int64_t(int64_t)>& change) {
    list.push_back(BiasFault("bias-differs", std::move(summary), change));
  };
  add("the bias is added twice", [](int64_t bias) { return 2 * bias; });
  add("the bias is subtracted", [](int64_t bias) { return -bias; });
  for (const int bits : {16, 8, 24, 32}) {
    add(fmt::format("biases are cut to their low {} bits", bits),
        [bits](int64_t bias) { return Wrapped(bias, bits); });
    if (bits != 16) list.back() = Swept(list.back());
    add(fmt::format("biases saturate at {} bits", bits),
        [bits](int64_t bias) { return Saturated(bias, bits); });
    list.back() = Swept(list.back());
  }
}

bool AddZeroPointFirst(Convolution& core, AlteredLayer& /*layer*/) {
  for (int64_t& bias : core.bias) bias += core.stage.zero_point;
  return std::exchange(core.stage.zero_point, 0) != 0;
}

void ListZeroPoints(std::vector<Fault>& list) {
  list.push_back(OnConvolution(
      "zero-point-differs",
      "the output's zero point is added before the sum is rescaled, not after", AddZeroPointFirst));
  const auto negated = [](int32_t zero_point) { return -zero_point; };
  const auto zero = [](int32_t) { return 0; };
  for (const bool variant : {false, true}) {
    list.insert(
        list.end(),
        {InputZeroPointFault("the input's zero point is added, not subtracted", negated, variant),
         OutputZeroPointFault("the output's zero point is subtracted, not added", negated, variant),
         OutputZeroPointFault("the output's zero point is not added", zero, variant)});
  }
  list.insert(list.end(), {InputZeroPointFault("the input's zero point is taken as 0", zero, true),
                           WeightOffsetFault("the weights' zero point is taken as 0",
                                             [](int32_t zero_point) { return zero_point; }),
                           WeightOffsetFault("the weights' zero point is added, not subtracted",
                                             [](int32_t zero_point) { return 2 * zero_point; })});
}

}  // namespace

Fault OutputZeroPointFault(std::string summary, std::function<int32_t(int32_t)> change,
                           bool moves_clamp) {
  return OnLayer("zero-point-differs", std::move(summary),
                 [change = std::move(change), moves_clamp](AlteredLayer& layer) {
                   OutputStage* stage = layer.stage();
                   if (stage == nullptr) return false;
                   const int32_t own = std::exchange(stage->zero_point, change(stage->zero_point));
                   const int32_t more = stage->zero_point - own;
                   const Range type = RangeOf(stage->type), before = stage->range;
                   if (!moves_clamp) return more != 0;
                   if (before.min > type.min || before.min == own)
                     stage->range.min = type.Clamp(before.min + more);
                   if (before.max < type.max) stage->range.max = type.Clamp(before.max + more);
                   return stage->range.min != before.min || stage->range.max != before.max;
                 });
}

// Folded into the bias, a wrong zero point also reaches the padding.
Fault InputZeroPointFault(std::string summary, std::function<int32_t(int32_t)> change,
                          bool pads_with_own) {
  if (pads_with_own) summary += ", also for the cells of the padding";
  return OnConvolution(
      "zero-point-differs", std::move(summary),
      [change = std::move(change), pads_with_own](Convolution& core, AlteredLayer& layer) {
        const int32_t own = core.input_zero_point, other = change(own);
        if (pads_with_own) {
          for (int channel = 0; channel < std::ssize(core.bias); ++channel) {
            int64_t sum = 0;
            for (const int16_t weight : layer.WeightsOf(channel)) sum += weight;
            core.bias[channel] += (own - other) * sum;
          }
          return own != other && core.geometry.taps() > 1;
        }
        core.input_zero_point = other;
        return own != other &&
               (SizeOf(core.input_type) == 1 || RangeOf(core.input_type).Contains(other));
      });
}

Fault WeightOffsetFault(std::string summary, std::function<int32_t(int32_t)> offset) {
  return OnConvolution("zero-point-differs", std::move(summary),
                       [offset = std::move(offset)](Convolution&, AlteredLayer& layer) {
                         const int32_t more = offset(layer.description->weight_zero_point);
                         layer.weight_at = [more](std::span<const int16_t> weights, int64_t k) {
                           return weights[k] + more;
                         };
                         return more != 0 && SizeOf(layer.description->weight_type) == 1;
                       });
}

void ListStageFaults(std::vector<Fault>& list) {
  using enum Need;
  using enum Fault::Rarity;
  list.insert(
      list.end(),
      {Usual(OnConvolution("per-channel-as-per-tensor", "every channel uses the scale of channel 0",
                           UseFirstScale),
             {kAffineScales, kSums}),
       Usual(OnConvolution("zero-point-ignored", "the input's zero point is taken as 0",
                           [](Convolution& core, AlteredLayer&) {
                             return std::exchange(core.input_zero_point, 0) != 0;
                           }),
             {kAffineScales, kSums}),
       Usual(BiasFault("bias-dropped", "no bias is added", [](int64_t) { return 0; }), {kSums}),
       Usual(OnLayer("activation-dropped", "the fused activation is skipped", DropActivation),
             {kOutputStage}),
       Usual(OnLayer("saturation-wrap", "results are not clamped, and keep their low bits",
                     DropClamp),
             {kOutputStage}),
       OnLayer("clamp-differs", "the lower clamp is the stored value 0, not the zero point",
               [](AlteredLayer& layer) {
                 return layer.clamp().max > 0 && std::exchange(layer.clamp().min, 0) != 0;
               }),
       OnLayer("clamp-differs",
               "values are clamped at the zero point, as by a ReLU that the layer does not have",
               [](AlteredLayer& layer) {
                 OutputStage* stage = layer.stage();
                 return stage != nullptr && stage->range.Contains(stage->zero_point) &&
                        std::exchange(stage->range.min, stage->zero_point) != stage->zero_point;
               }),
       Swept(MultiplierFault("every channel uses the shift of channel 0",
                             [](Multiplier own, Multiplier first) {
                               return Multiplier{own.fraction, first.exponent};
                             })),
       Swept(MultiplierFault("every channel uses the multiplier of channel 0, with its own shift",
                             [](Multiplier own, Multiplier first) {
                               return Multiplier{first.fraction, own.exponent};
                             }))});
  ListBiases(list);
  ListZeroPoints(list);
  for (const int more : {1, -1, 2, -2, 3, -3, 4, -4, 8, -8}) list.push_back(ShiftFault(more));
  ListMisindexed(
      "the next one", [](int k, int count) { return (k + 1) % count; }, kRare, list);
  ListMisindexed(
      "the one before", [](int k, int count) { return (k + count - 1) % count; }, kRare, list);
  ListMisindexed(
      "the last one", [](int, int count) { return count - 1; }, kSwept, list);
  ListMisindexed(
      "channel 0", [](int, int) { return 0; }, kSwept, list);
  ListMisindexed(
      "its mirror image, from the last to the first",
      [](int k, int count) { return count - 1 - k; }, kSwept, list);
  ListMisindexed(
      "the other one of its pair", [](int k, int count) { return std::min(k ^ 1, count - 1); },
      kSwept, list);
  for (const int block : {2, 4, 8, 16, 32}) {
    ListMisindexed(
        fmt::format("its number modulo {}", block), [block](int k, int) { return k % block; },
        kSwept, list);
    ListMisindexed(
        fmt::format("the first in its block of {}", block),
        [block](int k, int) { return k / block * block; }, kSwept, list);
  }
}

}  // namespace bittrue
