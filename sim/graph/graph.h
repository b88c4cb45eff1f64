// Lowering a subgraph onto a Program. Each call of a subgraph is lowered in place, with tensors of
// its own. Operators of the main graph become layers.
#pragma once

#include <map>
#include <set>

#include "formats/graph/model.h"
#include "sim/graph/arithmetic.h"
#include "sim/program.h"

namespace bittrue::graph {

class Graph;

// Lets a target that embeds its own operators in a TFLite graph take part in the lowering.
class Accelerator {
 public:
  virtual ~Accelerator() = default;

  // Once the main graph has its inputs, and once it has all its steps.
  virtual void Begin(Graph& graph) = 0;
  virtual void End(Graph& graph) = 0;
  // Returns false for an operator that is not its own. In the main graph it adds its own layers.
  virtual bool Lower(Graph& graph, int index) = 0;
  // After each other operator of the main graph.
  virtual void Lowered(Graph& graph, int index) = 0;
};

// What all subgraphs share.
struct Lowering {
  const Model& model;
  const Arithmetic& arithmetic;
  Program& program;
  Accelerator* accelerator = nullptr;
  std::map<std::string, TensorId> resources;  // The state behind each resource variable.
  std::set<std::string> unassigned;           // Of those, the ones that were only read so far.
};

// A subgraph's tensor during lowering.
struct Value {
  TensorId id = kNoTensor;
  const Tensor* stored = nullptr;
  bool defined = false;
  // Set for a small integer tensor whose value follows from constants, shapes and the first frame.
  std::optional<Bytes> known;
  std::string resource;  // For a handle, the variable that it names.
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
  std::vector<Value*> Outputs();

 private:
  void LowerOperator(const Operator& op);

  Lowering& lowering_;
  const Subgraph& subgraph_;
  int depth_;
  std::vector<Value> values_;
};

bool CouldBeShape(const TensorInfo& tensor);
void RequireSupported(const Tensor& tensor);
// Names all unsupported operators at once.
void RequireKnownOperators(const Model& model, std::string_view also_known = "");

}  // namespace bittrue::graph
