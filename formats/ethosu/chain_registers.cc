#include "formats/ethosu/chain_registers.h"

namespace bittrue::ethosu {
namespace {

bool IsOfMap(Code code, const MapCodes& map) {
  return code == map.precision || code == map.zero_point || code == map.region ||
         (code >= map.tiles && code < map.tiles + 3) || (code >= map.bases && code < map.bases + 7);
}

}  // namespace

void ChainRegisters::Follow(const Command& command) {
  if (!has_chains_) return;
  if (command.is_kernel()) {
    last_is_chained_ = last_continues_ || output_is_chained_;
    last_continues_ = output_is_chained_;
    older_.merge(set_since_);
    return;
  }
  if (command.code == kOfm.precision) {
    output_is_chained_ = command.Get(field::kStorage) == kChained;
  } else if (!IsOfMap(command.code, kIfm) && !IsOfMap(command.code, kIfm2)) {
    return;
  }
  older_.erase(command.code);
  set_since_.insert(command.code);
}

std::set<Code> ChainRegisters::Stale() const {
  return last_is_chained_ || output_is_chained_ ? older_ : std::set<Code>();
}

}  // namespace bittrue::ethosu
