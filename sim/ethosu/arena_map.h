// Which layer wrote each byte of the arena last.
#pragma once

#include "sim/ethosu/assembly.h"

namespace bittrue::ethosu {

// Where layers write. Layers are given by their position in the Program.
struct Sites {
  struct OfAssembly {
    size_t layer;
    TensorId output;
    const Assembly* assembly;
    WriterId first_writer;  // Of its stream.
  };
  struct OfTensor {
    size_t layer;
    TensorId output;
    int tensor;  // In the main graph.
  };

  std::vector<OfAssembly> assemblies;
  std::vector<OfTensor> tensors;
  std::map<WriterId, size_t> layer_of_writer;    // For operations that feed a layer data.
  std::map<WriterId, size_t> layer_in_progress;  // For all operations.
};

MemoryMap MapArena(const std::shared_ptr<const Plan>& plan, Sites sites, TensorId memory);

}  // namespace bittrue::ethosu
