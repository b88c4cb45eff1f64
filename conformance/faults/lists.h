// What the files that list faults share. Each adds those of one part of a layer.
#pragma once

#include <fmt/core.h>

#include "conformance/faults/fault.h"

namespace bittrue {

void ListRoundings(std::vector<Fault>& list);
void ListInputFaults(std::vector<Fault>& list);
void ListWindowFaults(std::vector<Fault>& list);
void ListStageFaults(std::vector<Fault>& list);
void ListProductFaults(std::vector<Fault>& list);
void ListOperationFaults(std::vector<Fault>& list);
void ListOutputFaults(std::vector<Fault>& list);

inline Fault OnLayer(std::string id, std::string summary, Fault::Alter alter) {
  return {std::move(id), std::move(summary), Fault::Kind::kLayer, std::move(alter)};
}

// One that has a meaning only where a layer's arithmetic is a convolution.
Fault OnConvolution(std::string id, std::string summary,
                    std::function<bool(Convolution&, AlteredLayer&)> alter);

// One that changes any layer's output, element by element.
Fault OnValues(std::string id, std::string summary, std::function<int64_t(int64_t)> change);

// Element i of the output becomes what element source(i) should be.
void Rearrange(AlteredLayer& layer, std::function<int64_t(int64_t)> source);

inline Fault Usual(Fault fault, std::vector<Need> needs) {
  fault.rarity = Fault::Rarity::kUsual;
  fault.needs = std::move(needs);
  return fault;
}

inline Fault Swept(Fault fault) {
  fault.rarity = Fault::Rarity::kSwept;
  return fault;
}

// The same number with 31 bits of fraction. Some targets keep a short one as it is.
constexpr Multiplier Normalized(Multiplier multiplier) {
  for (; multiplier.fraction > 0 && multiplier.fraction < 1 << 30 && multiplier.exponent > -31;
       --multiplier.exponent)
    multiplier.fraction *= 2;
  return multiplier;
}

// The low `bits` bits of a value, with their sign.
constexpr int64_t Wrapped(int64_t value, int bits) {
  return static_cast<int64_t>(static_cast<uint64_t>(value) << (64 - bits)) >> (64 - bits);
}

constexpr int64_t Saturated(int64_t value, int bits) {
  const int64_t limit = int64_t{1} << (bits - 1);
  return std::clamp(value, -limit, limit - 1);
}

// The faults whose numbers are listed in some cases and solved in others.
// `moves_clamp`: a ReLU's limits follow the zero point.
Fault OutputZeroPointFault(std::string summary, std::function<int32_t(int32_t)> change,
                           bool moves_clamp);
// `pads_with_own`: the padding still holds the true zero point, and so adds something.
Fault InputZeroPointFault(std::string summary, std::function<int32_t(int32_t)> change,
                          bool pads_with_own);
Fault WeightOffsetFault(std::string summary, std::function<int32_t(int32_t zero_point)> offset);
Fault PaddingValueFault(int32_t value);

}  // namespace bittrue
