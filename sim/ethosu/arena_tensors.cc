#include "sim/ethosu/arena_tensors.h"

#include "base/error.h"
#include "formats/ethosu/containers.h"
#include "sim/ethosu/accesses.h"
#include "sim/ethosu/advice.h"

namespace bittrue::ethosu {

ArenaTensors::ArenaTensors(Plan& plan, Writers& writers)
    : plan_(plan), model_(*plan.model), history_(plan.history), writers_(writers) {
  FindReaders();
  for (const auto& [id, call] : plan.layout.calls) {
    for (const int tensor : call.inputs) StartVariable({id.first, tensor});
  }
}

void ArenaTensors::EndFrame() {
  while (!open_.empty()) Close(open_.begin()->first);
}

void ArenaTensors::BeginStream(const Stream& stream) {
  overruns_.clear();
  continued_ = ContinuedBy(stream);
  inputs_ = stream.call->inputs;
  std::erase_if(inputs_, [&](int tensor) {
    return continued_.contains(tensor) || (stream.id.first == 0 && nominal_.contains(tensor));
  });
}

const graph::Tensor& ArenaTensors::TensorOf(Id id) const {
  return model_.subgraphs[id.first].tensors[id.second];
}

ByteSet ArenaTensors::BytesOf(Id tensor) {
  ByteSet bytes;
  if (const auto address = plan_.layout.AddressOf(tensor.first, tensor.second)) {
    bytes.Add({*address, *address + static_cast<int64_t>(TensorOf(tensor).info.bytes())});
  }
  history_.Touch(bytes);
  return bytes;
}

// Also opens what the CPU reads from the arena though no operator lists it.
void ArenaTensors::FindReaders() {
  const graph::Subgraph& main = model_.subgraphs[0];
  std::set<int> listed(main.inputs.begin(), main.inputs.end());
  read_on_cpu_.insert(main.outputs.begin(), main.outputs.end());
  for (int index = 0; index < std::ssize(main.operators); ++index) {
    const graph::Operator& op = main.operators[index];
    for (const int tensor : op.inputs) last_reader_[tensor] = index;
    listed.insert(op.outputs.begin(), op.outputs.end());
    if (op.name != kOperatorName) read_on_cpu_.insert(op.inputs.begin(), op.inputs.end());
  }
  for (const int tensor : main.outputs) last_reader_[tensor] = INT32_MAX;
  for (const int tensor : read_on_cpu_) {
    if (listed.contains(tensor) || !plan_.layout.AddressOf(0, tensor)) continue;
    const graph::Tensor& stored = main.tensors[tensor];
    if (stored.data.empty() && !stored.is_variable && stored.info.elements() > 0) open_[tensor];
  }
}

void ArenaTensors::Store(Id tensor, const std::string& writer) {
  if (!plan_.layout.addresses.contains(tensor)) return;
  writers_.Add({writer});
  writers_.Write(BytesOf(tensor));
  if (tensor.first == 0) plan_.produced[tensor.second] = writers_.last();
}

void ArenaTensors::StartVariable(Id id) {
  const graph::Tensor& tensor = TensorOf(id);
  if (!tensor.is_variable || !plan_.layout.addresses.contains(id)) return;
  plan_.carries_state = true;
  writers_.Add({"the initial state"});
  writers_.Write(BytesOf(id));
  if (tensor.info.type != ElementType::kInt8 || !tensor.info.quantized()) return;
  const auto zero_point = static_cast<uint8_t>(tensor.info.quantization.channels[0].zero_point);
  plan_.initial_state[plan_.layout.addresses.at(id)] = Bytes(tensor.info.bytes(), zero_point);
}

void ArenaTensors::ReportOverwriting(WriterId writer, int tensor, Address address,
                                     const std::string& reader) {
  plan_.hazards.push_back(
      {"tensor_overwritten",
       fmt::format("{} overwrites tensor {}, at {}, before {} reads it", writers_[writer].name,
                   tensor, DescribeAddress(address), reader),
       writers_[writer].offset});
  plan_.hazards.back().advice = AdviceFor(plan_.hazards.back(), StreamOf(plan_, writer));
}

bool ArenaTensors::CheckIntact(int tensor, const std::string& reader) {
  const auto produced = plan_.produced.find(tensor);
  bool intact = true;
  if (produced == plan_.produced.end()) return intact;
  history_.ForEachWriter(BytesOf({0, tensor}), [&](WriterId id, ByteSet::Interval bytes) {
    if (id > produced->second && std::exchange(intact, false))
      ReportOverwriting(id, tensor, bytes.first, reader);
  });
  return intact;
}

void ArenaTensors::ReadOnCpu(const std::vector<int>& tensors, int reader, const std::string& name) {
  for (const int tensor : tensors) {
    // One that no operator lists is whatever the arena holds there.
    const bool is_unlisted = open_.contains(tensor) && open_[tensor].begun == kNobody;
    if (is_unlisted) plan_.produced[tensor] = writers_.last();
    Close(tensor);
    writers_.NoteLaterRead(BytesOf({0, tensor}), writers_.last() + 1);
    if (is_unlisted || !CheckIntact(tensor, name)) plan_.overwritten[reader].push_back(tensor);
  }
}

void ArenaTensors::NoteUnwrittenOutput(Id tensor, const Stream* stream, const ByteSet& unwritten) {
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

void ArenaTensors::Close(int tensor) {
  if (const auto open = open_.extract(tensor))
    NoteUnwrittenOutput({0, tensor}, open.mapped().owner, open.mapped().unwritten);
}

Sources ArenaTensors::SourcesOf(const ByteSet& bytes, const Stream& stream, ByteSet& unwritten) {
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

void ArenaTensors::CheckOverrun(const ByteSet& bytes, const std::string& reader) {
  std::optional<Hazard> overrun = writers_.FindOverrun(bytes, reader);
  if (overrun && overruns_.insert(overrun->offset).second)
    plan_.hazards.push_back(std::move(*overrun));
}

// The open tensors that this stream adds to, and that its operations must therefore not take for
// whole inputs.
std::set<int> ArenaTensors::ContinuedBy(const Stream& stream) {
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
void ArenaTensors::TakeOver(int tensor, Stream& stream, bool is_listed) {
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
  plan_.produced[tensor] = writers_.last();
  if (is_listed) CheckOverrun(bytes, "a later operator");
}

// What one stream leaves for another is listed by Vela 4.0 to 4.2 as a plain tensor in the arena,
// even if it is in NHCWB16 or in fast scratch. Such an entry says nothing about memory.
bool ArenaTensors::IsNominal(int tensor, const Stream& stream) {
  if (read_on_cpu_.contains(tensor)) return false;
  ByteSet others;
  for (const int other : stream.call->outputs) {
    if (other != tensor) others.Add(BytesOf({0, other}));
  }
  return !writers_.HasPlainResult(BytesOf({0, tensor}), others, stream.first_writer);
}

void ArenaTensors::EndStream(Stream& stream) {
  // An input that nothing in the graph writes is a variable that Vela keeps in the arena.
  for (const int tensor : stream.call->inputs) {
    plan_.carries_state |= stream.id.first == 0 && plan_.layout.addresses.contains({0, tensor}) &&
                           !plan_.produced.contains(tensor) && !nominal_.contains(tensor);
  }
  const std::set<int> listed(stream.call->outputs.begin(), stream.call->outputs.end());
  for (const int tensor : listed) {
    if (stream.id.first == 0) {
      if (plan_.produced.contains(tensor)) continue;
      (IsNominal(tensor, stream) ? nominal_ : continued_).insert(tensor);
      continue;
    }
    ByteSet unwritten;
    stream.output_sources[tensor] =
        SourcesOf(BytesOf({stream.id.first, tensor}), stream, unwritten);
    NoteUnwrittenOutput({stream.id.first, tensor}, &stream, unwritten);
  }
  if (stream.id.first != 0) return;
  for (const int tensor : continued_) {
    nominal_.erase(tensor);
    TakeOver(tensor, stream, listed.contains(tensor));
  }
  for (const Sources& sources : stream.sources) {
    for (const int tensor : sources.tensors) Close(tensor);
  }
}

}  // namespace bittrue::ethosu
