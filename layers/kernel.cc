#include "layers/kernel.h"

#include "base/bytes.h"

namespace bittrue {

void RunOnce(const Kernel& kernel, const std::vector<const void*>& inputs,
             const std::vector<void*>& outputs) {
  Bytes scratch(kernel.scratch_bytes);
  kernel.run({inputs, outputs, scratch.data()});
}

}  // namespace bittrue
