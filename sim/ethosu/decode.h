// From commands to operations. Weights, scale records and tables are only located here.
#pragma once

#include "sim/ethosu/registers.h"

namespace bittrue::ethosu {

// Kernels, transfers and waits, in order. Adds the hazards of fields and registers.
std::vector<Operation> DecodeStream(const Payload& payload, const Regions& regions,
                                    std::vector<Hazard>& hazards);

// The parts of that, by concern.
void DecodeOutput(Registers& registers, Operation& op);
void DecodeElementwise(Registers& registers, Operation& op);
// The scale in one of the three scale registers.
Scale ReadScale(Registers& registers, Code code);
// Whether that register was set to something other than one.
bool HoldsScale(const Registers& registers, Code code);
// Notes that the operation does not apply this scale register, if that makes a difference.
void IgnoreScale(const Registers& registers, Code code, Operation& op);
// U55 and U65 keep the rounding mode with a feature map's precision.
RoundingMode ReadRounding(Registers& registers, const MapCodes& map);

}  // namespace bittrue::ethosu
