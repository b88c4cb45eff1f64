#include "sim/ethosu/call_lowering.h"

#include "base/error.h"
#include "layers/movement.h"
#include "sim/ethosu/formula.h"

namespace bittrue::ethosu {
namespace {

// A layer in the making: an assembly, an output of the call, or both.
struct Result {
  const Assembly* assembly = nullptr;
  std::optional<int> output;
  std::vector<Label> labels;
  std::vector<TensorId> tensors;  // One for each label.
  bool is_layer = false;          // It has been added to the program.

  bool is_joined() const { return !output && assembly->kind == Assembly::Kind::kJoined; }
};

}  // namespace

class CallLowering {
 public:
  CallLowering(CallContext& context, const Stream& stream)
      : context_(context),
        program_(context.program),
        stream_(stream),
        operations_(stream.operations),
        pieces_(operations_.size()) {
    for (const Operation& op : operations_)
      numbers_.push_back(op.is_kernel() ? context.next_number++
                                        : std::max(context.next_number - 1, 0));
  }

  void Lower(const std::vector<Assembly>& assemblies) {
    for (int i = 0; i < std::ssize(assemblies); ++i) {
      if (std::optional<Result> result = Choose(assemblies[i], {stream_.id.second, i})) {
        Result& kept = inner_.emplace_back(std::move(*result));
        for (const Piece& piece : kept.assembly->pieces)
          pieces_[piece.operation].emplace_back(&kept, &piece);
      }
    }
    for (int index = 0; index < std::ssize(operations_); ++index) {
      if (!operations_[index].is_kernel() && !operations_[index].is_transfer()) continue;
      Collect(index, true);
      context_.steps.Run(stream_, index, program_.steps);
      unclaimed_.push_back(index);
      Collect(index, false);
    }
    AddWholeLayers(true);
    for (const int tensor : OutputsOf(stream_)) AddOutput(tensor, assemblies);
    if ((program_.layers.empty() ? 0 : program_.layers.back().end_step) < program_.steps.size())
      PushLayer(
          {context_.naming.first_free_index + std::max(context_.next_number - 1, 0), "ETHOS_U"});
  }

 private:
  Address AddressOf(int tensor) const { return context_.plan.layout.addresses.at({0, tensor}); }

  std::vector<Label> LabelsOf(Key key, int operation, const char* name) const {
    const auto found = context_.naming.labels.find(key);
    if (found != context_.naming.labels.end()) return found->second;
    const int number = operation < 0 ? context_.next_number : numbers_[operation];
    return {{context_.naming.first_free_index + number,
             name != nullptr ? name : NameByEffect(operations_[operation])}};
  }

  TensorId AddTensor(const Label& label, TensorInfo own) {
    if (!label.name.empty()) own.name = label.name;
    return program_.AddTensor({label.info.value_or(own),
                               label.info ? label.tensor_index : context_.next_tensor_index++,
                               Storage::kArena});
  }

  std::optional<Result> Choose(const Assembly& assembly, Key key) {
    using enum Naming::Choice;
    const Naming::Choice choice = context_.naming.choice;
    const bool wanted = choice == kAll ||
                        (choice == kComputed && assembly.kind == Assembly::Kind::kComputed) ||
                        context_.naming.labels.contains(key);
    if (!wanted || assembly.output) return std::nullopt;
    const int first = assembly.pieces[0].operation;
    Result result{
        &assembly, std::nullopt,
        LabelsOf(key, first, assembly.kind == Assembly::Kind::kJoined ? "JOIN" : nullptr)};
    const TensorInfo own{operations_[first].Describe(),
                         assembly.type(),
                         {1, assembly.height, assembly.width, assembly.depth}};
    for (const Label& label : result.labels) result.tensors.push_back(AddTensor(label, own));
    context_.keys[result.tensors[0]] = key;
    return result;
  }

  void Collect(int operation, bool before) {
    for (const auto& [result, piece] : pieces_[operation]) {
      if (result->is_joined() != before) continue;
      // The operations of one task are neighbours among the pieces, and are collected together.
      const int last = context_.steps.LastOfTask(stream_, operation);
      if (!before && operation != last) continue;
      const Piece* first = piece;
      while (first != result->assembly->pieces.data() &&
             context_.steps.LastOfTask(stream_, first[-1].operation) == last)
        --first;
      program_.steps.push_back(context_.steps.Collect(stream_, result->tensors[0],
                                                      *result->assembly, {first, piece + 1}));
      if (piece != &result->assembly->pieces.back()) continue;
      Sources own;
      for (const Piece& each : result->assembly->pieces) own.operations.insert(each.operation);
      whole_.emplace_back(result, Ancestors(before ? stream_.sources[operation] : own, *result));
      AddWholeLayers(false);
    }
  }

  // A layer follows those that it reads. In a cascade it may be whole before them, if it does not
  // need their last rows.
  void AddWholeLayers(bool at_the_end) {
    const auto is_ready = [&](const std::pair<Result*, Sources>& entry) {
      return std::ranges::all_of(entry.second.operations, [&](int operation) {
        const auto* other = OtherLayerAt(operation, *entry.first);
        return other == nullptr || other->first->is_layer;
      });
    };
    while (!whole_.empty()) {
      auto next = std::ranges::find_if(whole_, is_ready);
      if (next == whole_.end() && !at_the_end) return;
      if (next == whole_.end()) next = whole_.begin();
      Result& result = *next->first;
      if (!result.is_joined()) {
        context_.sites.assemblies.push_back(
            {program_.layers.size(), result.tensors[0], result.assembly, stream_.first_writer});
      }
      AddLayers(result, next->second);
      result.is_layer = true;
      whole_.erase(next);
    }
  }

  void AddOutput(int tensor, const std::vector<Assembly>& assemblies) {
    const auto whole = std::find_if(assemblies.begin(), assemblies.end(),
                                    [&](const Assembly& a) { return a.output == tensor; });
    const Sources& sources = stream_.output_sources.at(tensor);
    Result result{whole == assemblies.end() ? nullptr : &*whole, tensor};
    result.labels =
        result.assembly != nullptr
            ? LabelsOf({kGraphTensor, tensor}, whole->pieces[0].operation, nullptr)
            : LabelsOf({kGraphTensor, tensor},
                       sources.operations.empty() ? -1 : *sources.operations.rbegin(), "OUTPUT");
    for (size_t i = 0; i + 1 < result.labels.size(); ++i)
      result.tensors.push_back(AddTensor(result.labels[i], program_.info(tensor)));
    if (!result.labels[0].name.empty()) program_.tensors[tensor].info.name = result.labels[0].name;
    result.tensors.push_back(tensor);
    context_.npu_outputs.insert(tensor);
    program_.steps.push_back(context_.steps.Load(result.tensors[0], AddressOf(tensor)));
    context_.sites.tensors.push_back({program_.layers.size(), result.tensors[0], tensor});
    AddLayers(result, Ancestors(sources, result));
  }

  // The other layer whose output this operation writes, if any.
  const std::pair<Result*, const Piece*>* OtherLayerAt(int operation, const Result& self) const {
    for (const auto& entry : pieces_[operation]) {
      if (entry.first != &self && !entry.first->is_joined()) return &entry;
    }
    return nullptr;
  }

  // All that `last` needs, back to other layers' outputs.
  Sources Ancestors(Sources last, const Result& self) const {
    std::vector<int> open(last.operations.begin(), last.operations.end());
    while (!open.empty()) {
      const int operation = open.back();
      open.pop_back();
      if (OtherLayerAt(operation, self) != nullptr) continue;
      const Sources& sources = stream_.sources[operation];
      last.tensors.insert(sources.tensors.begin(), sources.tensors.end());
      last.earlier.insert(sources.earlier.begin(), sources.earlier.end());
      last.other |= sources.other;
      for (const int source : sources.operations) {
        if (last.operations.insert(source).second) open.push_back(source);
      }
    }
    return last;
  }

  // Alone, a layer replays its own operations in the stream's order. In place of the operations
  // that made its inputs, the given values are written.
  void Replay(const Sources& needed, const Result& result, Layer& layer) const {
    std::vector<Step>& alone = context_.alone[program_.layers.size()];
    layer.isolable &= !needed.other;
    for (const int tensor : needed.tensors) {
      if (program_.tensors[tensor].storage != Storage::kArena) continue;
      layer.inputs.push_back(tensor);
      alone.push_back(context_.steps.Store(tensor, AddressOf(tensor)));
    }
    std::set<int> tasks;
    for (const int operation : needed.operations) {
      if (const auto* other = OtherLayerAt(operation, result)) {
        layer.inputs.push_back(other->first->tensors[0]);
        alone.push_back(context_.steps.Inject(stream_, other->first->tensors[0],
                                              *other->first->assembly, *other->second));
        continue;
      }
      // A task runs once. Each operation still has a step, by which `verify` reckons its cost.
      const int task = context_.steps.LastOfTask(stream_, operation);
      alone.push_back(tasks.insert(task).second ? context_.steps.RunAlone(stream_, operation)
                                                : Step{{[](const Operands&) {}}});
      layer.basis = std::max(layer.basis, operations_[operation].basis);
      if (context_.sites.layer_of_writer
              .try_emplace(stream_.first_writer + operation, program_.layers.size())
              .second) {
        layer.macs += operations_[operation].macs();
      }
      for (const auto& [owner, piece] : pieces_[operation]) {
        if (owner == &result)
          alone.push_back(
              context_.steps.Collect(stream_, result.tensors[0], *result.assembly, {piece, 1}));
      }
    }
  }

  // The same for the parts of its inputs that earlier streams wrote.
  void ReplayEarlier(std::set<WriterId> writers, const Result& result, Layer& layer) const {
    std::vector<std::pair<const CallLowering*, Sources>> calls;
    while (!writers.empty()) {
      const Stream& stream = *StreamOf(context_.plan, *writers.rbegin());
      Sources own;
      for (auto id = writers.lower_bound(stream.first_writer); id != writers.end();
           id = writers.erase(id))
        own.operations.insert(*id - stream.first_writer);
      const CallLowering* call = context_.calls.at(stream.id).get();
      writers.merge(calls.emplace_back(call, call->Ancestors(own, result)).second.earlier);
    }
    for (auto call = calls.rbegin(); call != calls.rend(); ++call)
      call->first->Replay(call->second, result, layer);
  }

  // A layer that runs nothing only gathers what others wrote.
  Formula FormulaOfLayer(const Result& result, const Sources& needed) const {
    const bool computes =
        result.assembly != nullptr && result.assembly->kind != Assembly::Kind::kJoined;
    std::set<int> own;
    for (size_t i = 0; computes && i < result.assembly->pieces.size(); ++i)
      own.insert(result.assembly->pieces[i].operation);
    const auto is_accounted_for = [&](int operation) {
      return own.contains(operation) || stream_.constant[operation] ||
             OtherLayerAt(operation, result) != nullptr;
    };
    if (!needed.earlier.empty() || !std::ranges::all_of(needed.operations, is_accounted_for))
      return {};
    if (!computes) return {.copies = true};
    const auto is_constant = [&](int tensor) {
      return program_.tensors[tensor].storage != Storage::kArena;
    };
    return FormulaOf(
        stream_, *result.assembly,
        std::ranges::any_of(needed.operations, [&](int i) { return stream_.constant[i]; }) ||
            std::ranges::any_of(needed.tensors, is_constant));
  }

  void AddLayers(const Result& result, const Sources& needed) {
    const TensorId output = result.tensors[0];
    Layer layer{.index = result.labels[0].index, .op = result.labels[0].op, .outputs = {output}};
    layer.module = result.labels[0].module;
    layer.weight_digest = result.assembly == nullptr ? 0 : result.assembly->weight_digest;
    ReplayEarlier(needed.earlier, result, layer);
    Replay(needed, result, layer);
    // One that the source does not name may hold more than its last operation.
    if (context_.naming.source_tensors && !result.labels[0].info && layer.macs > 0 &&
        result.assembly != nullptr && operations_[result.assembly->pieces[0].operation].macs() == 0)
      layer.op.insert(0, "CONV+");
    if (context_.plan.carries_state) {
      const auto is_state = [&](int tensor) {
        return program_.tensors[tensor].storage == Storage::kState;
      };
      layer.spoils_state = std::exchange(layer.isolable, false) && needed.earlier.empty() &&
                           std::ranges::none_of(needed.tensors, is_state);
    }
    std::vector<Step>& alone = context_.alone[program_.layers.size()];
    if (result.is_joined())
      alone.push_back(
          context_.steps.Collect(stream_, output, *result.assembly, result.assembly->pieces));
    if (result.output) alone.push_back(context_.steps.Load(output, AddressOf(*result.output)));
    const std::set<TensorId> inputs(layer.inputs.begin(), layer.inputs.end());
    layer.inputs.assign(inputs.begin(), inputs.end());
    if (result.assembly != nullptr)
      layer.describe = Describer(program_, stream_, *result.assembly, layer);
    layer.formula = FormulaOfLayer(result, needed);
    PushLayer(std::move(layer));

    for (size_t i = 1; i < result.labels.size(); ++i) {
      const TensorId from = result.tensors[i - 1];
      const TensorId to = result.tensors[i];
      program_.steps.push_back({ReferenceKernel(PlainCopy(program_.info(to).bytes())),
                                {from},
                                {to},
                                std::nullopt,
                                !result.output});
      PushLayer({.index = result.labels[i].index,
                 .op = result.labels[i].op,
                 .inputs = {from},
                 .outputs = {to},
                 .reshapes = true,
                 .formula = {.copies = true},
                 .module = result.labels[i].module});
    }
  }

  void PushLayer(Layer layer) {
    // Transfers of weights and tables belong to the layer that they precede.
    for (const int operation : std::exchange(unclaimed_, {})) {
      context_.sites.layer_in_progress[stream_.first_writer + operation] = program_.layers.size();
    }
    program_.AddLayer(std::move(layer));
  }

  CallContext& context_;
  Program& program_;
  const Stream& stream_;
  const std::vector<Operation>& operations_;
  std::vector<int> numbers_;
  std::deque<Result> inner_;
  std::vector<std::vector<std::pair<Result*, const Piece*>>> pieces_;  // By operation.
  std::vector<std::pair<Result*, Sources>> whole_;  // With all that they need; no layers yet.
  std::vector<int> unclaimed_;
};

void LowerCall(CallContext& context, const Stream& stream,
               const std::vector<Assembly>& assemblies) {
  const auto call = context.calls[stream.id] = std::make_shared<CallLowering>(context, stream);
  call->Lower(assemblies);
}

}  // namespace bittrue::ethosu
