// An observation that disagrees with what its layer should give, and what that is worth as
// evidence.
#pragma once

#include "conformance/evidence/observation.h"
#include "conformance/faults/axes.h"

namespace bittrue {

struct Discrepancy {
  const TensorInfo& tensor;
  ByteSpan expected;
  const Observation& observed;
  int channel_axis = -1;
  size_t output = 0;  // Which of the layer's it is.

  Axes axes() const { return {tensor, channel_axis}; }
  bool IsKnown(int64_t i) const {
    return !observed.values.empty() && (observed.known.empty() || observed.known[i]);
  }
  int64_t KnownCount() const;
  double Expected(int64_t i) const { return LoadReal(tensor.type, expected.data(), i); }
  double Actual(int64_t i) const { return LoadReal(tensor.type, observed.values.data(), i); }
  // The known elements that differ, in order. None for a checksum.
  std::vector<int64_t> WrongElements() const;
  double LargestError(const std::vector<int64_t>& wrong) const;
  // Whether every one of them holds the same value.
  bool HoldOneValue(const std::vector<int64_t>& wrong) const;
  // False if the device has other values than the right ones, whatever their order.
  bool CouldBePermutation() const;
};

// A value that clamping gives, and so many different faults do.
bool IsCommon(const TensorInfo& tensor, double value);

// About how many bits one would have to guess to get some wrong values from the right ones.
struct Surprise {
  double all = 0, largest = 0;  // The second is that of the most telling value.

  void Add(const Surprise& more) { *this = {all + more.all, std::max(largest, more.largest)}; }
  // What a fault that reproduces them has predicted, if the most telling one chose it.
  double predicted() const { return all - largest; }
};

// Positions count only in the layer at fault, since downstream any fault disturbs the same few
// scores. It needs values.
Surprise SurpriseOf(const Discrepancy& discrepancy, bool at_fault);

// A few elements on which to try a fault first: some of `wrong`, then some known others.
std::vector<int64_t> SampleOf(const std::vector<int64_t>& wrong, const std::vector<bool>& known,
                              int64_t elements, size_t wrong_count, size_t other_count);

}  // namespace bittrue
