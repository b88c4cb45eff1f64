// The runtimes whose results bittrue reproduces. This folder takes the name that --arithmetic
// gives, and returns that runtime's Arithmetic, which the lowering of a graph then follows. Whoever
// compiles a graph::Model calls it.
//
// Each runtime has a source file, which alters the descriptions of sim/graph/reference.h and says
// what it does not model. Each of its releases and builds has a row in arithmetics.cc.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sim/graph/arithmetic.h"
#include "sim/runtime_facts.h"

namespace bittrue::graph {

std::vector<RuntimeFacts> ListedRuntimes();
std::vector<RuntimeFacts> ExecuTorchRuntimes();
std::vector<RuntimeFacts> OnnxRuntimes();
std::vector<std::string> ArithmeticNames(
    const std::vector<RuntimeFacts>& runtimes = ListedRuntimes());
// The default for an empty name.
const Arithmetic& FindArithmetic(std::string_view name);

}  // namespace bittrue::graph
