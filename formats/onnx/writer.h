// Writes an ONNX model again, with other ends. Its nodes stay as the file has them.
#pragma once

#include <set>

#include "formats/graph/model.h"

namespace bittrue::onnx {

// Tensors go by their names.
struct Cut {
  std::vector<TensorInfo> inputs, outputs;
  // Otherwise all nodes stay. Sizes that the model leaves open stay so, unless `fixes_sizes`.
  bool drops_nodes = false;
  bool fixes_sizes = false;
  std::vector<graph::Tensor> constants;  // They take the place of what nodes compute.
  // ONNX Runtime turns an int8 tensor into uint8 by how many read it, which a cut changes. These
  // are written so that it does as before.
  std::map<std::string, int32_t> as_unsigned;  // With their zero points.
  std::set<std::string> as_signed;
};

// External data moves into the file.
Bytes WriteModel(const graph::Model& model, const Cut& cut);

}  // namespace bittrue::onnx
