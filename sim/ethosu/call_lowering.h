// Lowering one ethos-u operator of the main graph into steps and layers.
#pragma once

#include "sim/ethosu/assembly.h"
#include "sim/ethosu/naming.h"
#include "sim/ethosu/steps.h"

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

// Which layer wrote each byte of the arena last.
MemoryMap MapArena(const std::shared_ptr<const Plan>& plan, Sites sites, TensorId memory);

class CallLowering;

// What the operators of one model share. A tensor of the main graph has its index as its id.
struct CallContext {
  const Plan& plan;
  const Naming& naming;
  Program& program;
  StepMaker steps;

  int next_number = 0;  // Counts kernel operations and the CPU's operators.
  int next_tensor_index = 0;
  std::map<TensorId, Key> keys;
  std::set<TensorId> npu_outputs;
  std::map<size_t, std::vector<Step>> alone;  // By layer. They go behind the frame's steps.
  Sites sites;
  std::map<Id, std::shared_ptr<CallLowering>> calls;  // A later stream may read what one wrote.
};

void LowerCall(CallContext& context, const Stream& stream, const std::vector<Assembly>& assemblies);

// Layer::describe for the layer of an assembly, with its stripes and slices joined. Unset
// where its operations are not one convolution or one scaled sum or product.
std::function<LayerDescription(const Session&)> Describer(const Program& program,
                                                          const Stream& stream,
                                                          const Assembly& assembly,
                                                          const Layer& layer);

}  // namespace bittrue::ethosu
