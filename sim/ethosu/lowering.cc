#include "sim/ethosu/lowering.h"

#include "base/error.h"
#include "base/lists.h"
#include "formats/ethosu/containers.h"
#include "sim/ethosu/call_lowering.h"
#include "sim/ethosu/demands.h"
#include "sim/graph/graph.h"
#include "sim/tflite/tflite_model.h"

namespace bittrue::ethosu {
namespace {

class NpuLowering : public graph::Delegate {
 public:
  NpuLowering(const Parts& parts, const Naming& naming)
      : parts_(parts), plan_(*parts.plan), naming_(naming) {}

  void Begin(graph::Graph& graph) override {
    Program& program = graph.lowering().program;
    context_.emplace(
        CallContext{plan_, naming_, program, StepMaker(plan_, *parts_.routines, program)});
    context_->next_tensor_index = static_cast<int>(graph.subgraph().tensors.size());
    for (const TensorId id : program.inputs) StoreIfPlaced(graph, 0, id);
  }

  std::string_view operator_name() const override { return kOperatorName; }

  void Lower(graph::Graph& graph, int index) override {
    const int subgraph = static_cast<int>(&graph.subgraph() - plan_.model->subgraphs.data());
    const auto stream = plan_.streams.find({subgraph, index});
    if (stream == plan_.streams.end()) Refuse("a command stream in this subgraph is not supported");
    const Call& call = *stream->second.call;
    for (const Operation& op : stream->second.operations) context_->program.CountWork(WorkOf(op));
    for (const int tensor : OutputsOf(stream->second)) {
      graph::RequireSupported(*graph.value(tensor).stored);
      graph.Define(graph.value(tensor), graph.value(tensor).stored->info.shape);
    }
    if (graph.depth() == 0)
      return LowerCall(*context_, stream->second, parts_.assemblies->at(index));
    // Inside a loop or a branch, it is only part of the caller's layer.
    std::vector<Step>& steps = context_->program.steps;
    for (const int tensor : call.inputs) StoreIfPlaced(graph, subgraph, tensor);
    for (int i = 0; i < std::ssize(stream->second.operations); ++i) {
      const Operation& op = stream->second.operations[i];
      if (op.is_kernel() || op.is_transfer()) context_->steps.Run(stream->second, i, steps);
      context_->program.layers.back().basis =
          std::max(context_->program.layers.back().basis, op.basis);
    }
    for (const int tensor : call.outputs) {
      steps.push_back(context_->steps.Load(graph.value(tensor).id,
                                           plan_.layout.addresses.at({subgraph, tensor})));
    }
  }

  void BeforeOther(graph::Graph& /*graph*/, int index) override {
    LoadOverwritten(index);
    earlier_warnings_ = context_->program.warnings.size();
  }

  void AfterOther(graph::Graph& graph, int index) override {
    Program& program = context_->program;
    Layer& layer = program.layers.back();
    const auto label =
        naming_.labels.find({kGraphTensor, layer.outputs.empty() ? kNoTensor : layer.outputs[0]});
    const std::string in_file = Describe(layer);
    layer.index = label == naming_.labels.end() ? naming_.first_free_index + context_->next_number
                                                : label->second[0].index;
    ++context_->next_number;
    for (std::string& warning : std::span(program.warnings).subspan(earlier_warnings_)) {
      if (warning.starts_with(in_file)) warning.replace(0, in_file.size(), Describe(layer));
    }
    // It also takes on the steps that stored the model's inputs, if it comes first.
    layer.alone = {layer.first_step, program.steps.size()};
    layer.first_step = program.layers.size() > 1 ? program.layers.end()[-2].end_step : 0;
    for (const int tensor : graph.subgraph().operators[index].outputs) {
      if (StoreIfPlaced(graph, 0, tensor))
        context_->sites.tensors.push_back({program.layers.size() - 1, tensor, tensor});
    }
  }

  void End(graph::Graph& graph) override {
    Program& program = context_->program;
    LoadOverwritten(static_cast<int>(graph.subgraph().operators.size()));
    if (!program.layers.empty()) program.layers.back().end_step = program.steps.size();
    for (auto& [layer, steps] : context_->alone) {
      program.layers[layer].alone = {program.steps.size(), program.steps.size() + steps.size()};
      std::move(steps.begin(), steps.end(), std::back_inserter(program.steps));
    }
    if (naming_.source_tensors) UseSourceNames(program);
    program.renumbers_layers = true;
    ListFileTensors(program);
    program.memory_map =
        MapArena(parts_.plan, std::move(context_->sites), context_->steps.memory());
  }

  void Finish(ethosu::Lowered& lowered) {
    lowered.keys = context_->keys;
    lowered.memory = context_->steps.memory();
    lowered.position = [steps = context_->steps](Address address) {
      return steps.Position(address);
    };
  }

 private:
  // The CPU reads what the arena holds, which after a hazard is not what was written there.
  void LoadOverwritten(int reader) {
    const auto found = plan_.overwritten.find(reader);
    if (found == plan_.overwritten.end()) return;
    for (const int tensor : found->second) {
      if (context_->program.tensors[tensor].storage != Storage::kArena) continue;
      context_->program.steps.push_back(
          context_->steps.Load(tensor, plan_.layout.addresses.at({0, tensor})));
    }
  }

  bool StoreIfPlaced(graph::Graph& graph, int subgraph, int tensor) {
    const std::optional<Address> address = plan_.layout.AddressOf(subgraph, tensor);
    const graph::Value& value = graph.value(tensor);
    Program& program = context_->program;
    const Storage storage = program.tensors[value.id].storage;
    // A composite's argument may be a constant, which the runtime copies in like any other.
    const bool is_argument = storage == Storage::kConstant && value.stored->data.empty();
    if (!address || (storage != Storage::kArena && !is_argument)) return false;
    Require(program.info(value.id).bytes() == value.stored->info.bytes(),
            "tensor {} has room for {} in the arena, but is {}", tensor,
            Describe(value.stored->info), Describe(program.info(value.id)));
    program.steps.push_back(context_->steps.Store(value.id, *address));
    return true;
  }

  // Old files list scratch among the inputs, and a stream may list what a later one finishes.
  void ListFileTensors(Program& program) const {
    const graph::Subgraph& main = plan_.model->subgraphs[0];
    for (const int tensor : main.inputs) program.file_tensors[{-1, tensor}] = kNoTensor;
    for (const int k : plan_.layout.model_inputs)
      program.file_tensors[{-1, main.inputs[k]}] = main.inputs[k];
    for (int index = 0; index < std::ssize(main.operators); ++index) {
      const auto stream = plan_.streams.find({0, index});
      for (const int tensor : main.operators[index].outputs) {
        const bool is_whole =
            stream == plan_.streams.end() || stream->second.output_sources.contains(tensor);
        program.file_tensors[{index, tensor}] = is_whole ? tensor : kNoTensor;
      }
    }
  }

  // The compiled model's own tensor indices would clash with the source's.
  void UseSourceNames(Program& program) const {
    std::set<TensorId> shown;
    for (const Layer& layer : program.layers)
      shown.insert(layer.outputs.begin(), layer.outputs.end());
    for (int id = 0; id < std::ssize(plan_.model->subgraphs[0].tensors); ++id) {
      ProgramTensor& tensor = program.tensors[id];
      tensor.index = shown.contains(id) ? naming_.first_free_tensor + id : -1;
      const auto labels = naming_.labels.find({kGraphTensor, id});
      if (labels == naming_.labels.end()) continue;
      const Label& label =
          context_->npu_outputs.contains(id) ? labels->second.back() : labels->second.front();
      tensor.index = label.tensor_index;
      if (label.info && SizeOf(label.info->type) == SizeOf(tensor.info.type))
        tensor.info = *label.info;
    }
  }

  const Parts& parts_;
  const Plan& plan_;
  const Naming& naming_;
  std::optional<CallContext> context_;
  size_t earlier_warnings_ = 0;  // Than those of the operator on the CPU that is being lowered.
};

}  // namespace

Lowered Lower(const Parts& parts, const Naming& naming, const std::string& file,
              const CompileOptions& options) {
  const Plan& plan = *parts.plan;
  const graph::Subgraph& main = plan.model->subgraphs[0];
  std::map<int, Shape> inputs;
  for (const int k : plan.layout.model_inputs) inputs[k] = main.tensors[main.inputs[k]].info.shape;
  CompileOptions on_cpu = options;
  if (on_cpu.arithmetic.empty() && !plan.layout.own_scratch) on_cpu.arithmetic = "tflm";
  NpuLowering npu(parts, naming);
  Lowered lowered{parts, tflite::LowerModel(plan.model, file, inputs, on_cpu, &npu)};
  npu.Finish(lowered);
  Program& program = *lowered.program;
  program.owners.insert(program.owners.end(), {parts.plan, parts.assemblies, parts.routines});
  program.target = plan.layout.calls.begin()->second.payload.npu.name();
  Append(program.hazards, plan.hazards);
  if (plan.layout.own_scratch && plan.streams.size() > 1) program.memory_map.reset();
  program.states_ends = plan.model->extension == ".tflite";
  return lowered;
}

}  // namespace bittrue::ethosu
