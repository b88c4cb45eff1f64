#include "sim/c7x/lowering.h"

#include <algorithm>

#include "base/limits.h"
#include "base/lists.h"
#include "base/text.h"
#include "sim/c7x/c7x_model.h"
#include "sim/c7x/kernels.h"
#include "sim/unsupported.h"

namespace bittrue::c7x {
namespace {

// A conversion says that it is stored as NHWC, though its dimensions are given as ever.
bool IsChannelsLast(const Net& net, int id) {
  const Layer& producer = net.layers[net.producers.at(id)];
  if (producer.type == LayerType::kDataConvert) {
    return producer.conversion.writes_channels_last() && producer.inputs.size() == 1 &&
           net.At(producer.inputs[0]).shape == net.At(id).shape;
  }
  return producer.is_input() && std::ranges::any_of(net.layers, [&](const Layer& layer) {
           return layer.type == LayerType::kDataConvert && layer.conversion.reads_channels_last() &&
                  layer.inputs == std::vector{id};
         });
}

class NetLowering {
 public:
  NetLowering(const Subgraph& subgraph, const Net& net, Program& program)
      : subgraph_(subgraph), net_(net), program_(program) {}

  std::vector<TensorId> Lower(const std::vector<TensorId>& inputs) {
    CountDemands(net_, program_);
    const std::vector<int> ids = EndsOf(subgraph_, net_, true);
    for (size_t k = 0; k < ids.size(); ++k) tensors_[ids[k]] = inputs[k];
    for (const Layer& layer : net_.layers) {
      if (layer.type == LayerType::kData || !layer.output) continue;
      layer.constant.empty() ? Add(layer, layer.output->id) : AddConstant(layer, layer.output->id);
    }
    for (const auto& [assumption, count] : assumptions_)
      program_.warnings.push_back(
          fmt::format("for {}, the simulation assumes {}", Counted(count, "layer"), assumption));
    return Mapped(EndsOf(subgraph_, net_, false), [&](int id) { return IdOf(id); });
  }

 private:
  TensorId IdOf(int id) const {
    Require(tensors_.contains(id), "data id {} is neither an input nor computed", id);
    return tensors_.at(id);
  }

  TensorId AddConstant(ProgramTensor tensor, Bytes data) {
    tensor.storage = Storage::kConstant;
    tensor.data = program_.Keep(std::move(data));
    return program_.AddTensor(std::move(tensor));
  }

  void AddConstant(const Layer& layer, int id) {
    tensors_[id] = AddConstant(TensorOf(subgraph_, net_, id), ToBytes(layer.constant));
  }

  void Add(const Layer& layer, int id) {
    PreparedLayer prepared;
    std::optional<std::string> refusal;
    try {
      prepared =
          AtPlace(Describe(layer), [&] { return PrepareLayer(net_, layer, program_.kernels); });
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kUnsupported) throw;
      refusal = error.cause();
    }
    bittrue::Layer lowered{layer.index, Name(layer.type), prepared.basis};
    lowered.inputs = Mapped(layer.inputs, [&](int input) { return IdOf(input); });
    lowered.outputs = {tensors_[id] = program_.AddTensor(TensorOf(subgraph_, net_, id))};
    lowered.macs = layer.macs();
    lowered.unmodelled = prepared.unmodelled;
    lowered.maps_values = MapsValues(layer) && SizeOf(net_.At(layer.inputs[0]).type) <= 2 &&
                          net_.At(layer.inputs[0]).shape == net_.At(id).shape;
    if (std::optional<LayerDescription>& description = prepared.description) {
      description->inputs = lowered.inputs;
      if (description->convolution() != nullptr) description->inputs.resize(1);
      lowered.describe = [kept = std::move(*description)](const Session&) { return kept; };
    }
    if (!refusal) {
      Step step{std::move(prepared.kernel), lowered.inputs, lowered.outputs};
      for (Bytes& data : prepared.constants) {
        const TensorInfo bytes{"", ElementType::kUint8, CheckedShape({std::ssize(data)})};
        step.inputs.push_back(AddConstant({bytes}, std::move(data)));
      }
      program_.steps.push_back(std::move(step));
    }
    program_.AddLayer(std::move(lowered));
    if (refusal) MarkUnsupported(program_, *refusal);
    for (const std::string& assumption : prepared.assumptions) ++assumptions_[assumption];
    Warn(layer, prepared.unmodelled);
  }

  void Warn(const Layer& layer, const std::optional<ErrorBound>& unmodelled) {
    const auto warn = [&](const std::string& text) {
      program_.warnings.push_back(fmt::format("{}: {}", Describe(layer), text));
    };
    if (unmodelled) {
      warn(fmt::format("its {} is approximated, and the device may differ by {:.0f} steps",
                       MapsValues(layer) ? Name(layer.activation) : "change of zero point",
                       unmodelled->absolute));
    }
    for (const int erased : ErasedInputs(net_, layer)) warn(ErasureMessage(net_, erased));
  }

  const Subgraph& subgraph_;
  const Net& net_;
  Program& program_;
  std::map<int, TensorId> tensors_;
  std::map<std::string, int> assumptions_;
};

}  // namespace

void CountDemands(const Net& net, Program& program) {
  double unpacked = 0;
  for (const Layer& layer : net.layers) {
    if (!layer.output) continue;
    const double outputs = static_cast<double>(ElementCount(layer.output->shape));
    double elements = outputs;
    for (const int id : layer.inputs) {
      const auto own = static_cast<double>(ElementCount(net.At(id).shape));
      elements += layer.type == LayerType::kElementwise ? std::max(own, outputs) : own;
    }
    const Pair taps = layer.type == LayerType::kPooling ? layer.window.taps : Pair{};
    unpacked += UnpackedBytes(net, layer, *layer.output);
    AtPlace(Describe(layer), [&] {
      limits::kMemory.Check(unpacked, "a need for {:.0f} bytes of weights", unpacked);
      program.CountWork(static_cast<double>(layer.macs()) + limits::kElementWork * elements +
                        limits::kTapWork * outputs * std::max(taps[0], 0) * std::max(taps[1], 0));
    });
  }
}

std::vector<int> EndsOf(const Subgraph& subgraph, const Net& net, bool inputs) {
  std::vector<int> ids, described;
  for (const Layer& layer : net.layers) {
    if (inputs && layer.is_input() && layer.output) ids.push_back(layer.output->id);
    if (!inputs && !layer.output) ids.push_back(layer.inputs[0]);
  }
  if (const std::optional<Descriptor>& descriptor = subgraph.descriptor) {
    for (const Buffer& buffer : inputs ? descriptor->inputs : descriptor->outputs)
      described.push_back(buffer.tensor.id);
  }
  return std::is_permutation(ids.begin(), ids.end(), described.begin(), described.end()) ? described
                                                                                         : ids;
}

ProgramTensor TensorOf(const Subgraph& subgraph, const Net& net, int id) {
  const Tensor& tensor = net.At(id);
  const bool channels_last = IsChannelsLast(net, id);
  TensorInfo info{subgraph.NameOf(id), tensor.type, tensor.shape};
  if (info.name.empty()) info.name = fmt::format("data_{}", id);
  if (channels_last) std::rotate(info.shape.end() - 3, info.shape.end() - 2, info.shape.end());
  if (tensor.type != ElementType::kFloat32) info.quantization.channels = {AffineOf(net, tensor)};
  return {.info = std::move(info),
          .index = id,
          .storage = Storage::kArena,
          .channel_axis = channels_last ? -1 : -3};
}

std::vector<TensorId> LowerNet(const Subgraph& subgraph, const Net& net,
                               const std::vector<TensorId>& inputs, Program& program) {
  return NetLowering(subgraph, net, program).Lower(inputs);
}

}  // namespace bittrue::c7x
