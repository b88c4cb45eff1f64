// The FlatBuffer in which TFLite Micro's layer_by_layer tool records a run.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "quant/element_type.h"

namespace bittrue {

struct LayerByLayer {
  struct Output {
    int64_t layer = 0, tensor = 0;
    std::optional<ElementType> type;  // Null for one that no simulated tensor has.
    Bytes data;
  };

  // By position. A streaming model is invoked several times, and each adds a frame.
  std::map<int64_t, std::vector<Bytes>> inputs;
  std::vector<Output> outputs;  // Of the main subgraph, in the last frame.
};

// Null unless the file has this structure, since it has no magic number.
std::optional<LayerByLayer> ReadLayerByLayer(ByteSpan file);

}  // namespace bittrue
