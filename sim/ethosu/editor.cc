
#include "sim/tflite/editor.h"

#include <algorithm>

#include "base/error.h"
#include "formats/ethosu/containers.h"
#include "sim/ethosu/layout.h"
#include "sim/ethosu/lowering.h"
#include "sim/ethosu/stream_editing.h"

namespace bittrue::ethosu {
namespace {

constexpr size_t kOffsetsHeader = 3;  // Words: a version and two counts.

[[noreturn]] void RefuseSeveralStreams() {
  Refuse("a range of layers must lie in one command stream, or wholly on the CPU");
}

// Finds room for new tensors behind all that the model uses.
class Placer {
 public:
  Placer(const Plan& plan, const Call& call) : separate_(call.payload.separate_io) {
    for (const int space : {kInputs, kOutputs}) ends_[space] = plan.history.size(space);
    start_ = OffsetOf(call.regions[1].start);
    ends_[kArena] = plan.layout.own_scratch ? start_ + call.regions[1].size : plan.arena_bytes();
  }

  int64_t scratch_bytes() const { return ends_.at(kArena) - start_; }
  // From the start of the arena, where the scratch tensor need not start.
  int64_t ArenaOffset(const Place& place) const { return place.offset + (separate_ ? 0 : start_); }

  // `space` counts only where inputs and outputs have regions of their own.
  Place Add(Space space, const TensorInfo& tensor) {
    if (!separate_) space = kArena;
    const auto offset = RoundUp<int64_t>(ends_[space], 16);
    ends_[space] = offset + static_cast<int64_t>(tensor.bytes());
    return {space, offset - (separate_ ? 0 : start_)};  // These spaces have their regions' numbers.
  }

 private:
  bool separate_;
  std::map<int, int64_t> ends_;
  int64_t start_;
};

// The offset of each of a model's tensors, behind a header.
std::vector<int32_t> OffsetWords(const graph::Model& model) {
  const ByteSpan data = model.metadata.at(kArenaOffsets);
  std::vector<int32_t> words(data.size() / 4);
  for (size_t i = 0; i < words.size(); ++i) words[i] = LoadAt<int32_t>(data.data(), i);
  return words;
}

void Store(graph::Model model, Submodel& submodel) {
  static constexpr std::array<uint8_t, 3> kOptions = {1, 4, 1};  // What the driver's kernel asks.
  for (graph::Operator& op : model.subgraphs[0].operators) {
    if (op.name == kOperatorName && op.custom_options.empty()) op.custom_options = kOptions;
  }
  model.metadata.erase(kAnyOrder);
  tflite::StoreModel(model, submodel);
}

class EthosuEditor : public ModelEditor {
 public:
  explicit EthosuEditor(Lowered lowered)
      : ModelEditor(lowered.program),
        parts_(std::move(lowered.parts)),
        keys_(std::move(lowered.keys)),
        plan_(*parts_.plan),
        graph_(plan_.model->subgraphs[0]) {}

  bool stops_by_default() const override {
    return !plan_.carries_state &&
           !(plan_.layout.own_scratch &&
             std::ranges::any_of(graph_.tensors, &graph::Tensor::is_variable));
  }

  Submodel Whole() const override { return WholeFile(*plan_.model); }

  Submodel Probe(const std::vector<TensorId>& tensors, bool stop) const override {
    Submodel submodel = EndsOfProbe(tensors, stop);
    graph::Model model{plan_.model->subgraphs,
                       plan_.model->description,
                       plan_.model->metadata,
                       {},
                       plan_.model->extension};
    model.entry_point = plan_.model->entry_point;
    graph::Subgraph& main = model.subgraphs[0];
    std::vector<int32_t> offsets = OffsetWords(model);
    std::map<int, Placer> placers;
    const auto placer_of = [&](int op) -> Placer& {
      const Id id = plan_.layout.own_scratch ? Id{0, op} : plan_.layout.calls.begin()->first;
      return placers.try_emplace(id.second, plan_, plan_.layout.calls.at(id)).first->second;
    };
    std::map<int, std::vector<Tap>> taps;  // By operator.
    int last = 0, last_whole = -1;  // Operators: the last to run, and the last that must finish.
    main.outputs.clear();
    for (const TensorId id : submodel.outputs) {
      Site site = SiteOf(id);
      // Later operators may reuse its memory, so it is written once more if that can be done.
      if (submodel.outputs.size() > 1 && !plan_.layout.own_scratch &&
          std::ranges::count(graph_.outputs, site.tensor) == 0)
        site.assembly = WholeAssembly(site);
      last = std::max(last, site.op);
      if (site.assembly == nullptr) {
        last_whole = std::max(last_whole, site.op);
        main.outputs.push_back(site.tensor);
        continue;
      }
      main.outputs.push_back(static_cast<int>(main.tensors.size()));
      Placer& placer = placer_of(site.op);
      const Place place = placer.Add(kOutputs, program()->info(id));
      taps[site.op].push_back({site.assembly, place});
      offsets.insert(offsets.begin() + std::ssize(main.tensors) + kOffsetsHeader,
                     static_cast<int32_t>(placer.ArenaOffset(place)));
      ++offsets[kOffsetsHeader - 1];
      main.tensors.push_back({program()->info(id), std::vector<bool>(program()->info(id).rank())});
      main.operators[site.op].outputs.push_back(main.outputs.back());
    }
    for (const auto& [index, list] : taps) {
      const std::vector<int>& operands = main.operators[index].inputs;
      graph::Tensor& payload = main.tensors[operands[kPayloadOperand]];
      payload.data =
          model.storage.emplace_back(TapStream(plan_.streams.at({0, index}), payload.data, list,
                                               stop && index == last && last_whole < last));
      payload.info.shape = {static_cast<int>(payload.data.size())};
      main.tensors[operands[kScratchOperand]].info.shape =
          CheckedShape({placer_of(index).scratch_bytes()});
    }
    if (stop) main.operators.resize(last + 1);
    model.metadata[kArenaOffsets] = AsBytes(offsets);
    Store(std::move(model), submodel);
    return submodel;
  }

  Submodel Extract(std::span<const size_t> layers, const Values& values) const override {
    Submodel submodel = EndsOfLayers(layers);
    std::set<size_t> operators;
    for (const size_t position : layers) {
      for (const TensorId id : program()->layers[position].outputs) operators.insert(SiteOf(id).op);
    }
    const auto on_npu = [&](size_t index) { return graph_.operators[index].name == kOperatorName; };
    const auto calls = [&](size_t index) {
      return graph_.operators[index].options.subgraphs[0] != 0;
    };
    if (std::ranges::any_of(operators, calls))
      Refuse("a layer that calls subgraphs cannot be extracted from a compiled model");
    if (std::ranges::none_of(operators, on_npu) && IsInGraph(submodel.inputs)) {
      submodel.target = plan_.layout.own_scratch ? "executorch" : "tflm";
      tflite::ExtractOperators(*plan_.model, *program(), varying_,
                               std::vector(operators.begin(), operators.end()), values, submodel);
      return submodel;
    }
    if (operators.size() > 1) RefuseSeveralStreams();
    if (plan_.carries_state)
      Refuse("layers cannot be extracted from a command stream that keeps state between frames");
    ExtractCommands(plan_.streams.at({0, static_cast<int>(*operators.begin())}), layers.size() == 1,
                    submodel);
    return submodel;
  }

 private:
  // Where a program's tensor comes from: it is an assembly, or else a tensor of the graph.
  struct Site {
    int op = -1;  // -1 for a model input.
    const Assembly* assembly = nullptr;
    int tensor = -1;
  };

  bool IsInGraph(const std::vector<TensorId>& ids) const {
    return std::ranges::all_of(ids, [&](TensorId id) { return id < std::ssize(graph_.tensors); });
  }

  Site SiteOf(TensorId id) const {
    if (const auto key = keys_.find(id); key != keys_.end())
      return {key->second.first, &parts_.assemblies->at(key->second.first)[key->second.second]};
    if (id < std::ssize(graph_.tensors)) {
      for (const auto& [call, stream] : plan_.streams) {
        if (call.first == 0 && stream.output_sources.contains(id))
          return {call.second, nullptr, id};
      }
      const auto writer = std::ranges::find_if(graph_.operators, [&](const graph::Operator& op) {
        return std::ranges::count(op.outputs, id) > 0;
      });
      const bool written = writer != graph_.operators.end();
      return {written ? static_cast<int>(writer - graph_.operators.begin()) : -1, nullptr, id};
    }
    // It is one of a run of reshapes, which starts with an assembly or ends in the graph.
    const std::vector<Layer>& layers = program()->layers;
    auto first = std::ranges::find(layers, std::vector{id}, &Layer::outputs);
    auto last = first;
    while (first->reshapes) --first;
    while (last + 1 != layers.end() && last[1].reshapes && last[1].inputs == last->outputs) ++last;
    return SiteOf(keys_.contains(first->outputs[0]) ? first->outputs[0] : last->outputs[0]);
  }

  const Assembly* WholeAssembly(const Site& site) const {
    const auto list = parts_.assemblies->find(site.op);
    if (site.assembly != nullptr || list == parts_.assemblies->end()) return site.assembly;
    const auto whole = std::ranges::find_if(
        list->second, [&](const Assembly& a) { return a.output == site.tensor; });
    return whole == list->second.end() ? nullptr : &*whole;
  }

  void ExtractCommands(const Stream& stream, bool is_one_layer, Submodel& submodel) const {
    Placer placer(plan_, *stream.call);
    StreamPart part;
    BareStream bare;
    // A call's own scratch becomes the whole arena.
    const int64_t origin = plan_.layout.own_scratch ? OffsetOf(stream.call->regions[1].start) : 0;
    // A tensor of the graph stays where the commands expect it.
    const auto place = [&](TensorId id, Space space, std::vector<Tap>& taps) -> PlacedTensor {
      const Site site = SiteOf(id);
      const TensorInfo& info = program()->info(id);
      if (site.assembly != nullptr && site.op != stream.id.second) RefuseSeveralStreams();
      if (site.assembly == nullptr) {
        const Address address = plan_.layout.addresses.at({0, site.tensor});
        return {info, SpaceOf(address), OffsetOf(address) - origin};
      }
      // Its reader may see it in any shape. All inputs of one layer have their places at once.
      const bool may_stay = is_one_layer && space == kInputs && !stream.call->payload.separate_io;
      if (const auto start = may_stay ? DenseStartOf(*site.assembly) : std::nullopt) {
        taps.push_back({site.assembly, {}, true});
        return {info, kArena, OffsetOf(*start) - origin};
      }
      taps.push_back({site.assembly, placer.Add(space, info)});
      return {info, taps.back().place.region, placer.ArenaOffset(taps.back().place) - origin};
    };
    for (const TensorId id : submodel.inputs)
      bare.inputs.push_back(place(id, kInputs, part.inputs));
    for (const TensorId id : submodel.outputs) {
      bare.outputs.push_back(place(id, kOutputs, part.outputs));
      const Site site = SiteOf(id);
      if (site.assembly != nullptr) continue;
      if (!stream.output_sources.at(site.tensor).earlier.empty()) RefuseSeveralStreams();
      part.output_tensors.push_back(site.tensor);
    }
    const int payload = graph_.operators[stream.id.second].inputs[kPayloadOperand];
    std::tie(bare.payload, bare.constants) = CutStream(stream, graph_.tensors[payload].data, part);
    bare.region_bytes = {0, placer.scratch_bytes(), plan_.fast_scratch_bytes()};
    const std::shared_ptr<graph::Model> model = AsModel(std::move(bare));
    model->subgraphs[0].operators[0].options = graph_.operators[stream.id.second].options;
    Store({model->subgraphs, "", model->metadata, {}, plan_.model->extension}, submodel);
  }

  Parts parts_;
  std::map<TensorId, Key> keys_;
  const Plan& plan_;
  const graph::Subgraph& graph_;
  std::set<int> varying_ = tflite::VaryingTensors(graph_);
};

}  // namespace

std::unique_ptr<ModelEditor> MakeEditor(Lowered lowered) {
  if (lowered.parts.plan->model->metadata.contains(kRegionMap)) {
    Refuse(
        "a bare stream, or one with regions of its own, cannot be probed or cut into layers: that "
        "gives a .tflite file, which its device would not load");
  }
  return std::make_unique<EthosuEditor>(std::move(lowered));
}

}  // namespace bittrue::ethosu
