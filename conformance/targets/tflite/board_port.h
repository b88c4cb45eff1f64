// What `suite make --c-arrays` adds for TFLite Micro: the board functions, and a header with the
// operators, variables and arena that the cases need.
#pragma once

#include "conformance/suite/make/c_arrays.h"

namespace bittrue::suite {

std::unique_ptr<BoardPort> MicroBoardPort();

}  // namespace bittrue::suite
