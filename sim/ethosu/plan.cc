#include "sim/ethosu/plan.h"

#include "base/error.h"
#include "formats/ethosu/containers.h"
#include "sim/ethosu/advice.h"
#include "sim/ethosu/decode.h"
#include "sim/ethosu/demands.h"
#include "sim/ethosu/modes.h"
#include "sim/ethosu/ordering.h"
#include "sim/ethosu/parameters.h"
#include "sim/ethosu/writers.h"
#include "sim/tflite/demands.h"

namespace bittrue::ethosu {
namespace {

class Planner {
 public:
  explicit Planner(Plan& plan)
      : plan_(plan), model_(*plan.model), history_(plan.history), writers_(plan.history) {}

  void Walk() {
    const tflite::Subgraph& main = model_.subgraphs[0];
    FindReaders();
    for (const auto& [id, call] : plan_.layout.calls) {
      for (const int tensor : call.inputs) StartVariable({id.first, tensor});
    }
    for (const int k : plan_.layout.model_inputs) Store({0, main.inputs[k]}, "the model's input");
    for (int index = 0; index < std::ssize(main.operators); ++index) {
      const tflite::Operator& op = main.operators[index];
      const std::string name = fmt::format("operator {} ({})", index, op.name);
      if (op.name == kOperatorName) {
        for (const int tensor : op.inputs) CheckIntact(tensor, name);
        FollowCall({0, index});
        continue;
      }
      ReadOnCpu(op.inputs, index, name);
      FollowCallees(op);
      // Vela gives the two sides of a reshape one address, and writing the one spares the other.
      const bool reshapes =
          (op.name == "RESHAPE" || op.name == "SQUEEZE" || op.name == "EXPAND_DIMS") &&
          !op.inputs.empty();
      for (const int tensor : op.outputs) {
        const auto address = plan_.layout.AddressOf(0, tensor);
        const bool aliased =
            reshapes && address && address == plan_.layout.AddressOf(0, op.inputs[0]);
        aliased ? static_cast<void>(plan_.produced[tensor] = now()) : Store({0, tensor}, name);
      }
    }
    ReadOnCpu(main.outputs, static_cast<int>(main.operators.size()), "the application");
    while (!open_.empty()) Close(open_.begin()->first);
  }

 private:
  // A tensor of the main graph that streams write, and that nothing has read yet.
  struct OpenTensor {
    Stream* owner = nullptr;  // The last that wrote some of it.
    WriterId begun = kNobody;
    ByteSet holes, unwritten;
  };

  WriterId now() const { return writers_.last(); }
  const tflite::Tensor& TensorOf(Id id) const {
    return model_.subgraphs[id.first].tensors[id.second];
  }

  // Empty for a tensor that is not in the arena.
  ByteSet BytesOf(Id tensor) {
    ByteSet bytes;
    if (const auto address = plan_.layout.AddressOf(tensor.first, tensor.second)) {
      bytes.Add({*address, *address + static_cast<int64_t>(TensorOf(tensor).info.bytes())});
    }
    history_.Touch(bytes);
    return bytes;
  }

  // Also opens what the CPU reads from the arena though no operator lists it.
  void FindReaders() {
    const tflite::Subgraph& main = model_.subgraphs[0];
    std::set<int> listed(main.inputs.begin(), main.inputs.end());
    read_on_cpu_.insert(main.outputs.begin(), main.outputs.end());
    for (int index = 0; index < std::ssize(main.operators); ++index) {
      const tflite::Operator& op = main.operators[index];
      for (const int tensor : op.inputs) last_reader_[tensor] = index;
      listed.insert(op.outputs.begin(), op.outputs.end());
      if (op.name != kOperatorName) read_on_cpu_.insert(op.inputs.begin(), op.inputs.end());
    }
    for (const int tensor : main.outputs) last_reader_[tensor] = INT32_MAX;
    for (const int tensor : read_on_cpu_) {
      if (listed.contains(tensor) || !plan_.layout.AddressOf(0, tensor)) continue;
      const tflite::Tensor& stored = main.tensors[tensor];
      if (stored.data.empty() && !stored.is_variable && stored.info.elements() > 0) open_[tensor];
    }
  }

  void Store(Id tensor, const std::string& writer) {
    if (!plan_.layout.addresses.contains(tensor)) return;
    writers_.Add({writer});
    writers_.Write(BytesOf(tensor));
    if (tensor.first == 0) plan_.produced[tensor.second] = now();
  }

  void StartVariable(Id id) {
    const tflite::Tensor& tensor = TensorOf(id);
    if (!tensor.is_variable || !plan_.layout.addresses.contains(id)) return;
    plan_.carries_state = true;
    writers_.Add({"the initial state"});
    writers_.Write(BytesOf(id));
    if (tensor.info.type != ElementType::kInt8 || !tensor.info.quantized()) return;
    const auto zero_point = static_cast<uint8_t>(tensor.info.quantization.channels[0].zero_point);
    plan_.initial_state[plan_.layout.addresses.at(id)] = Bytes(tensor.info.bytes(), zero_point);
  }

  void ReportOverwriting(WriterId writer, int tensor, Address address, const std::string& reader) {
    plan_.hazards.push_back(
        {"tensor_overwritten",
         fmt::format("{} overwrites tensor {}, at {}, before {} reads it", writers_[writer].name,
                     tensor, DescribeAddress(address), reader),
         writers_[writer].offset});
    plan_.hazards.back().advice = AdviceFor(plan_.hazards.back(), StreamOf(plan_, writer));
  }

  bool CheckIntact(int tensor, const std::string& reader) {
    const auto produced = plan_.produced.find(tensor);
    bool intact = true;
    if (produced == plan_.produced.end()) return intact;
    history_.ForEachWriter(BytesOf({0, tensor}), [&](WriterId id, ByteSet::Interval bytes) {
      if (id > produced->second && std::exchange(intact, false))
        ReportOverwriting(id, tensor, bytes.first, reader);
    });
    return intact;
  }

  void ReadOnCpu(const std::vector<int>& tensors, int reader, const std::string& name) {
    for (const int tensor : tensors) {
      // One that no operator lists is whatever the arena holds there.
      const bool is_unlisted = open_.contains(tensor) && open_[tensor].begun == kNobody;
      if (is_unlisted) plan_.produced[tensor] = now();
      Close(tensor);
      writers_.NoteLaterRead(BytesOf({0, tensor}), now() + 1);
      if (is_unlisted || !CheckIntact(tensor, name)) plan_.overwritten[reader].push_back(tensor);
    }
  }

  void NoteUnwrittenOutput(Id tensor, const Stream* stream, const ByteSet& unwritten) {
    if (unwritten.intervals().empty()) return;
    const std::string message = fmt::format(
        "the result depends on memory that nothing wrote: no command writes {}, which belongs to "
        "tensor {}",
        DescribeAddress(unwritten.intervals()[0].first), tensor.second);
    Hazard hazard{"unwritten_memory", message};
    const ArenaTensor placed{TensorOf(tensor).info, plan_.layout.addresses.at(tensor)};
    hazard.advice = AdviceFor(hazard, stream, &placed);
    plan_.unwritten_reads.push_back({std::move(hazard), unwritten});
  }

  void Close(int tensor) {
    if (const auto open = open_.extract(tensor))
      NoteUnwrittenOutput({0, tensor}, open.mapped().owner, open.mapped().unwritten);
  }

  // Each subgraph is followed once. Its tensors meet the arena only where the NPU uses them.
  void FollowCallees(const tflite::Operator& caller) {
    for (const int subgraph : caller.options.subgraphs) {
      if (subgraph == 0 || !followed_.insert(subgraph).second) continue;
      const tflite::Subgraph& graph = model_.subgraphs[subgraph];
      for (int index = 0; index < std::ssize(graph.operators); ++index) {
        const auto call = plan_.layout.calls.find({subgraph, index});
        if (call == plan_.layout.calls.end()) {
          FollowCallees(graph.operators[index]);
          continue;
        }
        for (const int tensor : call->second.inputs)
          Store({subgraph, tensor}, fmt::format("subgraph {}", subgraph));
        FollowCall(call->first);
      }
    }
  }

  Sources SourcesOf(const ByteSet& bytes, const Stream& stream, ByteSet& unwritten) {
    Sources sources;
    history_.ForEachWriter(bytes, [&](WriterId id, ByteSet::Interval interval) {
      if (id == kNobody) unwritten.Add(interval);
      if (id >= stream.first_writer) sources.operations.insert(id - stream.first_writer);
      if (id <= kNobody || id >= stream.first_writer) return;
      bool found = false;
      for (const int tensor : inputs_) {
        const Address start = plan_.layout.AddressOf(stream.id.first, tensor).value_or(INT64_MAX);
        const auto size = static_cast<int64_t>(TensorOf({stream.id.first, tensor}).info.bytes());
        if (interval.end <= start || interval.first - start >= size) continue;
        sources.tensors.insert(tensor);
        found = true;
      }
      if (found) return;
      sources.other |= StreamOf(plan_, id) == nullptr;
      if (!sources.other) sources.earlier.insert(id);
    });
    return sources;
  }

  void CheckOverrun(const ByteSet& bytes, const std::string& reader) {
    std::optional<Hazard> overrun = writers_.FindOverrun(bytes, reader);
    if (overrun && overruns_.insert(overrun->offset).second)
      plan_.hazards.push_back(std::move(*overrun));
  }

  Bytes ReadParameters(const Operation& op, const Extent& extent, const Call& call) {
    ByteSet bytes;
    if (extent.bytes == 0 || bytes.Add(extent.region, extent.offset, extent.bytes)) return {};
    bool reported = false;
    history_.ForEachWriter(bytes, [&](WriterId id, ByteSet::Interval interval) {
      if (id > kNobody) writers_[id].is_read = writers_[id].gives_parameters = true;
      if (writers_.IsConstant(id) || std::exchange(reported, true)) return;
      plan_.hazards.push_back(
          {id == kNobody ? "unwritten_memory" : "parameters_overwritten",
           fmt::format("{} takes weights, scales or a table from {}, which {}", op.Describe(),
                       DescribeAddress(interval.first),
                       id == kNobody ? "nothing wrote" : writers_[id].name + " has overwritten"),
           op.offset, writers_[id].offset});
    });
    return ToBytes(
        history_.Content(extent.region.start + extent.offset, extent.bytes, call.constants));
  }

  // A plain transfer of constants is carried out, so that later operations can read them.
  bool MoveConstants(const Operation& op, const Accesses& accesses, const Call& call) {
    const Transfer& transfer = op.transfer;
    bool constant = op.is_transfer() && !transfer.indices && transfer.rows == 1 &&
                    transfer.columns == 1 && !accesses.data.intervals().empty() &&
                    !accesses.writes.intervals().empty();
    if (constant) {
      history_.ForEachWriter(accesses.data, [&](WriterId id, ByteSet::Interval) {
        constant &= writers_.IsConstant(id);
      });
    }
    if (!constant) return false;
    history_.SetContent(
        accesses.writes.intervals()[0].first,
        history_.Content(accesses.data.intervals()[0].first, transfer.bytes, call.constants));
    return true;
  }

  void FollowOperation(Stream& stream, size_t index, OrderingCheck& ordering) {
    Operation& op = stream.operations[index];
    const Call& call = *stream.call;
    writers_.Add({op.Describe(), op.offset});
    if (!op.is_kernel() && !op.is_transfer()) return ordering.Wait(op);
    writers_[now()].writes_bricks = op.is_kernel() && op.output.bricks;
    const Accesses accesses = AccessesOf(op, call.payload.npu, plan_.hazards);
    for (const ByteSet* bytes : {&accesses.data, &accesses.parameters, &accesses.writes})
      history_.Touch(*bytes);
    ordering.Issue(op, accesses);
    loader_.Load(
        op, call.payload.npu,
        [&](const Extent& extent) { return ReadParameters(op, extent, call); }, plan_.hazards);
    for (const std::string& mode : ModesOf(op, call.payload.npu))
      op.basis = std::max(op.basis, BasisOf(mode));

    ByteSet unwritten;
    stream.sources[index] = SourcesOf(accesses.data, stream, unwritten);
    writers_.NoteLaterRead(accesses.data, stream.first_writer);
    bool reads_constants = false;
    for (const int source : stream.sources[index].operations) {
      writers_[stream.first_writer + source].is_read = true;
      reads_constants |= stream.constant[source];
    }
    if (reads_constants) CheckOverrun(accesses.data, op.Describe());
    if (!unwritten.intervals().empty()) {
      const std::string message =
          fmt::format("the result depends on memory that nothing wrote: {} reads {}", op.Describe(),
                      DescribeAddress(unwritten.intervals()[0].first));
      Hazard hazard{"unwritten_memory", message, op.offset};
      hazard.advice = AdviceFor(hazard, &stream);
      plan_.unwritten_reads.push_back({std::move(hazard), unwritten});
    }
    stream.constant[index] = writers_[now()].constant = MoveConstants(op, accesses, call);
    history_.Write(accesses.spoils, now());
    writers_.Write(accesses.writes);
  }

  // The open tensors that this stream adds to, and that its operations must therefore not take for
  // whole inputs.
  std::set<int> ContinuedBy(const Stream& stream) {
    std::set<int> continued;
    if (stream.id.first != 0 || open_.empty()) return continued;
    ByteSet writes;
    std::vector<Hazard> found_later;
    for (const Operation& op : stream.operations) {
      if (!op.is_kernel() && !op.is_transfer()) continue;
      AtPlace(op.Describe(),
              [&] { writes.Add(AccessesOf(op, stream.call->payload.npu, found_later).writes); });
    }
    for (const auto& [tensor, open] : open_) {
      const bool is_needed_later = last_reader_.at(tensor) > stream.id.second;
      if (open.owner == nullptr ||
          writes.FirstShared(is_needed_later ? BytesOf({0, tensor}) : open.holes))
        continued.insert(tensor);
    }
    return continued;
  }

  // The stream has run, and is now the last to have written this tensor of the main graph.
  void TakeOver(int tensor, Stream& stream, bool is_listed) {
    OpenTensor& open = open_[tensor];
    if (open.owner != nullptr) open.owner->output_sources.erase(tensor);
    if (last_reader_.at(tensor) <= stream.id.second) {
      open_.erase(tensor);  // It was whole only inside this stream.
      return;
    }
    const ByteSet bytes = BytesOf({0, tensor});
    bool may_write = is_listed || open.begun == kNobody;
    history_.ForEachWriter(bytes, [&](WriterId id, ByteSet::Interval interval) {
      if (id < stream.first_writer || may_write || open.holes.Contains(interval)) return;
      ReportOverwriting(id, tensor, interval.first, "a later operator");
      may_write = true;
    });
    if (is_listed && open.begun == kNobody) open.begun = stream.first_writer;
    open.owner = &stream;
    open.holes = writers_.HolesIn(bytes, open.begun);
    stream.output_sources[tensor] = SourcesOf(bytes, stream, open.unwritten = {});
    plan_.produced[tensor] = now();
    if (is_listed) CheckOverrun(bytes, "a later operator");
  }

  // What one stream leaves for another is listed by Vela 4.0 to 4.2 as a plain tensor in the arena,
  // even if it is in NHCWB16 or in fast scratch. Such an entry says nothing about memory.
  bool IsNominal(int tensor, const Stream& stream) {
    if (read_on_cpu_.contains(tensor)) return false;
    ByteSet others;
    for (const int other : stream.call->outputs) {
      if (other != tensor) others.Add(BytesOf({0, other}));
    }
    return !writers_.HasPlainResult(BytesOf({0, tensor}), others, stream.first_writer);
  }

  void FindOutputs(Stream& stream, std::set<int> continued) {
    const std::set<int> listed(stream.call->outputs.begin(), stream.call->outputs.end());
    for (const int tensor : listed) {
      if (stream.id.first == 0) {
        if (plan_.produced.contains(tensor)) continue;
        (IsNominal(tensor, stream) ? nominal_ : continued).insert(tensor);
        continue;
      }
      ByteSet unwritten;
      stream.output_sources[tensor] =
          SourcesOf(BytesOf({stream.id.first, tensor}), stream, unwritten);
      NoteUnwrittenOutput({stream.id.first, tensor}, &stream, unwritten);
    }
    if (stream.id.first != 0) return;
    for (const int tensor : continued) {
      nominal_.erase(tensor);
      TakeOver(tensor, stream, listed.contains(tensor));
    }
    for (const Sources& sources : stream.sources) {
      for (const int tensor : sources.tensors) Close(tensor);
    }
  }

  void FollowCall(Id id) {
    const Call& call = plan_.layout.calls.at(id);
    Stream& stream = plan_.streams[id] = {id, &call};
    const size_t earlier_hazards = plan_.hazards.size();
    const std::string place = DescribeCall(id);
    std::set<int> continued;
    overruns_.clear();
    AtPlace(fmt::format("{} ({})", place, kOperatorName), [&] {
      stream.operations = DecodeStream(call.payload, call.regions, plan_.hazards);
      stream.sources.resize(stream.operations.size());
      stream.constant.resize(stream.operations.size());
      stream.first_writer = now() + 1;
      continued = ContinuedBy(stream);
      inputs_ = call.inputs;
      std::erase_if(inputs_, [&](int tensor) {
        return continued.contains(tensor) || (id.first == 0 && nominal_.contains(tensor));
      });
      OrderingCheck ordering(call.payload.npu, plan_.hazards);
      for (size_t index = 0; index < stream.operations.size(); ++index) {
        AtPlace(stream.operations[index].Describe(),
                [&] { FollowOperation(stream, index, ordering); });
      }
    });
    // An input that nothing in the graph writes is a variable that Vela keeps in the arena.
    for (const int tensor : call.inputs) {
      plan_.carries_state |= id.first == 0 && plan_.layout.addresses.contains({0, tensor}) &&
                             !plan_.produced.contains(tensor) && !nominal_.contains(tensor);
    }
    FindOutputs(stream, std::move(continued));
    for (size_t i = earlier_hazards; i < plan_.hazards.size(); ++i) {
      Hazard& hazard = plan_.hazards[i];
      hazard.advice = AdviceFor(hazard, &stream);
      if (plan_.layout.calls.size() > 1) hazard.message.insert(0, "in " + place + ", ");
    }
  }

  Plan& plan_;
  const tflite::Model& model_;
  History& history_;
  Writers writers_;
  ParameterLoader loader_;
  std::set<int> followed_;
  std::map<int, int> last_reader_;  // By tensor of the main graph: an operator's index.
  std::set<int> read_on_cpu_, nominal_;
  std::map<int, OpenTensor> open_;
  // Of the stream being followed: its whole inputs, and the transfers that were reported.
  std::vector<int> inputs_;
  std::set<std::optional<int64_t>> overruns_;
};

}  // namespace

std::vector<int> OutputsOf(const Stream& stream) {
  std::vector<int> outputs;
  std::set<int> left;
  for (const auto& [tensor, sources] : stream.output_sources) left.insert(tensor);
  for (const int tensor : stream.call->outputs) {
    if (left.erase(tensor) > 0) outputs.push_back(tensor);
  }
  outputs.insert(outputs.end(), left.begin(), left.end());
  return outputs;
}

const Stream* StreamOf(const Plan& plan, WriterId writer) {
  for (const auto& [id, stream] : plan.streams) {
    const int64_t index = writer - stream.first_writer;
    if (id.first == 0 && index >= 0 && index < std::ssize(stream.operations)) return &stream;
  }
  return nullptr;
}

std::shared_ptr<const Plan> MakePlan(std::shared_ptr<const tflite::Model> model) {
  auto plan = std::make_shared<Plan>();
  plan->model = std::move(model);
  plan->layout = ReadLayout(*plan->model);
  tflite::CheckCalls(*plan->model);
  CheckDemands(plan->layout);
  Planner(*plan).Walk();
  for (Hazard& hazard : plan->hazards) {
    if (hazard.advice.empty()) hazard.advice = AdviceFor(hazard);
  }
  return plan;
}

}  // namespace bittrue::ethosu
