#include "layers/kernel.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"

namespace bittrue {

void RunOnce(const Kernel& kernel, const std::vector<const void*>& inputs,
             const std::vector<void*>& outputs) {
  Bytes scratch(kernel.scratch_bytes);
  kernel.run({inputs, outputs, scratch.data()});
}

Kernel WithPreambles(std::vector<Preamble> preambles, Kernel kernel) {
  size_t bytes = kernel.scratch_bytes;
  for (const Preamble& preamble : preambles) bytes = std::max(bytes, preamble.kernel.scratch_bytes);
  std::vector<size_t> offsets;
  for (const Preamble& preamble : preambles)
    bytes = offsets.emplace_back(RoundUp(bytes, kScratchAlignment)) + preamble.output_bytes;
  const bool by_position = kernel.by_position;
  const auto run = [offsets, preambles = std::move(preambles),
                    kernel = std::move(kernel)](const Operands& operands) {
    std::vector<const void*> inputs;
    for (size_t k = 0; k < preambles.size(); ++k) {
      void* output = static_cast<uint8_t*>(operands.scratch) + offsets[k];
      preambles[k].kernel.run(
          {operands.inputs.subspan(k, 1), {&output, 1}, operands.scratch, operands.workers});
      inputs.push_back(output);
    }
    kernel.run({inputs, operands.outputs, operands.scratch, operands.workers});
  };
  return {run, bytes, by_position};
}

Kernel WithScalarTail(Kernel body, Kernel tail, VectorLoop loop) {
  if (loop.run_length % loop.lanes == 0) return body;
  if (loop.run_length < loop.lanes) return tail;
  const size_t shared =
      RoundUp(std::max(body.scratch_bytes, tail.scratch_bytes), kScratchAlignment);
  const size_t bytes = loop.count * loop.element_size;
  const size_t run_bytes = loop.run_length * loop.element_size;
  const size_t tail_bytes = loop.run_length % loop.lanes * loop.element_size;
  return {[=, body = std::move(body), tail = std::move(tail)](const Operands& operands) {
            uint8_t* other = static_cast<uint8_t*>(operands.scratch) + shared;
            body.run(operands);
            tail.run(
                {operands.inputs, std::array<void*, 1>{other}, operands.scratch, operands.workers});
            for (size_t at = run_bytes - tail_bytes; at < bytes; at += run_bytes) {
              std::copy_n(other + at, tail_bytes, operands.Output<uint8_t>() + at);
            }
          },
          shared + bytes, true};
}

}  // namespace bittrue
