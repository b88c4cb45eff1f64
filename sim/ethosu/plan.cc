#include "sim/ethosu/plan.h"

#include <functional>

#include "base/error.h"
#include "formats/ethosu/containers.h"
#include "sim/ethosu/advice.h"
#include "sim/ethosu/arena_tensors.h"
#include "sim/ethosu/decode.h"
#include "sim/ethosu/demands.h"
#include "sim/ethosu/modes.h"
#include "sim/ethosu/ordering.h"
#include "sim/graph/demands.h"

namespace bittrue::ethosu {
namespace {

using ExtentReader = std::function<Bytes(const Extent&)>;

constexpr size_t kRecordBytes = 10;

// A signed bias, an unsigned multiplier, then a shift. How many bytes each has varies.
void ReadRecord(const uint8_t* record, const Npu& npu, int accumulator_bits, int64_t& bias,
                Scale& scale) {
  const int bias_bytes = !npu.is_u85() ? 5 : accumulator_bits == 32 ? 4 : 6;
  const int multiplier_bytes = bias_bytes == 6 ? 2 : 4;
  const int unused = 64 - 8 * bias_bytes;
  bias = (LoadAt<int64_t>(record) << unused) >> unused;
  scale.multiplier = multiplier_bytes == 2 ? LoadAt<uint16_t>(record + bias_bytes)
                                           : LoadAt<uint32_t>(record + bias_bytes);
  scale.shift = record[bias_bytes + multiplier_bytes] & 63;
}

// Two cores take the channels in turn, each from a stream of its own.
void LoadRecords(Operation& op, const Npu& npu, const ExtentReader& read,
                 std::vector<Hazard>& hazards) {
  const int streams = static_cast<int>(op.scale_streams.size());
  op.bias.resize(op.depth);
  op.scales.resize(op.depth, op.scales[0]);
  for (int stream = 0; stream < streams; ++stream) {
    const Extent& extent = op.scale_streams[stream];
    const size_t wanted = DivideUp(op.depth - stream, streams) * kRecordBytes;
    if (std::cmp_less(extent.bytes, wanted)) {
      hazards.push_back(
          {"scale_stream_length",
           fmt::format(
               "{} needs {} bytes of scale records, but the command at offset {} gives it {}",
               op.Describe(), wanted, extent.set_at, extent.bytes),
           op.offset, extent.set_at});
    }
    Bytes records = read(extent);
    records.resize(wanted);
    for (int channel = stream; channel < op.depth; channel += streams) {
      ReadRecord(&records[channel / streams * kRecordBytes], npu, op.accumulator_bits,
                 op.bias[channel], op.scales[channel]);
    }
  }
}

class Planner {
 public:
  explicit Planner(Plan& plan)
      : plan_(plan), model_(*plan.model), history_(plan.history), writers_(plan.history) {}

  void Walk() {
    const graph::Subgraph& main = model_.subgraphs[0];
    for (const int k : plan_.layout.model_inputs)
      tensors_.Store({0, main.inputs[k]}, "the model's input");
    for (int index = 0; index < std::ssize(main.operators); ++index) {
      const graph::Operator& op = main.operators[index];
      const std::string name = fmt::format("operator {} ({})", index, op.name);
      if (op.name == kOperatorName) {
        for (const int tensor : op.inputs) tensors_.CheckIntact(tensor, name);
        FollowCall({0, index});
        continue;
      }
      tensors_.ReadOnCpu(op.inputs, index, name);
      FollowCallees(op);
      // Vela gives the two sides of a reshape one address, and writing the one spares the other.
      const bool reshapes =
          (op.name == "RESHAPE" || op.name == "SQUEEZE" || op.name == "EXPAND_DIMS") &&
          !op.inputs.empty();
      for (const int tensor : op.outputs) {
        const auto address = plan_.layout.AddressOf(0, tensor);
        const bool aliased =
            reshapes && address && address == plan_.layout.AddressOf(0, op.inputs[0]);
        aliased ? static_cast<void>(plan_.produced[tensor] = writers_.last())
                : tensors_.Store({0, tensor}, name);
      }
    }
    tensors_.ReadOnCpu(main.outputs, static_cast<int>(main.operators.size()), "the application");
    tensors_.EndFrame();
    NoteWhatOutlasts();
  }

 private:
  void NoteWhatOutlasts() {
    std::vector<bool> remains(writers_.last() + 1);
    ByteSet all;
    for (int space = kArena; space < kSpaces; ++space)
      all.Add({AddressIn(space), AddressIn(space, history_.size(space))});
    history_.ForEachWriter(all, [&](WriterId id, ByteSet::Interval) { remains[id] = true; });
    for (auto& [id, stream] : plan_.streams) {
      for (int index = 0; index < std::ssize(stream.operations); ++index) {
        const WriterId writer = stream.first_writer + index;
        stream.outlasts.push_back(remains[writer] || writers_[writer].is_read_later);
      }
      for (const auto& [tensor, sources] : stream.output_sources) {
        for (const int index : sources.operations) stream.outlasts[index] = true;
      }
    }
  }

  // Each subgraph is followed once. Its tensors meet the arena only where the NPU uses them.
  void FollowCallees(const graph::Operator& caller) {
    for (const int subgraph : caller.options.subgraphs) {
      if (subgraph == 0 || !followed_.insert(subgraph).second) continue;
      const graph::Subgraph& graph = model_.subgraphs[subgraph];
      for (int index = 0; index < std::ssize(graph.operators); ++index) {
        const auto call = plan_.layout.calls.find({subgraph, index});
        if (call == plan_.layout.calls.end()) {
          FollowCallees(graph.operators[index]);
          continue;
        }
        for (const int tensor : call->second.inputs)
          tensors_.Store({subgraph, tensor}, fmt::format("subgraph {}", subgraph));
        FollowCall(call->first);
      }
    }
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

  // Reads its weights, scale records and table from memory as it is when the operation is issued.
  // Adds a hazard for a stream that does not fit the operation.
  void LoadParameters(Operation& op, const Call& call) {
    const Npu& npu = call.payload.npu;
    const auto read = [&](const Extent& extent) { return ReadParameters(op, extent, call); };
    if (op.activation.table_extent) {
      op.activation.table = read(*op.activation.table_extent);
      op.activation.table.resize(op.activation.table_extent->bytes);
    }
    if (!op.scale_streams.empty()) LoadRecords(op, npu, read, plan_.hazards);
    if (op.weight_streams.empty()) return;

    std::vector<Bytes> streams(op.weight_streams.size());
    std::transform(op.weight_streams.begin(), op.weight_streams.end(), streams.begin(), read);
    auto& [key, weights] = *decoded_.try_emplace({op.layout, std::move(streams)}).first;
    if (!weights)
      weights = std::make_shared<const Weights>(
          ReadWeights({key.second.begin(), key.second.end()}, op.layout, npu));
    op.weights = weights;
    if (weights->fault.empty()) return;
    const int64_t set_at = op.weight_streams[0].set_at;
    plan_.hazards.push_back(
        {"weight_stream_length",
         fmt::format("{}: the weight stream that the command at offset {} gives it {}. "
                     "This is a fault of the compiler, or a damaged file",
                     op.Describe(), set_at, weights->fault),
         op.offset, set_at});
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
    writers_[writers_.last()].writes_bricks = op.is_kernel() && op.output.bricks;
    const Accesses accesses = AccessesOf(op, call.payload.npu, plan_.hazards);
    for (const ByteSet* bytes : {&accesses.data, &accesses.parameters, &accesses.writes})
      history_.Touch(*bytes);
    ordering.Issue(op, accesses);
    LoadParameters(op, call);
    for (const std::string& mode : ModesOf(op, call.payload.npu))
      op.basis = std::max(op.basis, BasisOf(mode));

    ByteSet unwritten;
    const Sources& sources = stream.sources[index] =
        tensors_.SourcesOf(accesses.data, stream, unwritten);
    if (sources.other || !sources.tensors.empty() || !sources.earlier.empty())
      writers_.NoteLaterRead(accesses.data, stream.first_writer);
    bool reads_constants = false;
    for (const int source : sources.operations) {
      writers_[stream.first_writer + source].is_read = true;
      reads_constants |= stream.constant[source];
    }
    if (reads_constants) tensors_.CheckOverrun(accesses.data, op.Describe());
    if (!unwritten.intervals().empty()) {
      const std::string message =
          fmt::format("the result depends on memory that nothing wrote: {} reads {}", op.Describe(),
                      DescribeAddress(unwritten.intervals()[0].first));
      Hazard hazard{"unwritten_memory", message, op.offset};
      hazard.advice = AdviceFor(hazard, &stream);
      plan_.unwritten_reads.push_back({std::move(hazard), unwritten});
    }
    stream.constant[index] = writers_[writers_.last()].constant = MoveConstants(op, accesses, call);
    history_.Write(accesses.spoils, writers_.last());
    writers_.Write(accesses.writes);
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
      stream.first_writer = writers_.last() + 1;
      tensors_.BeginStream(stream);
      OrderingCheck ordering(call.payload.npu, plan_.hazards);
      for (size_t index = 0; index < stream.operations.size(); ++index) {
        AtPlace(stream.operations[index].Describe(),
                [&] { FollowOperation(stream, index, ordering); });
      }
    });
    tensors_.EndStream(stream);
    for (size_t i = earlier_hazards; i < plan_.hazards.size(); ++i) {
      Hazard& hazard = plan_.hazards[i];
      hazard.advice = AdviceFor(hazard, &stream);
      if (plan_.layout.calls.size() > 1) hazard.message.insert(0, "in " + place + ", ");
    }
  }

  Plan& plan_;
  const graph::Model& model_;
  History& history_;
  Writers writers_;
  ArenaTensors tensors_{plan_, writers_};
  // By content, since Vela moves weights about and reuses their addresses.
  std::map<std::pair<WeightLayout, std::vector<Bytes>>, std::shared_ptr<const Weights>> decoded_;
  std::set<int> followed_;
};

}  // namespace

int64_t Plan::peak_arena_bytes() const {
  if (!layout.own_scratch) return arena_bytes();
  int64_t peak = 0;
  for (const auto& [id, call] : layout.calls) peak = std::max(peak, call.regions[1].size);
  return peak;
}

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

std::shared_ptr<const Plan> MakePlan(std::shared_ptr<const graph::Model> model) {
  auto plan = std::make_shared<Plan>();
  plan->model = std::move(model);
  plan->layout = ReadLayout(*plan->model);
  graph::CheckCalls(*plan->model);
  CheckDemands(plan->layout);
  Planner(*plan).Walk();
  for (Hazard& hazard : plan->hazards) {
    if (hazard.advice.empty()) hazard.advice = AdviceFor(hazard);
  }
  return plan;
}

}  // namespace bittrue::ethosu
