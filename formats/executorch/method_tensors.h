// A method's tensor values as the tensors of a graph, followed through its planned memory.
#pragma once

#include <set>

#include "formats/executorch/file.h"

namespace bittrue::executorch {

// It is told of each read and write in the order of time.
class MethodTensors {
 public:
  MethodTensors(ProgramFile& file, const pte::Method& method, graph::Model& model)
      : file_(file), method_(method), graph_(model.subgraphs[0]) {}

  const pte::Value& ValueAt(int64_t value) const;
  bool IsTensor(int64_t value) const { return ValueAt(value).content_as_Tensor() != nullptr; }
  // Without its data.
  graph::Tensor Describe(int value) const;
  int Add(graph::Tensor tensor);

  // Before the first instruction, for a value that lasts from frame to frame.
  void StartState(int value);
  bool IsState(int value) const { return states_.contains(value); }
  // Whether an instruction has given it a value, or the file has one.
  bool IsDefined(int value) const;
  // These give the graph's tensor. Reading a view adds its operator.
  int Read(int value);
  int Write(int value);

 private:
  // A planned buffer, and an offset in it.
  using Address = std::pair<uint32_t, uint64_t>;
  struct Occupant {
    uint64_t end = 0;
    int value = 0;
    std::vector<int> views;
  };

  const pte::Tensor& TensorAt(int value) const;
  std::optional<Address> AddressOf(int value) const;
  int AddWithData(int value);
  void Occupy(int value, size_t bytes);

  ProgramFile& file_;
  const pte::Method& method_;
  graph::Subgraph& graph_;
  std::map<int, int> tensors_;  // By value.
  std::set<int> states_, overwritten_;
  std::map<Address, Occupant> occupants_;
};

}  // namespace bittrue::executorch
