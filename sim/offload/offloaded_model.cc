#include "sim/offload/offloaded_model.h"

#include <algorithm>

#include "base/lists.h"
#include "base/text.h"
#include "formats/onnx/reader.h"
#include "sim/c7x/c7x_model.h"
#include "sim/c7x/lowering.h"
#include "sim/model_editor.h"
#include "sim/offload/handover.h"
#include "sim/onnx/onnx_model.h"
#include "sim/tflite/tflite_model.h"
#include "sim/unsupported.h"

namespace bittrue::c7x {
namespace {

// A board runs the CPU's operators with optimised kernels, which round otherwise than the
// reference.
constexpr ErrorBound kOtherFloatKernel{0, 1e-4, true}, kOtherIntegerKernel{2, 0, true};

class NetDelegate : public graph::Delegate {
 public:
  NetDelegate(const Partition& partition, bool cpu_is_known)
      : offloads_(partition.offloads), cpu_is_known_(cpu_is_known) {}

  std::string_view operator_name() const override { return kOffloadOperator; }

  void Begin(graph::Graph& graph) override {
    const graph::Subgraph& source = graph.subgraph();
    for (const int tensor : source.inputs) names_.insert(source.tensors[tensor].info.name);
    for (const graph::Operator& op : source.operators) {
      for (const int tensor : op.outputs) names_.insert(source.tensors[tensor].info.name);
    }
  }

  void Lower(graph::Graph& graph, int index) override {
    const std::vector<int>& outputs = graph.subgraph().operators[index].outputs;
    const Offload& offload = *std::ranges::find(offloads_, outputs, &Offload::outputs);
    const Subgraph& subgraph = offload.subgraph;
    if (!subgraph.net || !subgraph.descriptor) Fail("it has no net");
    Program& program = graph.lowering().program;
    WarnOfStyle(*subgraph.net, program);
    const size_t first_tensor = program.tensors.size();
    LowerWithEnds(graph, offload, *subgraph.net, *subgraph.descriptor);
    for (size_t id = first_tensor; id < program.tensors.size(); ++id)
      SetApart(program.tensors[id], offload);
    offloaded_.push_back(fmt::format("subgraph '{}': {}, as layers {}-{}", subgraph.files.name,
                                     FormatRanges("node", offload.nodes), offload.first_index,
                                     offload.first_index + std::ssize(subgraph.net->layers) - 1));
  }

  void AfterOther(graph::Graph& graph, int /*index*/) override {
    Program& program = graph.lowering().program;
    bittrue::Layer& layer = program.layers.back();
    on_cpu_.push_back(fmt::format("{} ({})", layer.index, layer.op));
    const bool is_exact =
        layer.traits.moves_values || layer.traits.measures || layer.outputs.empty() ||
        (layer.traits.growth == Traits::Growth::kNone && layer.macs == 0 && !layer.traits.pools &&
         !layer.traits.classifies && !program.info(layer.outputs[0]).quantized());
    if (cpu_is_known_ || is_exact || layer.unmodelled || layer.basis == Basis::kUnsupported) return;
    const TensorInfo& output = program.info(layer.outputs[0]);
    if (output.type == ElementType::kFloat32) {
      layer.unmodelled = kOtherFloatKernel;
    } else if (output.quantized()) {
      layer.unmodelled = kOtherIntegerKernel;
    }
  }

  void End(graph::Graph& graph) override {
    Program& program = graph.lowering().program;
    // The tensors inside a subgraph have given way to the net's.
    for (ProgramTensor& tensor : program.tensors) {
      if (tensor.storage == Storage::kNone) tensor.index = -1;
    }
    program.facts = {{"offloaded", "On the C7x", offloaded_},
                     {"cpu_operators", "Operators on the CPU", on_cpu_}};
  }

 private:
  // Each data layer of the net becomes a handover.
  static void LowerWithEnds(graph::Graph& graph, const Offload& offload, const Net& net,
                            const Descriptor& descriptor) {
    const Subgraph& subgraph = offload.subgraph;
    Program& program = graph.lowering().program;
    std::vector<TensorId> inputs;
    for (size_t k = 0; k < offload.inputs.size(); ++k) {
      const graph::Value& value = graph.value(offload.inputs[k]);
      const int id = descriptor.inputs[k].tensor.id;
      graph::RequireSupported(*value.stored);
      inputs.push_back(program.AddTensor(TensorOf(subgraph, net, id)));
      AddHandover(program, offload.first_index + net.layers[net.producers.at(id)].index, value.id,
                  inputs.back(), Toward::kNet);
    }
    const size_t first_layer = program.layers.size(), first_warning = program.warnings.size();
    const std::vector<TensorId> outputs = InFile(subgraph.files.net.value_or(Path()).string(), [&] {
      return LowerNet(subgraph, net, inputs, program);
    });
    for (bittrue::Layer& layer : std::span(program.layers).subspan(first_layer))
      layer.index += offload.first_index;
    for (std::string& warning : std::span(program.warnings).subspan(first_warning))
      warning = fmt::format("in subgraph '{}', {}", subgraph.files.name, warning);
    for (size_t k = 0; k < outputs.size(); ++k) {
      graph::Value& value = graph.value(offload.outputs[k]);
      graph::RequireSupported(*value.stored);
      // Converters leave the shapes of a custom operator's outputs out.
      const Shape& stored = value.stored->info.shape;
      const int64_t elements = program.info(outputs[k]).elements();
      graph.Define(value, stored.empty() && elements > 1 ? CheckedShape({elements}) : stored);
      const auto closing = std::ranges::find_if(net.layers, [&](const Layer& layer) {
        return !layer.output && layer.inputs[0] == descriptor.outputs[k].tensor.id;
      });
      AddHandover(program, offload.first_index + closing->index, value.id, outputs[k],
                  Toward::kCpu);
    }
  }

  // It keeps a name of the source's that no other tensor has. Any other gets its subgraph's in
  // front.
  void SetApart(ProgramTensor& tensor, const Offload& offload) {
    if (tensor.index < 0) return;
    if (offload.subgraph.NameOf(tensor.index).empty() || !names_.insert(tensor.info.name).second)
      tensor.info.name =
          fmt::format("subgraph_{}/{}", offload.subgraph.files.name, tensor.info.name);
    tensor.index += offload.first_index;
  }

  const std::vector<Offload>& offloads_;
  bool cpu_is_known_;
  std::set<std::string> names_;
  std::vector<std::string> offloaded_, on_cpu_;
};

}  // namespace

OffloadedModel::OffloadedModel(const api::ModelOptions& options,
                               const std::shared_ptr<const graph::Model>& source)
    : file_(options.model), source_file_(options.source) {
  InFile(file_, [&] {
    RefuseOptionsOfOtherModels(options);
    partition_ = std::make_shared<const Partition>(ReadPartition(file_, source));
  });
}

std::vector<TensorInfo> OffloadedModel::inputs() const {
  const graph::Subgraph& main = partition_->graph->subgraphs[0];
  return Mapped(main.inputs, [&](int tensor) {
    InFile(source_file_, [&] { graph::RequireSupported(main.tensors[tensor]); });
    return main.tensors[tensor].info;
  });
}

std::shared_ptr<const Program> OffloadedModel::Compile(const CompileOptions& options) const {
  const graph::Subgraph& main = partition_->graph->subgraphs[0];
  CompileOptions on_cpu = options;
  if (Lowercase(on_cpu.arithmetic) == kTarget) on_cpu.arithmetic.clear();
  NetDelegate delegate(*partition_, !on_cpu.arithmetic.empty());
  const std::shared_ptr<Program> program = InFile(source_file_, [&] {
    Require(uses_cpu() || on_cpu.arithmetic.empty(),
            "no operator stays on the CPU, so the only arithmetic is {}, and not '{}'", kTarget,
            options.arithmetic);
    const auto lower = onnx::IsModel(*partition_->graph) ? onnx::LowerModel : tflite::LowerModel;
    return lower(partition_->graph, file_, graph::InputShapes(main), on_cpu, &delegate);
  });
  if (program->stops_at && !options.marks_unsupported)
    InFile(file_, [&] { Refuse("{}", DescribeStop(*program)); });
  program->target = kTarget;
  if (on_cpu.arithmetic.empty()) program->arithmetic = kTarget;
  if (!uses_cpu()) program->arithmetics = {program->arithmetic};
  program->can_be_cut = false;
  program->owners.push_back(partition_);
  program->files = partition_->read;
  program->files.emplace_back(source_file_);
  Append(program->files, partition_->graph->files);
  Append(program->warnings, partition_->warnings);
  return program;
}

std::unique_ptr<ModelEditor> OffloadedModel::MakeEditor(const CompileOptions& /*options*/) const {
  Refuse("a model for {} cannot be probed or cut into layers", kTarget);
}

}  // namespace bittrue::c7x
