#pragma once

#include <new>

#include "memory_helpers.h"
#include "model.h"

namespace tflite {

struct NodeAndRegistration {
  TfLiteNode node;
  const TFLMRegistration* registration;
};

// It lives in the arena, and clears nothing.
class MicroAllocator {
 public:
  static MicroAllocator* Create(uint8_t* arena, size_t bytes) {
    return new (arena) MicroAllocator(arena + 16, arena + bytes);
  }

  // Null if the arena is full.
  template <typename T>
  T* Take(size_t count) {
    const size_t bytes = (count * sizeof(T) + 15) / 16 * 16;
    if (bytes > static_cast<size_t>(end_ - free_)) return nullptr;
    free_ += bytes;
    return static_cast<T*>(static_cast<void*>(free_ - bytes));
  }

 private:
  MicroAllocator(uint8_t* free, uint8_t* end) : free_(free), end_(end) {}

  uint8_t *free_, *end_;
};

struct MicroResourceVariables {
  static MicroResourceVariables* Create(MicroAllocator*, int) { return nullptr; }
};

class MicroGraph {
 public:
  explicit MicroGraph(const Model* model) : model_(model) {}
  MicroGraph& graph() { return *this; }  // It is its own MicroContext.

  int NumSubgraphs() const { return model_.Count(kSubgraphs); }
  size_t NumSubgraphInputs(int graph) const { return CountOf(graph, kInputs); }
  TfLiteTensor* GetSubgraphInput(int graph, int k) { return Listed(graph, kInputs, k); }

  TfLiteStatus InvokeSubgraph(int graph) {
    const int caller = current_;
    current_ = graph;
    TfLiteStatus status = kTfLiteOk;
    for (size_t i = 0; status == kTfLiteOk && i < CountOf(graph, kOperators); ++i) {
      NodeAndRegistration& step = parts_[graph].steps[i];
      status = step.registration->invoke(&context_, &step.node);
    }
    current_ = caller;
    return status;
  }

 protected:
  struct Part {
    TfLiteTensor* tensors;
    NodeAndRegistration* steps;
  };

  static TfLiteEvalTensor* GetEvalTensor(const TfLiteContext* context, int index) {
    const MicroGraph& self = *static_cast<MicroGraph*>(context->impl_);
    return &self.parts_[self.current_].tensors[index];
  }
  size_t CountOf(int graph, SubgraphField list) const {
    return static_cast<size_t>(model_.Item(kSubgraphs, graph).Count(list));
  }
  TfLiteTensor* Listed(int graph, SubgraphField list, int k) {
    return &parts_[graph].tensors[model_.Item(kSubgraphs, graph).Vector(list)->data[k]];
  }

  Table model_;
  Part* parts_ = nullptr;
  int current_ = 0;
  TfLiteContext context_{this, GetEvalTensor};
};

inline MicroGraph* GetMicroContext(const TfLiteContext* context) {
  return static_cast<MicroGraph*>(context->impl_);
}

class MicroInterpreter : MicroGraph {
 public:
  MicroInterpreter(const Model* model, const MicroOpResolver& resolver, MicroAllocator* allocator,
                   MicroResourceVariables*)
      : MicroGraph(model), resolver_(resolver), allocator_(*allocator) {}

  TfLiteStatus AllocateTensors() {
    parts_ = allocator_.Take<Part>(static_cast<size_t>(NumSubgraphs()));
    bool fine = parts_ != nullptr;
    for (int graph = 0; fine && graph < NumSubgraphs(); ++graph)
      fine = PlaceTensors(graph) && FindKernels(graph);
    return fine ? kTfLiteOk : kTfLiteError;
  }
  TfLiteStatus Invoke() { return InvokeSubgraph(0); }

  size_t inputs_size() const { return CountOf(0, kInputs); }
  size_t outputs_size() const { return CountOf(0, kOutputs); }
  TfLiteTensor* input(size_t k) { return Listed(0, kInputs, static_cast<int>(k)); }
  TfLiteTensor* output(size_t k) { return Listed(0, kOutputs, static_cast<int>(k)); }

 private:
  bool PlaceTensors(int graph) {
    const Table subgraph = model_.Item(kSubgraphs, graph);
    parts_[graph].tensors = allocator_.Take<TfLiteTensor>(CountOf(graph, kTensors));
    if (parts_[graph].tensors == nullptr) return false;
    for (int i = 0; i < subgraph.Count(kTensors); ++i) {
      TfLiteTensor& tensor = parts_[graph].tensors[i];
      tensor.dims = subgraph.Item(kTensors, i).Vector(kShape);
      tensor.type = subgraph.Item(kTensors, i).Scalar<TfLiteType>(kType);
      if (TfLiteEvalTensorByteLength(&tensor, &tensor.bytes) != kTfLiteOk) return false;
      tensor.data.data = allocator_.Take<uint8_t>(tensor.bytes);
      if (tensor.data.data == nullptr) return false;
    }
    return true;
  }

  bool FindKernels(int graph) {
    const Table subgraph = model_.Item(kSubgraphs, graph);
    parts_[graph].steps = allocator_.Take<NodeAndRegistration>(CountOf(graph, kOperators));
    if (parts_[graph].steps == nullptr) return false;
    for (int i = 0; i < subgraph.Count(kOperators); ++i) {
      const Table op = subgraph.Item(kOperators, i);
      const TFLMRegistration* kernel = KernelOf(model_.Item(kCodes, op.Scalar<int>(kCodeIndex)));
      if (kernel == nullptr) return false;
      parts_[graph].steps[i] = {{op.Vector(kOperands), op.Vector(kResults)}, kernel};
    }
    return true;
  }

  const TFLMRegistration* KernelOf(const Table& code) const {
    const int wide = code.Scalar<int>(kCode);
    const int number = wide != 0 ? wide : code.Scalar<uint8_t>(kSmallCode);
    return number == BuiltinOperator_CUSTOM
               ? resolver_.FindOp(code.Text(kCustomName))
               : resolver_.FindOp(static_cast<BuiltinOperator>(number));
  }

  const MicroOpResolver& resolver_;
  MicroAllocator& allocator_;
};

}  // namespace tflite
