// A method's calls of delegates as operators. The Ethos-U backend takes fresh scratch for each
// call, copies the inputs in, and copies the outputs out. Here each call has a slice of one arena.
#pragma once

#include "formats/ethosu/delegate.h"
#include "formats/executorch/method_tensors.h"

namespace bittrue::executorch {

class DelegateCalls {
 public:
  DelegateCalls(ProgramFile& file, MethodTensors& tensors, graph::Model& model)
      : file_(file), tensors_(tensors), model_(model), graph_(model.subgraphs[0]) {}

  // For every call in turn, and then Add() for each in the same order.
  void Announce(const pte::Backend& backend, const std::string& npu);
  void Add(const std::vector<int>& values);
  // Once the graph has all its operators and outputs.
  void Finish();

 private:
  struct Call {
    graph::Operator op;  // So far with the driver's own operands.
    std::optional<ethosu::DelegateData> data;
    int64_t start = 0;  // In the arena.
  };

  int Place(const Call& call, const ethosu::Port& port, graph::Tensor tensor);
  void AddOpaque(graph::Operator op, const std::vector<int>& values);
  void AddEthosu(Call& call, const std::vector<int>& values,
                 const std::vector<graph::Tensor>& operands);
  void ElideCopies();

  ProgramFile& file_;
  MethodTensors& tensors_;
  graph::Model& model_;
  graph::Subgraph& graph_;
  std::vector<Call> calls_;
  size_t next_ = 0;
  int64_t arena_bytes_ = 0;
  std::map<int, int64_t> offsets_;  // By tensor.
};

// What an Ethos-U operator's arguments hold for the writer. Keys and values of specs follow.
enum CallArgument { kBackendArgument, kFormArgument, kFirstSpecArgument };

}  // namespace bittrue::executorch
