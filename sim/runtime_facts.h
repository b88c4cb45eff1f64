// What users need to know of an arithmetic to choose it.
#pragma once

#include <string_view>

#include "sim/program.h"

namespace bittrue {

struct RuntimeFacts {
  std::string_view arithmetic;  // Its name for --arithmetic.
  std::string_view runtime, releases;
  std::string_view evidence;  // What it was tested against, or else what it was read from.
  Basis basis = Basis::kConfirmed;
};

struct RuntimesOfModels {
  std::string_view models;             // The kinds that take these arithmetics.
  std::vector<RuntimeFacts> runtimes;  // The first is the default.
};

}  // namespace bittrue
