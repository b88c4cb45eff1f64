// Which PyTorch module each TOSA operator came from. ExecuTorch records that for an operator as a
// JSON object, and writes those either as the operators' locations or together as debug.json.
#pragma once

#include <map>
#include <string>

#include "base/files.h"

namespace bittrue::tosa {

struct ModuleRecord {
  std::string op;      // Such as "CONV2D".
  std::string module;  // Such as "features.1.conv". Empty for the network's own forward().
};

// By the name of the tensor that the operator writes.
using Modules = std::map<std::string, ModuleRecord>;

Modules ReadModules(const Path& debug_file);

// Empty for a location that some other tool wrote.
std::string ModuleAt(std::string_view location);

}  // namespace bittrue::tosa
