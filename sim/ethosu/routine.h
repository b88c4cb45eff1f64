// Running one operation on the modelled memory. It acts as if it read all its input before it
// wrote.
#pragma once

#include "sim/ethosu/execute.h"

namespace bittrue::ethosu {

// Where the inputs of a Computation lie, and its output. Null for what it lacks.
struct Places {
  std::array<const FeatureMap*, 3> inputs{};
  const FeatureMap* output = nullptr;
};

// As the stream gives them.
Places PlacesOf(const Operation& op);

// Whether its result can be computed where it belongs, with no copy.
bool WritesInPlace(const Operation& op, const Places& places);

// Copies operands to scratch and back where they are not dense. It refers to its arguments.
class Routine {
 public:
  Routine(const Operation& op, const Computation& computation, const Places& places);

  // Returns false if a sum overflowed the accumulators, or an index was out of range.
  bool Run(const Memory& memory, uint8_t* scratch, Workers* workers) const;
  size_t scratch_bytes() const { return scratch_bytes_; }
  bool may_fault() const { return computation_.may_fault || op_.transfer.indices; }

 private:
  struct Port {
    const FeatureMap* map = nullptr;
    Address start = 0;
    std::optional<size_t> copy;  // In scratch.
    size_t dense_bytes = 0;      // Set if that is a plain copy.
  };

  const Operation& op_;
  const Computation& computation_;
  std::array<Port, 3> inputs_;
  Port output_;
  std::optional<size_t> upscaled_, rearranged_;
  size_t scratch_bytes_;
};

}  // namespace bittrue::ethosu
