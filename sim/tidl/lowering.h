// From layers of a network to the tensors and steps of a program.
#pragma once

#include <map>

#include "sim/program.h"
#include "sim/tidl/groups.h"
#include "sim/tidl/kernels.h"

namespace bittrue::tidl {

TensorInfo InfoOf(const Tensor& tensor);

struct Lowering {
  const Network& network;
  const std::vector<LayerParameters>& parameters;
  SoftmaxRule softmax;
  std::vector<int64_t> input_q;        // For each input of the part.
  std::map<int, HistoryRule> history;  // For each group.
  int64_t frames = 1;                  // How many will run.
};

// `program` comes with its instruction set, and with its trace conventions begun.
void Lower(const Lowering& lowering, const Part& part, Program& program);

}  // namespace bittrue::tidl
