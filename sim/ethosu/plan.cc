#include "sim/ethosu/plan.h"

#include "base/error.h"
#include "formats/ethosu/containers.h"
#include "sim/ethosu/decode.h"
#include "sim/ethosu/demands.h"
#include "sim/ethosu/ordering.h"
#include "sim/ethosu/parameters.h"
#include "sim/tflite/demands.h"

namespace bittrue::ethosu {
namespace {

class Planner {
 public:
  explicit Planner(Plan& plan) : plan_(plan), model_(*plan.model), history_(plan.history) {}

  void Walk() {
    const tflite::Subgraph& main = model_.subgraphs[0];
    for (const auto& [id, call] : plan_.layout.calls) {
      for (const int tensor : call.inputs) StartVariable({id.first, tensor});
    }
    for (const int k : plan_.layout.model_inputs) Store({0, main.inputs[k]}, "the model's input");
    for (int index = 0; index < std::ssize(main.operators); ++index) {
      const tflite::Operator& op = main.operators[index];
      const std::string name = fmt::format("operator {} ({})", index, op.name);
      for (const int tensor : op.inputs) CheckIntact(tensor, name);
      if (op.name == kOperatorName) {
        FollowCall({0, index});
        continue;
      }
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
    for (const int tensor : main.outputs) CheckIntact(tensor, "the application");
  }

 private:
  struct Writer {
    std::string name;
    std::optional<int64_t> offset;
    bool constant = false;
  };

  WriterId now() const { return static_cast<WriterId>(writers_.size()) - 1; }
  const tflite::Tensor& TensorOf(Id id) const {
    return model_.subgraphs[id.first].tensors[id.second];
  }
  bool IsConstant(WriterId id) const { return id == kTheFile || writers_[id].constant; }

  // Empty for a tensor that is not in the arena.
  ByteSet BytesOf(Id tensor) {
    ByteSet bytes;
    if (const auto address = plan_.layout.AddressOf(tensor.first, tensor.second)) {
      bytes.Add({*address, *address + static_cast<int64_t>(TensorOf(tensor).info.bytes())});
    }
    history_.Touch(bytes);
    return bytes;
  }

  void Store(Id tensor, const std::string& writer) {
    if (!plan_.layout.addresses.contains(tensor)) return;
    writers_.push_back({writer});
    history_.Write(BytesOf(tensor), now());
    if (tensor.first == 0) plan_.produced[tensor.second] = now();
  }

  void StartVariable(Id id) {
    const tflite::Tensor& tensor = TensorOf(id);
    if (!tensor.is_variable || !plan_.layout.addresses.contains(id)) return;
    plan_.carries_state = true;
    writers_.push_back({"the initial state"});
    history_.Write(BytesOf(id), now());
    if (tensor.info.type != ElementType::kInt8 || !tensor.info.quantized()) return;
    const auto zero_point = static_cast<uint8_t>(tensor.info.quantization.channels[0].zero_point);
    plan_.initial_state[plan_.layout.addresses.at(id)] = Bytes(tensor.info.bytes(), zero_point);
  }

  void CheckIntact(int tensor, const std::string& reader) {
    const auto produced = plan_.produced.find(tensor);
    if (produced == plan_.produced.end()) return;
    bool reported = false;
    history_.ForEachWriter(BytesOf({0, tensor}), [&](WriterId id, ByteSet::Interval bytes) {
      if (id <= produced->second || std::exchange(reported, true)) return;
      plan_.hazards.push_back(
          {"tensor_overwritten",
           fmt::format("{} overwrites tensor {}, at {}, before {} reads it", writers_[id].name,
                       tensor, DescribeAddress(bytes.first), reader),
           writers_[id].offset});
    });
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
      for (const int tensor : stream.call->inputs) {
        const Address start = plan_.layout.AddressOf(stream.id.first, tensor).value_or(INT64_MAX);
        const auto size = static_cast<int64_t>(TensorOf({stream.id.first, tensor}).info.bytes());
        if (interval.end <= start || interval.first - start >= size) continue;
        sources.tensors.insert(tensor);
        found = true;
      }
      sources.other |= !found;
    });
    return sources;
  }

  Bytes ReadParameters(const Operation& op, const Extent& extent, const Call& call) {
    ByteSet bytes;
    if (extent.bytes == 0 || bytes.Add(extent.region, extent.offset, extent.bytes)) return {};
    bool reported = false;
    history_.ForEachWriter(bytes, [&](WriterId id, ByteSet::Interval interval) {
      if (IsConstant(id) || std::exchange(reported, true)) return;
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
    if (constant)
      history_.ForEachWriter(accesses.data,
                             [&](WriterId id, ByteSet::Interval) { constant &= IsConstant(id); });
    if (!constant) return false;
    history_.SetContent(
        accesses.writes.intervals()[0].first,
        history_.Content(accesses.data.intervals()[0].first, transfer.bytes, call.constants));
    return true;
  }

  void FollowOperation(Stream& stream, size_t index, OrderingCheck& ordering) {
    Operation& op = stream.operations[index];
    const Call& call = *stream.call;
    writers_.push_back({op.Describe(), op.offset});
    if (!op.is_kernel() && !op.is_transfer()) return ordering.Wait(op);
    const Accesses accesses = AccessesOf(op, call.payload.npu, plan_.hazards);
    for (const ByteSet* bytes : {&accesses.data, &accesses.parameters, &accesses.writes})
      history_.Touch(*bytes);
    ordering.Issue(op, accesses);
    loader_.Load(
        op, call.payload.npu,
        [&](const Extent& extent) { return ReadParameters(op, extent, call); }, plan_.hazards);

    ByteSet unwritten;
    stream.sources[index] = SourcesOf(accesses.data, stream, unwritten);
    if (!unwritten.intervals().empty()) {
      const std::string message =
          fmt::format("the result depends on memory that nothing wrote: {} reads {}", op.Describe(),
                      DescribeAddress(unwritten.intervals()[0].first));
      plan_.unwritten_reads.push_back({{"unwritten_memory", message, op.offset}, unwritten});
    }
    stream.constant[index] = writers_.back().constant = MoveConstants(op, accesses, call);
    history_.Write(accesses.spoils, now());
    history_.Write(accesses.writes, now());
  }

  void FollowCall(Id id) {
    const Call& call = plan_.layout.calls.at(id);
    Stream& stream = plan_.streams[id] = {id, &call};
    const size_t earlier_hazards = plan_.hazards.size();
    const std::string place = DescribeCall(id);
    AtPlace(fmt::format("{} ({})", place, kOperatorName), [&] {
      stream.operations = DecodeStream(call.payload, call.regions, plan_.hazards);
      stream.sources.resize(stream.operations.size());
      stream.constant.resize(stream.operations.size());
      stream.first_writer = now() + 1;
      OrderingCheck ordering(call.payload.npu, plan_.hazards);
      for (size_t index = 0; index < stream.operations.size(); ++index) {
        AtPlace(stream.operations[index].Describe(),
                [&] { FollowOperation(stream, index, ordering); });
      }
    });
    // An input that nothing in the graph writes is a variable that Vela keeps in the arena.
    for (const int tensor : call.inputs) {
      plan_.carries_state |= id.first == 0 && plan_.layout.addresses.contains({0, tensor}) &&
                             !plan_.produced.contains(tensor);
    }
    for (const int tensor : call.outputs) {
      ByteSet unwritten;
      stream.output_sources[tensor] = SourcesOf(BytesOf({id.first, tensor}), stream, unwritten);
      if (id.first == 0) plan_.produced[tensor] = now();
      if (unwritten.intervals().empty()) continue;
      const std::string message = fmt::format(
          "the result depends on memory that nothing wrote: no command writes {}, which belongs to "
          "tensor {}",
          DescribeAddress(unwritten.intervals()[0].first), tensor);
      plan_.unwritten_reads.push_back({{"unwritten_memory", message}, unwritten});
    }
    for (size_t i = earlier_hazards; i < plan_.hazards.size() && plan_.layout.calls.size() > 1;
         ++i) {
      plan_.hazards[i].message.insert(0, "in " + place + ", ");
    }
  }

  Plan& plan_;
  const tflite::Model& model_;
  History& history_;
  std::vector<Writer> writers_ = {{"nothing"}};
  ParameterLoader loader_;
  std::set<int> followed_;
};

}  // namespace

std::shared_ptr<const Plan> MakePlan(std::shared_ptr<const tflite::Model> model) {
  auto plan = std::make_shared<Plan>();
  plan->model = std::move(model);
  plan->layout = ReadLayout(*plan->model);
  tflite::CheckCalls(*plan->model);
  CheckDemands(plan->layout);
  Planner(*plan).Walk();
  return plan;
}

}  // namespace bittrue::ethosu
