// What is done with damaged files. It may end in an Error, and in nothing else.
#pragma once

#include "tools/fuzz/bundle.h"

namespace bittrue::fuzz {

struct Trial {
  const Bundle& files;
  Path folder;      // Where they have been written.
  uint32_t choice;  // A hash of them, which picks among options.
};

using Target = void (*)(const Trial&);

const std::map<std::string, Target>& Targets();

}  // namespace bittrue::fuzz
