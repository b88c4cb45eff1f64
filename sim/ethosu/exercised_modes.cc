#include "sim/ethosu/modes.h"

namespace bittrue::ethosu {

const std::set<std::string>& ExercisedModes() {
  static const std::set<std::string> kModes = {};
  return kModes;
}

}  // namespace bittrue::ethosu
