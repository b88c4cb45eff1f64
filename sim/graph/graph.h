// sim/graph/ lowers a graph::Model onto a Program, in any arithmetic. sim/tflite/, the delegates
// and `check` call it. Each call of a subgraph is lowered in place, with tensors of its own.
// Operators of the main graph become layers.
#pragma once

#include <map>
#include <set>

#include "base/error.h"
#include "formats/graph/model.h"
#include "sim/graph/arithmetic.h"
#include "sim/program.h"

namespace bittrue::graph {

class Graph;

// Lowers a custom operator that holds part of the model, compiled for an accelerator.
class Delegate {
 public:
  virtual ~Delegate() = default;

  virtual std::string_view operator_name() const = 0;
  // In the main graph it adds its own layers.
  virtual void Lower(Graph& graph, int index) = 0;

  // For a delegate that shares memory with the CPU. These come once the main graph has its inputs,
  // around each of its other operators, and once it has all its steps.
  virtual void Begin(Graph& /*graph*/) {}
  virtual void BeforeOther(Graph& /*graph*/, int /*index*/) {}
  virtual void AfterOther(Graph& /*graph*/, int /*index*/) {}
  virtual void End(Graph& /*graph*/) {}
};

// What all subgraphs share.
struct Lowering {
  const Model& model;
  const Arithmetic& arithmetic;
  Program& program;
  Delegate* delegate = nullptr;
  bool marks_unsupported = false;             // As in CompileOptions.
  bool drops_lost_outputs = false;            // Likewise.
  std::map<std::string, TensorId> resources;  // The state behind each resource variable.
  std::set<std::string> unassigned;           // Of those, the ones that were only read so far.
};

// A subgraph's tensor during lowering.
struct Value {
  TensorId id = kNoTensor;
  const Tensor* stored = nullptr;
  bool defined = false;
  std::string unknown;  // Why no operator can read it, if its shape or its first value is unknown.
  // Set for a small integer tensor whose value follows from constants, shapes and the first frame.
  std::optional<Bytes> known;
  std::string resource;     // For a handle, the variable that it names.
  bool is_inexact = false;  // A constant that was worked out by a rule that is not exact.
  TensorId channels_last = kNoTensor;  // A copy of a planar tensor that its layer leaves too.
};

class Graph {
 public:
  Graph(Lowering& lowering, int subgraph, int depth);

  Lowering& lowering() const { return lowering_; }
  int depth() const { return depth_; }
  const Subgraph& subgraph() const { return subgraph_; }
  size_t input_count() const { return subgraph_.inputs.size(); }
  Value& value(int tensor) { return values_[tensor]; }

  // Gives a tensor its inferred shape and its place in the arena. A tensor is defined once.
  void Define(Value& value, const Shape& shape);
  Value& BindInput(size_t k, const Shape& shape);
  void LowerOperators();
  // Into the current layer.
  void LowerOperator(const Operator& op);
  std::vector<Value*> Outputs();

 private:
  void LowerLayer(const Operator& op, int index);
  bool IsShapeStored(const Tensor& output, const Operator& op) const;
  void Abandon(const Operator& op, const Error& error);
  bool CanBeConstant(const Operator& op) const;
  void MakeConstant(const Operator& op);

  Lowering& lowering_;
  const Subgraph& subgraph_;
  int depth_;
  std::vector<Value> values_;
  double folded_bytes_ = 0;
};

bool CouldBeShape(const TensorInfo& tensor);
void RequireSupported(const Tensor& tensor);
// Names all unsupported operators at once.
void RequireKnownOperators(const Lowering& lowering);

}  // namespace bittrue::graph
