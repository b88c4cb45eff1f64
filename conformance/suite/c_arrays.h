// Cases as C99 source, for a board with no file system.
#pragma once

#include <string>
#include <string_view>

#include "conformance/suite/case.h"

namespace bittrue::suite {

// A header that stands alone. It defines <prefix>_model, <prefix>_input_<k> and
// <prefix>_expected_<k>, and <prefix>_network and <prefix>_params for TIDL, as static byte arrays
// aligned to 16, each with a constant <array>_bytes. Characters that C forbids in `prefix` become _.
std::string CaseAsCArrays(const Case& test, std::string_view prefix);

}  // namespace bittrue::suite
