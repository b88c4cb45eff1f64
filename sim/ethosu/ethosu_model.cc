#include "sim/ethosu/ethosu_model.h"

#include <algorithm>
#include <random>
#include <set>

#include "base/error.h"
#include "formats/ethosu/containers.h"
#include "formats/executorch/parts.h"
#include "sim/ethosu/lowering.h"
#include "sim/ethosu/modes.h"
#include "sim/graph/graph.h"
#include "sim/sample_inputs.h"
#include "sim/unsupported.h"

namespace bittrue::ethosu {
namespace {

// An int8 variable starts at its zero point. Vela's raw output keeps that in a pickle, if at all.
bool IsUnknownVariable(const graph::Tensor& tensor) {
  return tensor.is_variable && tensor.info.type == ElementType::kInt8 && !tensor.info.quantized();
}

bool HasUnknownVariables(const graph::Model& model) {
  return std::ranges::any_of(model.subgraphs[0].tensors, IsUnknownVariable);
}

// A copy whose variables have the zero points of the source's variables of their size. Where those
// differ among themselves, a variable stays unknown.
std::shared_ptr<const graph::Model> WithVariablesOf(
    const Program& source, const std::shared_ptr<const graph::Model>& model) {
  const std::shared_ptr<graph::Model> copy = graph::EditableCopy(model);
  for (graph::Tensor& tensor : copy->subgraphs[0].tensors) {
    if (!IsUnknownVariable(tensor)) continue;
    std::set<int32_t> zero_points;
    for (const ProgramTensor& other : source.tensors) {
      const TensorInfo& info = other.info;
      if (other.storage != Storage::kState || info.type != ElementType::kInt8 ||
          !info.quantized() || info.elements() != tensor.info.elements())
        continue;
      zero_points.insert(info.quantization.channels[0].zero_point);
      tensor.info.quantization = info.quantization;
    }
    if (zero_points.size() != 1) tensor.info.quantization = {};
  }
  return copy;
}

// The outputs of one frame, with noise or zeros in the memory that nothing writes.
std::vector<Bytes> OutputsWith(const Lowered& lowered, std::span<const UnwrittenRead> reads,
                               int seed) {
  const std::shared_ptr<const Program> program = BeforeStop(lowered.program, 1);
  Session session(program);
  std::mt19937 noise(seed);
  for (const UnwrittenRead& read : reads) {
    for (const ByteSet::Interval& interval : read.bytes.intervals()) {
      const auto bytes =
          session.Writable(lowered.memory)
              .subspan(lowered.position(interval.first), interval.end - interval.first);
      std::generate(bytes.begin(), bytes.end(), std::ref(noise));
    }
  }
  SampleInputs(program, 1).Feed(0, session);
  std::vector<Bytes> outputs;
  // Layers show a dependence that a saturated output may hide.
  session.Run([&](size_t layer) {
    for (const TensorId id : program->layers[layer].outputs)
      outputs.push_back(ToBytes(session.Read(id)));
  });
  return outputs;
}

// Vela often reads such memory harmlessly, say to multiply it by zero. Only a trial can tell.
std::vector<Hazard> UnwrittenMemoryHazards(const Plan& plan, const Lowered& outputs_only) {
  const std::span reads(plan.unwritten_reads);
  const auto matters =
      [&, clean = OutputsWith(outputs_only, {}, 0)](std::span<const UnwrittenRead> some) {
        return OutputsWith(outputs_only, some, 1) != clean ||
               OutputsWith(outputs_only, some, 2) != clean;
      };
  if (!matters(reads)) return {};
  // Bisects for the first read that matters.
  size_t harmless = 0;
  for (size_t harmful = reads.size(); harmful - harmless > 1;) {
    const size_t middle = (harmless + harmful) / 2;
    (matters(reads.first(middle)) ? harmful : harmless) = middle;
  }
  return {reads[harmless].hazard};
}

std::vector<Fact> FactsOf(const Plan& plan) {
  const Payload& payload = plan.layout.calls.begin()->second.payload;
  const graph::Subgraph& main = plan.model->subgraphs[0];
  const auto place = [&](const char* role, size_t k, int tensor) {
    const std::optional<Address> address = plan.layout.AddressOf(0, tensor);
    if (!address || (plan.layout.own_scratch && plan.streams.size() > 1))
      return fmt::format("{} {}: placed by the runtime", role, k);
    return fmt::format("{} {}: region {}, offset {}", role, k,
                       plan.layout.Counterpart(SpaceOf(*address)), OffsetOf(*address));
  };
  std::vector<std::string> places, on_cpu;
  for (size_t k = 0; k < plan.layout.model_inputs.size(); ++k)
    places.push_back(place("input", k, main.inputs[plan.layout.model_inputs[k]]));
  for (size_t k = 0; k < main.outputs.size(); ++k)
    places.push_back(place("output", k, main.outputs[k]));
  for (const graph::Operator& op : main.operators) {
    if (op.name != kOperatorName) on_cpu.push_back(op.name);
  }
  return {{"npu", "NPU", payload.npu.name()},
          {"architecture", "Architecture", payload.architecture},
          {"payload", "Driver payload", payload.format},
          {"cores", "Cores", payload.npu.cores()},
          {"shram_bytes", "SHRAM bytes per core", payload.npu.shram_kib * 1024},
          {"command_streams", "Command streams", std::ssize(plan.streams)},
          {"arena_bytes", "Arena bytes (region 1)", plan.peak_arena_bytes()},
          {"sram_bytes", "Dedicated SRAM bytes (region 2)", plan.fast_scratch_bytes()},
          {"placement", "Placement", places},
          {"cpu_operators", "Operators on the CPU", on_cpu}};
}

void ListUnconfirmedModes(const Plan& plan, Program& program) {
  std::map<std::string, std::string> first_users;
  for (const auto& [id, stream] : plan.streams) {
    for (const Operation& op : stream.operations) {
      if (op.basis == Basis::kConfirmed) continue;
      for (const std::string& mode : ModesOf(op, stream.call->payload.npu)) {
        if (BasisOf(mode) != Basis::kConfirmed) first_users.try_emplace(mode, op.Describe());
      }
    }
  }
  std::vector<std::string> modes;
  for (const auto& [mode, user] : first_users) {
    modes.push_back(fmt::format("{} ({})", mode, Name(BasisOf(mode))));
    if (BasisOf(mode) != Basis::kAssumed) continue;
    program.warnings.push_back(
        fmt::format("{} uses an NPU feature whose behaviour is assumed: {}", user, mode));
  }
  program.facts.push_back(
      {"unconfirmed_modes", "NPU features whose simulation is not confirmed", modes});
}

class EthosuModel : public Model {
 public:
  EthosuModel(std::shared_ptr<const graph::Model> model, const api::ModelOptions& options,
              std::shared_ptr<const Model> source)
      : model_(std::move(model)),
        layout_(ReadLayout(*model_)),
        file_(options.model),
        debug_database_(options.debug_db),
        modules_(options.modules),
        source_(std::move(source)) {
    Require(options.input_shapes.empty(), "a compiled model's shapes are fixed");
  }

  std::shared_ptr<const graph::Model> stored_graph() const override { return model_; }

  std::unique_ptr<ModelEditor> MakeEditor(const CompileOptions& options) const override {
    return ethosu::MakeEditor(Dissect(options));
  }

  std::vector<TensorInfo> inputs() const override {
    const graph::Subgraph& main = model_->subgraphs[0];
    std::vector<TensorInfo> infos;
    for (const int k : layout_.model_inputs) {
      InFile(file_, [&] { graph::RequireSupported(main.tensors[main.inputs[k]]); });
      infos.push_back(main.tensors[main.inputs[k]].info);
    }
    return infos;
  }

  std::shared_ptr<const Program> Compile(const CompileOptions& options) const override {
    return Dissect(options).program;
  }

  Lowered Dissect(const CompileOptions& options) const {
    return InFile(file_, [&] {
      std::shared_ptr<const graph::Model> model = WithVariables(options);
      if (options.drops_lost_outputs) model = executorch::WithoutLostOutputs(model);
      Parts parts{MakePlan(model)};
      const Plan& plan = *parts.plan;
      auto assemblies = std::make_shared<Assemblies>();
      for (const auto& [id, stream] : plan.streams) {
        if (id.first == 0) (*assemblies)[id.second] = Assemble(plan, stream);
      }
      parts.assemblies = assemblies;
      parts.routines = MakeRoutines(plan, *assemblies, options.kernels);

      const Naming naming = ChooseNames(parts, options);
      Lowered lowered = Lower(parts, naming, file_, options);
      const std::shared_ptr<Program>& program = lowered.program;
      program->facts = FactsOf(plan);
      program->hazards.insert(program->hazards.end(), naming.hazards.begin(), naming.hazards.end());
      if (HasUnknownVariables(*model)) {
        program->steps[0].only_when_observed = false;
        program->steps[0].kernel.run = [](const Operands&) {
          Refuse(
              "the file does not say what its variables start at. Give the model that it was "
              "compiled from with --source, or compile to .tflite");
        };
      } else if (!plan.unwritten_reads.empty()) {
        const auto found =
            UnwrittenMemoryHazards(plan, Lower(parts, {Naming::Choice::kLabelled}, file_, options));
        program->hazards.insert(program->hazards.end(), found.begin(), found.end());
      }
      ListUnconfirmedModes(plan, *program);
      return lowered;
    });
  }

  bool keeps_order_of_ends() const override { return !model_->metadata.contains(kAnyOrder); }

  std::vector<std::string> Disassemble() const override {
    std::vector<std::string> lines;
    for (const auto& [id, call] : layout_.calls) {
      lines.push_back(fmt::format("Subgraph {}, operator {}: {} bytes for {}", id.first, id.second,
                                  call.payload.stream.size(), call.payload.npu.name()));
      const Payload& payload = call.payload;
      for (const Command& command :
           InFile(file_, [&] { return ReadCommands(payload.stream, payload.npu); })) {
        lines.push_back(ethosu::Disassemble(command, payload.npu));
      }
    }
    return lines;
  }

 private:
  Naming ChooseNames(const Parts& parts, const CompileOptions& options) const {
    if (options.all_intermediates) return {Naming::Choice::kAll};
    if (source_) {
      CompileOptions reference = options;
      reference.arithmetic.clear();
      Lowered all = Lower(parts, {Naming::Choice::kAll}, file_, options);
      // Layers pair up by their values, which a runtime's defect on the CPU changes.
      if (std::ranges::any_of(all.program->layers, [](auto& one) { return !one.defect.empty(); }))
        all = Lower(parts, {Naming::Choice::kAll}, file_, reference);
      return NameBySource(source_->Compile(reference), all.program, all.keys);
    }
    if (debug_database_.empty()) return {};
    return InFile(debug_database_, [&] {
      return NameByDatabase(ReadDebugDatabase(ReadFile(debug_database_)), *parts.plan,
                            *parts.assemblies, modules_);
    });
  }

  std::shared_ptr<const graph::Model> WithVariables(CompileOptions options) const {
    if (!HasUnknownVariables(*model_)) return model_;
    options.arithmetic.clear();
    const std::shared_ptr<const Program> source =
        source_ ? source_->Compile(options) : options.counterpart;
    return source ? WithVariablesOf(*source, model_) : model_;
  }

  std::shared_ptr<const graph::Model> model_;
  Layout layout_;
  std::string file_, debug_database_, modules_;
  std::shared_ptr<const Model> source_;
};

}  // namespace

std::unique_ptr<Model> MakeModel(std::shared_ptr<const graph::Model> model,
                                 const api::ModelOptions& options,
                                 std::shared_ptr<const Model> source) {
  return std::make_unique<EthosuModel>(std::move(model), options, std::move(source));
}

}  // namespace bittrue::ethosu
