// Running a frame layer by layer as a device with given faults would, beside that device's
// evidence. Runs share what they have in common, so a variation costs only the layers it changes.
#pragma once

#include <array>
#include <map>
#include <span>

#include "conformance/evidence/observation.h"
#include "conformance/faults/fault.h"
#include "sim/inputs.h"

namespace bittrue {

// Null where it cannot be known.
using Value = std::shared_ptr<const Bytes>;

// The faults of one layer, in the order in which they apply.
struct LayerFaults {
  const Fault* rounding = nullptr;
  const Fault* lasting = nullptr;
  const Fault* passing = nullptr;  // In this frame only.

  bool operator==(const LayerFaults&) const = default;
};

// For each node. The nodes are the model's inputs, then its layers.
using Theory = std::vector<LayerFaults>;

struct NodeRun {
  enum class Outcome { kUnobserved, kAgrees, kDisagrees };

  LayerFaults faults;
  std::vector<Value> inputs;  // The last is the state.
  std::vector<Value> computed;
  std::vector<Value> outputs;  // What later layers read: the device's own, where it dumped them.
  Value state;
  Outcome outcome = Outcome::kUnobserved;
};

// The nodes in which a run differs from another.
using Variation = std::map<size_t, std::shared_ptr<const NodeRun>>;

struct Trace {
  Theory theory;
  std::vector<std::shared_ptr<const NodeRun>> nodes;

  void Apply(const Variation& variation);
};

class Replay {
 public:
  using Observations = std::map<TensorId, std::vector<Observation>>;

  struct Node {
    const Layer* layer = nullptr;           // Null for a model input.
    std::vector<TensorId> inputs, outputs;  // Without constants and state.
    std::vector<size_t> producers;          // Of its inputs.
    std::vector<size_t> consumers;          // Of its outputs.
  };

  explicit Replay(const std::shared_ptr<const Program>& program);

  const Program& program() const { return session_.program(); }
  const std::vector<Node>& nodes() const { return nodes_; }
  std::optional<size_t> NodeOf(TensorId id) const;
  // In multiplications or their like, since the start.
  int64_t work() const { return work_; }
  void CountWork(int64_t more) { work_ += more; }

  // Frames come in order. `before` is the device's run of the frame before, for its state.
  void StartFrame(const Inputs& inputs, int64_t frame, Observations observations,
                  const Trace* before);
  // The frame with no fault and no evidence.
  ByteSpan Reference(TensorId id) const { return *reference_.at(id); }
  // The same for the frame before, and what the device had then. Null if that tells nothing.
  std::array<Value, 2> Earlier(TensorId id) const;
  const std::vector<Observation>& Observed(TensorId id) const;
  bool IsDumpedWhole(TensorId id) const;
  // Whether there is any evidence of an output of this node.
  bool IsSeen(size_t node) const;

  bool Applies(const Fault& fault, size_t node);
  // A node's first output with these faults, and with the layer's description if it has one.
  AlteredLayer Altered(size_t node, const LayerFaults& faults);
  // The inputs in the order in which that layer takes them.
  std::vector<ByteSpan> Operands(size_t node, const std::vector<Value>& inputs);
  // A node by itself, on these inputs and state.
  NodeRun RunAlone(size_t node, const LayerFaults& faults, std::vector<Value> inputs);
  // One value of a convolution before it is rounded and clamped. Null for other layers.
  std::optional<double> Unrounded(size_t node, const NodeRun& run, int64_t element);
  Trace Run(Theory theory);
  // Gives each of `changed`, which must be in order, the faults that `faults_of` returns, and
  // reruns only the nodes that this reaches. Ends after the one for which `stop` holds.
  Variation Vary(const Trace& base, std::span<const size_t> changed,
                 const std::function<LayerFaults(size_t)>& faults_of,
                 const std::function<bool(size_t, const NodeRun&)>& stop = {});
  // A tensor as later layers read it.
  Value Read(const Trace& trace, TensorId id) const;

 private:
  const AlteredLayer& Plain(size_t node);
  NodeRun Feed(size_t index, const LayerFaults& faults,
               const std::function<const NodeRun&(size_t)>& run_of);
  NodeRun RunNode(size_t index, NodeRun run);
  void RunPlain(const Node& node, NodeRun& run);
  void RunFaulty(size_t index, NodeRun& run);
  void Judge(const Node& node, NodeRun& run) const;

  Session session_, reference_session_;
  std::vector<Node> nodes_;
  std::map<TensorId, std::pair<size_t, size_t>> origins_;  // A node, and which of its outputs.
  std::map<TensorId, Value> reference_, earlier_reference_;
  Trace earlier_;
  std::vector<Value> reference_states_;  // Before each stateful node.
  Observations observations_;
  Value state_, first_state_;
  std::map<size_t, AlteredLayer> layers_;
  int64_t work_ = 0;
};

}  // namespace bittrue
