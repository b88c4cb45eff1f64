#include "base/include/bittrue/sim.h"

#include <algorithm>

#include "base/limits.h"
#include "base/lists.h"
#include "tools/api/commands/arrays.h"
#include "tools/api/commands/loading.h"
#include "tools/api/commands/option_table.h"
#include "tools/api/errors.h"

namespace bittrue::api {
namespace {

Tensor TensorOf(const Program& program, TensorId id) {
  return commands::PublicTensor(program.info(id), program.tensors[id].index, id);
}

std::vector<Tensor> TensorsOf(const Program& program, const std::vector<TensorId>& ids) {
  return Mapped(ids, [&](TensorId id) { return TensorOf(program, id); });
}

Array ViewOf(const TensorInfo& info, ByteSpan data) {
  return {std::string(Name(info.type)),
          {info.shape.begin(), info.shape.end()},
          data.data(),
          data.size()};
}

TensorId EndAt(const std::vector<TensorId>& ends, size_t k, const char* kind) {
  if (k < ends.size()) return ends[k];
  throw InputError(
      fmt::format("there is no {} {}: the model has {}", kind, k, Counted(std::ssize(ends), kind)));
}

}  // namespace

std::string Version() { return commands::Version(); }

void SetLimits(const std::string& settings) {
  WithPublicErrors([&] { limits::Set(settings); });
}

struct Model::Impl {
  Impl(const ModelOptions& options, const std::vector<Array>& first_frame)
      : threads(options.threads),
        model(LoadModel(options)),
        program(model->Compile(
            first_frame.empty()
                ? commands::CompileOptionsOf(options)
                : commands::CompileOptionsOf(
                      options, commands::OpenInputs(*model, {.input_arrays = first_frame})))),
        inputs(TensorsOf(*program, program->inputs)),
        outputs(TensorsOf(*program, program->outputs)) {
    for (const bittrue::Layer& layer : program->layers) {
      layers.push_back({layer.index, layer.op, std::string(Name(layer.basis)),
                        TensorsOf(*program, layer.inputs), TensorsOf(*program, layer.outputs),
                        layer.module});
    }
  }

  int threads;
  std::unique_ptr<bittrue::Model> model;
  std::shared_ptr<const Program> program;
  std::vector<Tensor> inputs, outputs;
  std::vector<Layer> layers;
};

Model::Model(const std::string& path) : Model(ModelOptions{path}) {}

Model::Model(const ModelOptions& options, const std::vector<Array>& first_frame)
    : impl_(WithPublicErrors([&] {
        return std::make_shared<const Impl>(commands::Validated(options), first_frame);
      })) {}

const std::string& Model::target() const { return impl_->program->target; }
const std::string& Model::arithmetic() const { return impl_->program->arithmetic; }
const std::vector<Tensor>& Model::inputs() const { return impl_->inputs; }
const std::vector<Tensor>& Model::outputs() const { return impl_->outputs; }
const std::vector<Layer>& Model::layers() const { return impl_->layers; }
bool Model::stateful() const { return impl_->program->state_bytes > 0; }

std::vector<Tensor> Model::tensors() const {
  const Program& program = *impl_->program;
  std::vector<TensorId> ids;
  for (TensorId id = 0; id < std::ssize(program.tensors); ++id) {
    if (program.tensors[id].index >= 0) ids.push_back(id);
  }
  return TensorsOf(program, ids);
}

Tensor Model::Find(const Key& key) const {
  return WithPublicErrors(
      [&] { return TensorOf(*impl_->program, commands::FindTensor(*impl_->program, key)); });
}

int64_t Model::CountFrames(const InputOptions& options) const {
  return WithPublicErrors(
      [&] { return commands::OpenInputs(*impl_->model, commands::Validated(options)).frames(); });
}

std::vector<std::vector<uint8_t>> Model::ReadInputs(const InputOptions& options) const {
  return WithPublicErrors([&] {
    const Inputs frames = commands::OpenInputs(*impl_->model, commands::Validated(options));
    return frames.Read(0, frames.frames());
  });
}

struct Session::Impl {
  const Program& program() const { return session.program(); }
  Array View(TensorId id) const { return ViewOf(program().info(id), session.Read(id)); }

  void Run(const bittrue::Session::Observer& observer) {
    kept.clear();
    WithPublicErrors([&] { session.Run(observer); });
    ++frames;
  }

  bittrue::Session session;
  std::map<TensorId, Bytes> kept;  // From the latest frame, if it was traced.
  int64_t frames = 0;              // Since the state was reset.
};

Session::Session(const Model& model)
    : impl_(WithPublicErrors([&] {
        return std::make_unique<Impl>(
            Impl{bittrue::Session(model.impl_->program, model.impl_->threads)});
      })) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

void Session::SetInput(size_t k, const Array& array) {
  const TensorInfo& info = impl_->program().info(EndAt(impl_->program().inputs, k, "input"));
  WithPublicErrors([&] {
    const ByteSpan data =
        AtPlace(fmt::format("input {}", k), [&] { return commands::OneFrame(array, info); });
    if (!data.empty()) std::memmove(impl_->session.Input(k).data(), data.data(), data.size());
  });
}

void Session::Run() { impl_->Run({}); }

void Session::Trace() {
  impl_->Run([&](size_t layer) {
    for (const TensorId id : impl_->program().layers[layer].outputs)
      impl_->kept[id] = ToBytes(impl_->session.Read(id));
  });
}

void Session::ResetState() {
  impl_->session.ResetState();
  impl_->frames = 0;
}

Array Session::Input(size_t k) const {
  return impl_->View(EndAt(impl_->program().inputs, k, "input"));
}

Array Session::Output(size_t k) const {
  return impl_->View(EndAt(impl_->program().outputs, k, "output"));
}

Array Session::Read(const Key& key) const {
  return WithPublicErrors([&] {
    const Program& program = impl_->program();
    const TensorId id = commands::FindTensor(program, key);
    if (const auto kept = impl_->kept.find(id); kept != impl_->kept.end())
      return ViewOf(program.info(id), kept->second);
    if (program.tensors[id].storage == Storage::kOpaque)
      Refuse("tensor {} is not simulated by itself", program.tensors[id].index);
    Require(program.tensors[id].storage != Storage::kArena ||
                std::count(program.inputs.begin(), program.inputs.end(), id) > 0 ||
                std::count(program.outputs.begin(), program.outputs.end(), id) > 0,
            "tensor {} is an inner one, which only a traced frame keeps",
            program.tensors[id].index);
    return impl_->View(id);
  });
}

std::optional<double> Session::Scale(const Key& key) const {
  return WithPublicErrors([&]() -> std::optional<double> {
    const TensorId id = commands::FindTensor(impl_->program(), key);
    if (impl_->program().scales.tensors.contains(id)) {
      const int64_t q = ReadScales(impl_->session).at(id).q;
      return q == 0 ? std::nullopt : std::optional(256.0 / static_cast<double>(q));
    }
    const std::vector<Affine>& channels = impl_->program().info(id).quantization.channels;
    return channels.size() == 1 ? std::optional<double>(channels[0].scale) : std::nullopt;
  });
}

std::vector<Hazard> Session::Hazards() const {
  return Mapped(impl_->session.Hazards(), [](auto& one) { return Hazard{one.kind, one.message}; });
}

std::vector<std::string> Session::Warnings() const {
  const Program& program = impl_->program();
  std::vector<std::string> warnings = program.warnings;
  if (program.scales.tensors.empty()) return warnings;
  Append(warnings, ScaleDoubts(impl_->session));
  if (impl_->frames > program.scales.first_frames) {
    warnings.push_back(fmt::format("assumed rule from frame {} on: how ranges carry over",
                                   program.scales.first_frames));
  }
  return warnings;
}

}  // namespace bittrue::api
