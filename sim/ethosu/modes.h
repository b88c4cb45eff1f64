// How well an operation's rules are known follows from the modes of the NPU that it uses.
#pragma once

#include <set>

#include "sim/ethosu/operation.h"

namespace bittrue::ethosu {

// Each starts with the family, as in "U85 convolution with dilation". U55 stands for U65 too.
std::vector<std::string> ModesOf(const Operation& op, const Npu& npu);

// The modes of the test models that equal an outside oracle. A test keeps the two the same.
const std::set<std::string>& ExercisedModes();

Basis BasisOf(const std::string& mode);

}  // namespace bittrue::ethosu
