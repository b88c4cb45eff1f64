// Working out what a device computed. With a layer's inputs every exact sum is known, so each of
// the device's values bounds the numbers that lead to it. A solver finds numbers within all the
// bounds.
#pragma once

#include "conformance/faults/discrepancy.h"
#include "conformance/faults/fault.h"

namespace bittrue {

// A layer in one frame, of which the device showed values.
struct Sighting {
  Sighting(const TensorInfo& tensor, std::vector<ByteSpan> inputs, ByteSpan right,
           const Observation& observed);

  std::vector<int64_t> Sample(size_t wrong_count, size_t other_count) const;

  LayerFrame frame;
  ByteSpan right_bytes;
  std::vector<int32_t> expected, actual;  // Of a float, its bits.
  std::vector<bool> known;
  std::vector<int64_t> wrong;
  mutable std::vector<int64_t> sums;  // Of a convolution, once a solver has asked for them.
};

// A layer of up to 32 bits a value, in one frame or several.
struct Symptom {
  const AlteredLayer& layer;        // With the rounding that the device is known to have.
  std::vector<Sighting> sightings;  // The last has a wrong value.
  // Of a layer that is one function of each value of one input: its type, and the layer itself.
  ElementType argument_type = ElementType::kInt8;
  std::function<Bytes(ByteSpan)> function;
  bool reads_model_input = false;  // And that input was not dumped.

  const Sighting& last() const { return sightings.back(); }
  int64_t WrongCount() const;
  // Null unless the layer's output is a convolution's, value for value.
  const Convolution* convolution() const;
  const std::vector<int64_t>& SumsIn(const Sighting& sighting) const;
  // Null where the fault has no meaning.
  std::optional<Bytes> Run(const Fault& fault, const Sighting& sighting) const;
  // Whether it gives every known value.
  bool Fits(const Fault& fault) const;
};

// True if `layer` does not give `values` at one of `elements`. That costs little, so it spares most
// faults a whole layer. False means nothing.
bool Contradicts(const AlteredLayer& layer, ByteSpan input, const std::vector<int64_t>& elements,
                 const std::function<int64_t(int64_t)>& values);

// The faults that reproduce the symptom, simplest first. Each was also solved from a part of the
// values, and says what that predicted of the rest. Beside a listed fault that fits, only
// `simple_only` ones are rivals: the others have numbers enough to imitate it.
std::vector<Fault> Solve(const Symptom& symptom, bool simple_only);

// Set if a first layer's values are what it would give for some other input.
std::optional<std::string> DescribeOtherInput(const Symptom& symptom);

}  // namespace bittrue
