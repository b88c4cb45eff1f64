#include "layers/kernel.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "layers/scalar_tail.h"

namespace bittrue {

void RunOnce(const Kernel& kernel, const std::vector<const void*>& inputs,
             const std::vector<void*>& outputs) {
  Bytes scratch(kernel.scratch_bytes);
  kernel.run({inputs, outputs, scratch.data()});
}

Kernel WithScalarTail(Kernel body, Kernel tail, VectorLoop loop) {
  if (loop.run_length % loop.lanes == 0) return body;
  if (loop.run_length < loop.lanes) return tail;
  constexpr size_t kAlignment = 64;
  const size_t shared = RoundUp(std::max(body.scratch_bytes, tail.scratch_bytes), kAlignment);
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
          shared + bytes};
}

}  // namespace bittrue
