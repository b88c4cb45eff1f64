// Writes an ONNX model again, with other ends. Its nodes stay as the file has them.
#pragma once

#include "formats/graph/model.h"

namespace bittrue::onnx {

// Tensors go by their names.
struct Cut {
  std::vector<TensorInfo> inputs, outputs;
  // Otherwise all nodes stay. Sizes that the model leaves open stay so, unless `fixes_sizes`.
  bool drops_nodes = false;
  bool fixes_sizes = false;
  std::vector<graph::Tensor> constants;  // They take the place of what nodes compute.
  // What ONNX Runtime does to a quantised tensor depends on how many read it, which a cut changes.
  // These are written so that it does as before.
  struct Quantized {
    ElementType type = ElementType::kUint8;
    Affine affine;
    bool is_merged = false;   // It has the scale of two pairs that the runtime merged.
    bool is_shifted = false;  // From int8 to uint8.
  };
  std::map<std::string, Quantized> quantized;
};

// External data moves into the file.
Bytes WriteModel(const graph::Model& model, const Cut& cut);

}  // namespace bittrue::onnx
