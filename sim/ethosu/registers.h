// The NPU's registers while a stream is decoded, and the operands that they describe.
#pragma once

#include <set>

#include "sim/ethosu/operation.h"

namespace bittrue::ethosu {

using Regions = std::array<Region, 8>;

class Registers {
 public:
  Registers(const Npu& npu, const Regions& regions) : npu_(npu), regions_(regions) {}

  const Npu& npu() const { return npu_; }
  void Write(const Command& command) { values_[command.code] = command; }

  // A register that was never written reads as 0.
  Command Read(Code code);
  int Value(Code code) { return Read(code).parameter; }
  int Value(Code code, const Field& field) { return Read(code).Get(field); }
  // For one that a stream need not write.
  Command Optional(Code code) const { return values_[code].value_or(Command()); }
  bool IsWritten(Code code) const { return values_[code].has_value(); }
  // Those that were read since the last call.
  std::set<Code> TakeUsed() { return std::exchange(used_, {}); }

  Region RegionAt(Code code) { return regions_[Value(code, field::kRegion)]; }
  Region TableRegion() const;
  // Strides may be negative.
  int64_t Stride(Code code);
  Extent ExtentAt(Code region, Code base);

  ElementType TypeOf(const MapCodes& map);
  // A 16-bit register, with a sign if `type` has one.
  int32_t Word(Code code, ElementType type);
  int32_t ZeroPoint(const MapCodes& map);
  FeatureMap Map(const MapCodes& codes, int height, int width, int depth);

 private:
  Npu npu_;
  Regions regions_;
  std::array<std::optional<Command>, 2 * kWide> values_;
  std::set<Code> used_;
};

// A dense map in one of the spaces inside the NPU.
FeatureMap InternalMap(int space, ElementType type, int height, int width, int depth);
// The same region for writing: nothing, if it is constant.
Region Writable(Region region);

}  // namespace bittrue::ethosu
