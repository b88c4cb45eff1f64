#include "conformance/diagnose/replay.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/lists.h"
#include "conformance/compare/uninitialised.h"

namespace bittrue {
namespace {

// What a stored element, and a packed weight, cost beside a multiplication.
constexpr int64_t kElementWork = 16, kSlowElementWork = 256;

Value Hold(ByteSpan bytes) { return std::make_shared<const Bytes>(ToBytes(bytes)); }

ByteSpan InputOf(const Replay::Node& node, const std::vector<Value>& inputs, const Program& program,
                 TensorId id) {
  const auto found = std::find(node.inputs.begin(), node.inputs.end(), id);
  return found == node.inputs.end() ? program.tensors[id].data
                                    : *inputs[found - node.inputs.begin()];
}

// Equal bytes share one pointer, which is how later layers see that nothing changed.
void Share(Value& value, const Value& other) {
  if (value && other && *value == *other) value = other;
}

}  // namespace

void Trace::Apply(const Variation& variation) {
  for (const auto& [index, run] : variation) {
    theory[index] = run->faults;
    nodes[index] = run;
  }
}

Replay::Replay(const std::shared_ptr<const Program>& program)
    : session_(program), reference_session_(program) {
  const auto add = [&](Node node) {
    for (size_t k = 0; k < node.outputs.size(); ++k) origins_[node.outputs[k]] = {nodes_.size(), k};
    for (const size_t producer : node.producers)
      nodes_[producer].consumers.push_back(nodes_.size());
    nodes_.push_back(std::move(node));
  };
  for (const TensorId id : program->inputs) add({.outputs = {id}});
  for (const Layer& layer : program->layers) {
    Node node{.layer = &layer, .outputs = layer.outputs};
    for (const TensorId id : layer.inputs) {
      // Without inputs, a layer that is not simulated always keeps the device's values.
      if (program->tensors[id].storage != Storage::kArena || !layer.not_simulated.empty()) continue;
      node.inputs.push_back(id);
      if (origins_.contains(id)) node.producers.push_back(origins_.at(id).first);
    }
    add(std::move(node));
  }
}

void Replay::StartFrame(const Inputs& inputs, int64_t frame, Observations observations,
                        const Trace* before) {
  observations_ = std::move(observations);
  if (before == nullptr) reference_session_.ResetState();
  const Value own_state = Hold(reference_session_.SaveState());
  state_ = before == nullptr || before->nodes.empty() ? own_state : before->nodes.back()->state;
  if (before == nullptr) first_state_ = own_state;
  earlier_ = before == nullptr ? Trace() : *before;
  earlier_reference_ = before == nullptr ? std::map<TensorId, Value>() : reference_;
  if (!program().scales.tensors.empty()) layers_.clear();

  const size_t first_layer = program().inputs.size();
  reference_states_.assign(nodes_.size(), own_state);
  const auto keep = [&](size_t node) {
    for (const TensorId id : nodes_[node].outputs)
      reference_[id] = Hold(reference_session_.Read(id));
    if (node + 1 == nodes_.size()) return;
    const Layer* layer = nodes_[node].layer;
    reference_states_[node + 1] = layer != nullptr && layer->stateful
                                      ? Hold(reference_session_.SaveState())
                                      : reference_states_[node];
  };
  inputs.Feed(frame, reference_session_);
  for (size_t node = 0; node < first_layer; ++node) keep(node);
  reference_session_.Run([&](size_t layer) { keep(first_layer + layer); });
  work_ += program().macs();
}

std::array<Value, 2> Replay::Earlier(TensorId id) const {
  if (earlier_.nodes.empty()) return {};
  // A layer that ignores its input also repeats itself, and so does any on the same input.
  if (*earlier_reference_.at(id) == *reference_.at(id)) return {};
  const NodeRun& run = *earlier_.nodes[origins_.at(id).first];
  const bool sound = run.outcome != NodeRun::Outcome::kDisagrees && run.faults.lasting == nullptr &&
                     (run.faults.passing == nullptr || run.faults.passing->id.ends_with("-stale"));
  return {earlier_reference_.at(id), sound ? Read(earlier_, id) : nullptr};
}

bool Replay::IsDumpedWhole(TensorId id) const {
  return std::ranges::any_of(Observed(id), &Observation::whole);
}

bool Replay::IsSeen(size_t node) const {
  return std::ranges::any_of(nodes()[node].outputs,
                             [&](TensorId id) { return !Observed(id).empty(); });
}

const std::vector<Observation>& Replay::Observed(TensorId id) const {
  static const std::vector<Observation> kNone;
  const auto found = observations_.find(id);
  return found == observations_.end() ? kNone : found->second;
}

std::optional<size_t> Replay::NodeOf(TensorId id) const {
  return origins_.contains(id) ? std::optional(origins_.at(id).first) : std::nullopt;
}

Value Replay::Read(const Trace& trace, TensorId id) const {
  const auto origin = origins_.find(id);
  if (origin == origins_.end()) return nullptr;
  return trace.nodes[origin->second.first]->outputs[origin->second.second];
}

const AlteredLayer& Replay::Plain(size_t node) {
  if (const auto found = layers_.find(node); found != layers_.end()) return found->second;
  const Node& own = nodes_[node];
  const ProgramTensor& output = program().tensors[own.outputs[0]];
  std::optional<LayerDescription> description;
  if (own.layer != nullptr && own.layer->describe && own.layer->isolable &&
      own.producers.size() == own.inputs.size() && SizeOf(output.info.type) <= 2) {
    if (own.layer->stateful) session_.RestoreState(*reference_states_[node]);
    session_.RunLayer(own.layer - program().layers.data(),
                      [&](TensorId id) { return Reference(id); });
    description = CheckedDescription(session_, *own.layer);
  }
  return layers_.try_emplace(node, output, program().kernels, std::move(description)).first->second;
}

bool Replay::Applies(const Fault& fault, size_t node) {
  const Node& chosen = nodes_[node];
  if (chosen.outputs.empty() || (fault.kind == Fault::Kind::kInput) != (chosen.layer == nullptr))
    return false;
  if (chosen.layer != nullptr && !chosen.layer->not_simulated.empty()) return false;
  AlteredLayer layer = Plain(node);
  return (layer.description || !fault.needs_description()) && fault.alter(layer);
}

AlteredLayer Replay::Altered(size_t node, const LayerFaults& faults) {
  AlteredLayer layer = Plain(node);
  for (const Fault* fault : {faults.rounding, faults.lasting, faults.passing}) {
    if (fault != nullptr && fault->needs_description() && layer.description) fault->alter(layer);
  }
  return layer;
}

std::vector<ByteSpan> Replay::Operands(size_t node, const std::vector<Value>& inputs) {
  const std::optional<LayerDescription>& description = Plain(node).description;
  return Mapped(description ? description->inputs : nodes_[node].inputs,
                [&](TensorId id) { return InputOf(nodes_[node], inputs, program(), id); });
}

NodeRun Replay::RunAlone(size_t node, const LayerFaults& faults, std::vector<Value> inputs) {
  const Value state = inputs.back();
  return RunNode(node, {.faults = faults, .inputs = std::move(inputs), .state = state});
}

std::optional<double> Replay::Unrounded(size_t node, const NodeRun& run, int64_t element) {
  const AlteredLayer& layer = Plain(node);
  if (!layer.works_by_value() || layer.convolution() == nullptr) return std::nullopt;
  const OutputStage& stage = layer.convolution()->stage;
  const WindowCells cells = layer.CellsAt(Operands(node, run.inputs)[0], element);
  return static_cast<double>(stage.Sloped(layer.SumOf(cells), cells.channel)) *
             stage.multiplier(cells.channel).real() +
         stage.zero_point;
}

void Replay::RunPlain(const Node& node, NodeRun& run) {
  const Layer* layer = node.layer;
  bool as_reference = layer == nullptr || !layer->stateful;
  for (size_t k = 0; k < node.inputs.size(); ++k)
    as_reference &= run.inputs[k] == reference_.at(node.inputs[k]);
  if (as_reference) {
    for (size_t k = 0; k < node.outputs.size(); ++k)
      run.computed[k] = reference_.at(node.outputs[k]);
    return;
  }
  if (layer->stateful) session_.RestoreState(*run.state);
  session_.RunLayer(layer - program().layers.data(),
                    [&](TensorId id) { return InputOf(node, run.inputs, program(), id); });
  if (layer->stateful) run.state = Hold(session_.SaveState());
  work_ += layer->macs;
  for (size_t k = 0; k < node.outputs.size(); ++k) {
    run.computed[k] = Hold(session_.Read(node.outputs[k]));
    work_ += kElementWork * std::ssize(*run.computed[k]);
  }
}

void Replay::RunFaulty(size_t index, NodeRun& run) {
  const Node& node = nodes_[index];
  const std::array faults = {run.faults.rounding, run.faults.lasting, run.faults.passing};
  const auto recomputes = [](const Fault* f) { return f != nullptr && f->needs_description(); };
  const bool described = std::ranges::any_of(faults, recomputes) && Plain(index).description;
  if (!described || node.layer->stateful) RunPlain(node, run);

  LayerFrame frame{Operands(index, run.inputs)};
  for (const Observation& observed : Observed(node.outputs[0])) {
    if (observed.whole()) frame.dumped = observed.values;
  }
  if (described) {
    const AlteredLayer layer = Altered(index, run.faults);
    run.computed[0] = Hold(layer.Run(frame));
    const Convolution* core = layer.convolution();
    const int64_t weights = core != nullptr ? core->geometry.depth() * std::ssize(core->bias) : 0;
    work_ += node.layer->macs * (layer.sum_products ? kSlowElementWork / 4 : 1) +
             kSlowElementWork * (layer.output.elements() + weights);
  }
  for (const Fault* fault : faults) {
    if (fault == nullptr || fault->needs_description()) continue;
    AlteredLayer layer(program().tensors[node.outputs[fault->output]], program().kernels);
    if (!fault->alter(layer)) continue;
    if (layer.resets_state) run.state = first_state_;
    if (!layer.alter_output) continue;
    Bytes output = *run.computed[fault->output];
    layer.alter_output(frame, output);
    run.computed[fault->output] = Hold(output);
    work_ += kSlowElementWork * layer.output.elements();
  }
}

void Replay::Judge(const Node& node, NodeRun& run) const {
  using enum NodeRun::Outcome;
  run.outputs = run.computed;
  for (size_t k = 0; k < node.outputs.size(); ++k) {
    const TensorId id = node.outputs[k];
    for (const Observation& observation : Observed(id)) {
      if (run.computed[k] && observation.Agrees(program().info(id), *run.computed[k])) {
        run.outcome = std::max(run.outcome, kAgrees);
        continue;
      }
      if (run.computed[k]) {
        const ProgramTensor& tensor = program().tensors[id];
        const bool excused =
            tensor.uninitialised && observation.whole() &&
            WithoutUninitialised(tensor, observation).Agrees(tensor.info, *run.computed[k]);
        run.outcome = std::max(run.outcome, excused ? kAgrees : kDisagrees);
      }
      if (observation.whole()) run.outputs[k] = Hold(observation.values);
    }
    Share(run.outputs[k], reference_.at(id));
  }
}

NodeRun Replay::RunNode(size_t index, NodeRun run) {
  const Node& node = nodes_[index];
  const bool stateful = node.layer != nullptr && node.layer->stateful;
  run.computed.resize(node.outputs.size());
  const auto needed_end = run.inputs.end() - (stateful ? 0 : 1);
  bool computable = std::find(run.inputs.begin(), needed_end, nullptr) == needed_end;
  try {
    if (computable) run.faults == LayerFaults{} ? RunPlain(node, run) : RunFaulty(index, run);
  } catch (const Error&) {
    computable = false;  // Such as an index out of range, or a layer that cannot run by itself.
    run.computed.assign(node.outputs.size(), nullptr);
  }
  if (stateful && !computable) run.state = nullptr;
  Judge(node, run);
  return run;
}

// A node with its inputs and state, from the runs of those before it.
NodeRun Replay::Feed(size_t index, const LayerFaults& faults,
                     const std::function<const NodeRun&(size_t)>& run_of) {
  NodeRun run{.faults = faults, .state = index == 0 ? state_ : run_of(index - 1).state};
  for (const TensorId id : nodes_[index].inputs) {
    const auto origin = origins_.find(id);
    run.inputs.push_back(origin == origins_.end() || origin->second.first >= index
                             ? nullptr
                             : run_of(origin->second.first).outputs[origin->second.second]);
  }
  run.inputs.push_back(run.state);
  work_ += kSlowElementWork * 16;
  return run;
}

Trace Replay::Run(Theory theory) {
  Trace trace{std::move(theory)};
  const auto run_of = [&](size_t index) -> const NodeRun& { return *trace.nodes[index]; };
  for (size_t index = 0; index < nodes_.size(); ++index) {
    trace.nodes.push_back(
        std::make_shared<const NodeRun>(RunNode(index, Feed(index, trace.theory[index], run_of))));
  }
  return trace;
}

Variation Replay::Vary(const Trace& base, std::span<const size_t> changed,
                       const std::function<LayerFaults(size_t)>& faults_of,
                       const std::function<bool(size_t, const NodeRun&)>& stop) {
  Variation variation;
  const auto run_of = [&](size_t index) -> const NodeRun& {
    const auto varied = variation.find(index);
    return varied == variation.end() ? *base.nodes[index] : *varied->second;
  };
  std::set<size_t> reached;
  while (!changed.empty() || !reached.empty()) {
    const bool is_changed = !changed.empty() && (reached.empty() || changed[0] <= *reached.begin());
    const size_t index = is_changed ? changed[0] : *reached.begin();
    changed = changed.subspan(is_changed ? 1 : 0);
    reached.erase(index);
    const NodeRun& old = *base.nodes[index];
    NodeRun run = Feed(index, is_changed ? faults_of(index) : old.faults, run_of);
    if (run.faults == old.faults && run.inputs == old.inputs) continue;
    run = RunNode(index, std::move(run));
    for (size_t k = 0; k < run.outputs.size(); ++k) Share(run.outputs[k], old.outputs[k]);
    Share(run.state, old.state);
    if (run.outputs != old.outputs)
      reached.insert(nodes_[index].consumers.begin(), nodes_[index].consumers.end());
    if (run.state != old.state && index + 1 < nodes_.size()) reached.insert(index + 1);
    const NodeRun& kept = *(variation[index] = std::make_shared<const NodeRun>(std::move(run)));
    if (stop && stop(index, kept)) break;
  }
  return variation;
}

}  // namespace bittrue
