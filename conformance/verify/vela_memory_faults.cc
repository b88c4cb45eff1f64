#include "conformance/verify/vela_faults.h"

namespace bittrue::vela {

std::span<const SignedFault> MemoryFaults() {
  static const std::vector<SignedFault> kAll = {};
  return kAll;
}

}  // namespace bittrue::vela
