#include "conformance/compare/one_function.h"

namespace bittrue {

Bytes AsOneFunction(ElementType input_type, ByteSpan input, ElementType type, ByteSpan output) {
  // A running vote, which a value wins if more than half of the cells have it.
  struct Vote {
    size_t element = 0;
    int64_t lead = 0;
  };
  const size_t size = SizeOf(type), count = output.size() / size;
  const Range inputs = RangeOf(input_type);
  std::vector<Vote> votes(inputs.max - inputs.min + 1);
  const auto vote_on = [&](size_t i) -> Vote& {
    return votes[LoadInteger(input_type, input.data(), i) - inputs.min];
  };
  for (size_t i = 0; i < count; ++i) {
    Vote& vote = vote_on(i);
    if (vote.lead == 0) vote.element = i;
    vote.lead += std::memcmp(&output[i * size], &output[vote.element * size], size) == 0 ? 1 : -1;
  }
  Bytes agreed(output.size());
  for (size_t i = 0; i < count; ++i)
    std::memcpy(&agreed[i * size], &output[vote_on(i).element * size], size);
  return agreed;
}

}  // namespace bittrue
