#include "sim/c7x/c7x_model.h"

#include <algorithm>

#include "base/limits.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/c7x/releases.h"
#include "formats/dumps/trace_dump.h"
#include "sim/c7x/kernels.h"
#include "sim/description.h"
#include "sim/inputs.h"
#include "sim/model_editor.h"
#include "sim/program.h"
#include "sim/unsupported.h"

namespace bittrue::c7x {
namespace {

// A conversion says that the caller's buffer is NHWC.
bool IsChannelsLast(const Net& net, const Layer& producer, int id) {
  if (producer.type == LayerType::kDataConvert) return producer.layouts[1] == 1;
  return producer.is_input() && std::ranges::any_of(net.layers, [&](const Layer& layer) {
           return layer.type == LayerType::kDataConvert && layer.layouts[0] == 1 &&
                  layer.inputs == std::vector{id};
         });
}

TensorInfo InfoOf(const Subgraph& subgraph, const Net& net, int id) {
  const Tensor& tensor = net.At(id);
  TensorInfo info{subgraph.NameOf(id), tensor.type, tensor.shape};
  if (info.name.empty()) info.name = fmt::format("data_{}", id);
  if (IsChannelsLast(net, net.layers[net.producers.at(id)], id))
    std::rotate(info.shape.end() - 3, info.shape.end() - 2, info.shape.end());
  if (tensor.type != ElementType::kFloat32) info.quantization.channels = {AffineOf(net, tensor)};
  return info;
}

// The data ids of the net's inputs or outputs, in the descriptor's order if it has just those.
std::vector<int> Ends(const Subgraph& subgraph, const Net& net, bool inputs) {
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

class Lowering {
 public:
  Lowering(const Subgraph& subgraph, const Net& net, Program& program)
      : subgraph_(subgraph), net_(net), program_(program) {}

  void Lower() {
    CountDemands();
    for (const int id : Ends(subgraph_, net_, true)) program_.inputs.push_back(Define(id));
    for (const Layer& layer : net_.layers) {
      if (layer.type != LayerType::kData && layer.output) Add(layer, layer.output->id);
    }
    for (const auto& [assumption, count] : assumptions_)
      program_.warnings.push_back(
          fmt::format("it is assumed, for {}, {}", Counted(count, "layer"), assumption));
    for (const int id : Ends(subgraph_, net_, false)) program_.outputs.push_back(IdOf(id));
  }

 private:
  // Layers may share one block of weights, which each unpacks three times to 16 bits.
  void CountDemands() {
    size_t weight_bytes = 0;
    for (const Layer& layer : net_.layers) {
      if (!layer.output) continue;
      const double outputs = static_cast<double>(ElementCount(layer.output->shape));
      double elements = outputs;
      for (const int id : layer.inputs)
        elements += static_cast<double>(ElementCount(net_.At(id).shape));
      const double taps =
          outputs * std::max(layer.pooling.taps[0], 0) * std::max(layer.pooling.taps[1], 0);
      weight_bytes += 6 * layer.convolution.weights.size();
      AtPlace(Describe(layer), [&] {
        limits::kMemory.Check(weight_bytes, "a need for {} bytes of weights", weight_bytes);
        program_.CountWork(static_cast<double>(layer.macs()) + limits::kElementWork * elements +
                           limits::kTapWork * taps);
      });
    }
  }

  TensorId Define(int id) {
    const bool channels_last = IsChannelsLast(net_, net_.layers[net_.producers.at(id)], id);
    return tensors_[id] = program_.AddTensor({.info = InfoOf(subgraph_, net_, id),
                                              .index = id,
                                              .storage = Storage::kArena,
                                              .channel_axis = channels_last ? -1 : -3});
  }

  TensorId IdOf(int id) const {
    Require(tensors_.contains(id), "data id {} is neither an input nor computed", id);
    return tensors_.at(id);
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
    for (const int input : layer.inputs) lowered.inputs.push_back(IdOf(input));
    lowered.outputs = {Define(id)};
    lowered.macs = layer.macs();
    if (prepared.convolution && net_.At(id).batches() == 1) {
      lowered.describe = [convolution = std::move(*prepared.convolution),
                          inputs = lowered.inputs](const Session&) {
        return LayerDescription{.arithmetic = convolution, .inputs = inputs, .planar = true};
      };
    }
    if (!refusal)
      program_.steps.push_back({std::move(prepared.kernel), lowered.inputs, lowered.outputs});
    program_.AddLayer(std::move(lowered));
    if (refusal) MarkUnsupported(program_, *refusal);
    for (const std::string& assumption : prepared.assumptions) ++assumptions_[assumption];
    for (const int erased : ErasedInputs(net_, layer))
      program_.warnings.push_back(
          fmt::format("{}: {}", Describe(layer), ErasureMessage(net_, erased)));
  }

  const Subgraph& subgraph_;
  const Net& net_;
  Program& program_;
  std::map<int, TensorId> tensors_;
  std::map<std::string, int> assumptions_;
};

}  // namespace

C7xModel::C7xModel(Subgraph subgraph)
    : subgraph_(std::move(subgraph)),
      file_(subgraph_.files.net.value_or(Path()).string()),
      net_(subgraph_.net.value_or(Net())) {
  InFile(file_, [&] {
    if (net_.header.bundled_nets > 0)
      Refuse("a bundle of {} nets cannot be simulated", net_.header.bundled_nets);
    if (net_.layers.empty())
      Refuse("the layer table of version {} is not known", DescribeVersion(net_.header.version));
  });
}

std::unique_ptr<C7xModel> C7xModel::Load(const api::ModelOptions& options) {
  const Path path = options.model;
  return InFile(path.string(), [&] {
    Require(options.embedded.empty() && options.stream == api::StreamOptions(),
            "the options for firmware and for bare command streams do not apply to a C7x network");
    Require(options.input_shapes.empty() && options.source.empty() && options.debug_db.empty() &&
                options.tidl == api::TidlOptions(),
            "a C7x net takes no --input-shape, --source or --debug-db, and no option of AM57x "
            "networks");
    const std::vector<SubgraphFiles> subgraphs = std::filesystem::is_directory(path)
                                                     ? ListSubgraphs(ArtifactsIn(path))
                                                     : std::vector{SubgraphOf(path)};
    std::vector<std::string> nets;
    const SubgraphFiles* only = nullptr;
    for (const SubgraphFiles& files : subgraphs) {
      if (!files.net) continue;
      nets.push_back(files.net->string());
      only = &files;
    }
    Require(only != nullptr, "it holds no net, <name>{}; `check` says why", kNetEnding);
    Require(nets.size() == 1, "it holds {} nets, with the CPU's work between them. Give one: {}",
            nets.size(), Join(nets, ", "));
    return std::make_unique<C7xModel>(ReadSubgraph(*only));
  });
}

std::vector<TensorInfo> C7xModel::inputs() const {
  return Mapped(Ends(subgraph_, net_, true), [&](int id) { return InfoOf(subgraph_, net_, id); });
}

Inputs C7xModel::OpenInputs(const std::vector<Path>& paths, const api::ImageOptions& image) const {
  const std::vector<TensorInfo> infos = inputs();
  if (paths.size() != 1 || infos.size() < 2 || !IsRawInput(paths[0], infos[0]))
    return Model::OpenInputs(paths, image);
  size_t frame_bytes = 0;
  for (const TensorInfo& info : infos) frame_bytes += info.bytes();
  const size_t bytes = InputFile(paths[0]).size();
  InFile(paths[0].string(), [&] {
    limits::kFileBytes.Check(bytes, "its size");
    Require(
        frame_bytes > 0 && bytes > 0 && bytes % frame_bytes == 0,
        "expected a file for each of {} inputs, or one with frames of all {} bytes; found {} bytes",
        infos.size(), frame_bytes, bytes);
  });
  return Inputs(OpenPackedFrames(paths[0], infos));
}

std::shared_ptr<const Program> C7xModel::Compile(const CompileOptions& options) const {
  return InFile(file_, [&] {
    Require(options.arithmetic.empty() || Lowercase(options.arithmetic) == kTarget,
            "expected an arithmetic for this model ({}), found '{}'", kTarget, options.arithmetic);
    auto program = std::make_shared<Program>();
    program->file = file_;
    program->target = program->arithmetic = kTarget;
    program->arithmetics = {program->arithmetic};
    program->kernels = options.kernels;
    program->files = subgraph_.read;
    program->warnings = subgraph_.warnings;
    const Style style = net_.style();
    if (style == Style::kPrequantized || style == Style::kAsymmetric)
      program->warnings.push_back(fmt::format(
          "the {} arithmetic is unverified: no real output has been held to it", Name(style)));
    Lowering(subgraph_, net_, *program).Lower();
    if (program->stops_at && !options.marks_unsupported) Refuse("{}", DescribeStop(*program));
    PlanMemory(*program);
    return program;
  });
}

std::unique_ptr<ModelEditor> C7xModel::MakeEditor(const CompileOptions& /*options*/) const {
  Refuse("a model for {} cannot be probed or cut into layers", kTarget);
}

Affine AffineOf(const Net& net, const Tensor& tensor) {
  return {net.style() == Style::kPrequantized ? tensor.scale : 1 / tensor.scale, tensor.zero_point};
}

std::string ErasureMessage(const Net& net, int id) {
  return fmt::format(
      "it multiplies data id {} by 0, which wipes that input out: its scale of {} is too fine for "
      "the output's",
      id, net.At(id).scale);
}

}  // namespace bittrue::c7x
