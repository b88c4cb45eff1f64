#include "conformance/verify/tracing.h"

#include <algorithm>

namespace bittrue::verify {

bool OnlyCopies(const Part& part, const Side& side) {
  return std::ranges::all_of(part.layers, [&](size_t at) { return side.layer(at).formula.copies; });
}

std::vector<Values> NumberedInputs(const Part& part, const Side& side) {
  uint64_t bytes = 0;
  for (const TensorId id : part.inputs) bytes += side.info(id).bytes();
  std::vector<Values> frames;
  // The first is the complement of the second.
  for (int digit = -1; digit < 1 || bytes >> (8 * digit) > 0; ++digit) {
    Values& frame = frames.emplace_back();
    uint64_t number = 0;
    for (const TensorId id : part.inputs) {
      for (uint8_t& byte : frame.emplace_back(side.info(id).bytes())) {
        byte = static_cast<uint8_t>(digit < 0 ? ~number : number >> (8 * digit));
        ++number;
      }
    }
  }
  return frames;
}

Origins::Origins(const Part& part, Side& side) : type_(side.info(part.output).type) {
  const size_t size = SizeOf(type_);
  if (std::ranges::all_of(part.layers, [&](size_t at) { return side.layer(at).reshapes; })) {
    const TensorId root = part.layers.empty() ? part.output : side.layer(part.layers[0]).inputs[0];
    const auto found = std::ranges::find(part.inputs, root);
    for (const TensorId id : std::span(part.inputs.begin(), found))
      first_ += static_cast<int64_t>(side.info(id).bytes() / size);
    if (found != part.inputs.end()) return;
  }
  const std::vector<Values> frames = NumberedInputs(part, side);
  constants_ = ToBytes(side.Run(part, frames[0]));
  std::vector<uint64_t> numbers(constants_.size() / size);
  for (size_t digit = 0; digit + 1 < frames.size(); ++digit) {
    const ByteSpan output = side.Run(part, frames[digit + 1]);
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] |= uint64_t{output[i * size]} << (8 * digit);
  }
  for (size_t i = 0; i < numbers.size(); ++i) {
    const bool is_constant = static_cast<uint8_t>(numbers[i]) == constants_[i * size];
    places_.push_back(static_cast<int32_t>(is_constant ? kConstant : numbers[i] / size));
  }
}

int64_t Origins::ConstantAt(int64_t element) const {
  return LoadInteger(type_, constants_.data(), element);
}

void Origins::Place(ByteSpan wanted, Values& inputs) const {
  const size_t size = SizeOf(type_);
  const size_t run = is_whole() ? wanted.size() : size;
  for (size_t at = 0; at < wanted.size(); at += run) {
    const int64_t origin = Of(static_cast<int64_t>(at / size));
    if (origin == kConstant) continue;
    size_t byte = origin * size;
    auto input = inputs.begin();
    while (byte >= input->size()) byte -= (input++)->size();
    std::copy_n(&wanted[at], run, &(*input)[byte]);
  }
}

}  // namespace bittrue::verify
