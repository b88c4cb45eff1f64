// The named ways into a .tflite file.
#pragma once

#include "formats/graph/model.h"

namespace bittrue::tflite {

struct Signature {
  std::string key;
  int subgraph = 0;
  std::map<std::string, int> inputs, outputs;  // Tensor indices there, by name.
};

// `model` is what ReadModel gave.
std::vector<Signature> ReadSignatures(const graph::Model& model);

}  // namespace bittrue::tflite
