// Around a chained operation, U85 needs the registers of its inputs and OFM_PRECISION set again,
// even to the values that they hold. Vela and Mesa's driver both do so; no manual says why.
#pragma once

#include <set>

#include "formats/ethosu/commands.h"

namespace bittrue::ethosu {

// Follows the commands of one stream.
class ChainRegisters {
 public:
  explicit ChainRegisters(const Npu& npu) : has_chains_(npu.is_u85()) {}

  void Follow(const Command& command);
  // Those that a kernel operation, if it came next, could not rely on.
  std::set<Code> Stale() const;
  // Whether the last kernel operation was in a chain.
  bool follows_chain() const { return last_is_chained_; }

 private:
  bool has_chains_;
  std::set<Code> older_;  // Not set since the last kernel operation.
  std::set<Code> set_since_;
  bool output_is_chained_ = false;
  bool last_continues_ = false, last_is_chained_ = false;
};

}  // namespace bittrue::ethosu
