#include "sim/load/load.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/ethosu/containers.h"
#include "formats/executorch/parts.h"
#include "formats/executorch/reader.h"
#include "formats/onnx/reader.h"
#include "formats/other_kinds.h"
#include "formats/tosa/reader.h"
#include "sim/arithmetics/arithmetics.h"
#include "sim/c7x/c7x_model.h"
#include "sim/ethosu/ethosu_model.h"
#include "sim/load/bare_stream.h"
#include "sim/load/entry_point.h"
#include "sim/load/model_file.h"
#include "sim/load/program_source.h"
#include "sim/offload/offloaded_model.h"
#include "sim/offload/onnx_source.h"
#include "sim/onnx/onnx_model.h"
#include "sim/tflite/tflite_model.h"
#include "sim/tidl/tidl_model.h"
#include "sim/tosa/tosa_model.h"

namespace bittrue {
namespace {

using api::ModelOptions;
using SharedGraph = std::shared_ptr<const graph::Model>;
using Defects = std::vector<tflite::Defect>;

// How much a user may say of a command stream in it.
enum class StreamOptions { kNone, kNpu, kNpuAndWeights, kAll };

// A format is read into a graph, or else has a Model of its own.
struct ModelFormat {
  bool (*recognises)(ByteSpan file, const ModelOptions& options);
  // `defects` is null unless the caller wants those that a reader can pass over.
  SharedGraph (*read)(Bytes&& file, const ModelOptions& options, Defects* defects);
  StreamOptions stream = StreamOptions::kNone;
  std::unique_ptr<Model> (*open)(ByteSpan file, const ModelOptions& options) = nullptr;
};

template <auto kRecognises>
bool ByContent(ByteSpan file, const ModelOptions& /*options*/) {
  return kRecognises(file);
}

template <auto kRead>
SharedGraph Strictly(Bytes&& file, const ModelOptions& options, Defects* /*defects*/) {
  return kRead(std::move(file), options);
}

SharedGraph ReadTflite(Bytes&& file, const ModelOptions& /*options*/, Defects* defects) {
  return tflite::ReadModel(std::move(file), defects);
}

// Its external data is in the file that the user names, or in any .ptd file beside it.
SharedGraph ReadExecuTorch(Bytes file, const ModelOptions& options) {
  executorch::ReadOptions reading{options.method, {}, options.stream.npu};
  if (!options.stream.weights.empty()) {
    reading.data_files = {options.stream.weights};
  } else if (options.content.empty()) {
    std::error_code unreadable;
    for (const auto& entry : std::filesystem::directory_iterator(
             absolute(Path(options.model), unreadable).parent_path(), unreadable)) {
      const Path& path = entry.path();
      if (Lowercase(path.extension().string()) == ".ptd" &&
          !path.filename().string().starts_with('.'))
        reading.data_files.push_back(Path(options.model).replace_filename(path.filename()));
    }
    std::ranges::sort(reading.data_files);
  }
  SharedGraph graph = executorch::ReadProgram(std::move(file), reading);
  Require(options.stream.weights.empty() || !graph->files.empty(),
          "--weights names a file of external data, and this program has none");
  return graph;
}

SharedGraph ReadOnnx(Bytes file, const ModelOptions& options) {
  return onnx::ReadModel(
      std::move(file), options.content.empty() ? std::optional<Path>(options.model) : std::nullopt);
}

// The first that recognises a file has it.
constexpr std::array kFormats = {
    ModelFormat{ByContent<tflite::HasIdentifier>, ReadTflite},
    ModelFormat{ByContent<ethosu::IsNpz>, Strictly<ReadNpzGraph>, StreamOptions::kNpu},
    ModelFormat{ByContent<executorch::HasIdentifier>, Strictly<ReadExecuTorch>,
                StreamOptions::kNpuAndWeights},
    ModelFormat{.recognises = ByContent<tosa::HasIdentifier>, .open = tosa::OpenModel},
    ModelFormat{IsBareStream, Strictly<ReadBareStream>, StreamOptions::kAll},
    ModelFormat{.recognises = tidl::TidlModel::Recognises, .open = tidl::TidlModel::Open},
    ModelFormat{ByContent<onnx::StartsLikeModel>, Strictly<ReadOnnx>},
};

// A graph that has this operator is the delegate's to open. It gets the model of --source.
struct DelegateKind {
  std::string_view operator_name;
  std::unique_ptr<Model> (*open)(SharedGraph graph, const ModelOptions& options,
                                 std::shared_ptr<const Model> source);
};

constexpr std::array kDelegates = {DelegateKind{ethosu::kOperatorName, ethosu::MakeModel}};

void RequireMethodOnlyIf(bool is_program, const ModelOptions& options) {
  Require(options.method.empty() || is_program, "--method is for an ExecuTorch program");
}

// Null for a file of no known kind.
const ModelFormat* FormatOf(ByteSpan file, const ModelOptions& options) {
  const auto* format = std::ranges::find_if(
      kFormats, [&](const ModelFormat& row) { return row.recognises(file, options); });
  const bool known = format != kFormats.end();
  if (!known) RefuseOtherKinds(file);
  const StreamOptions allowed = known ? format->stream : StreamOptions::kNone;
  api::StreamOptions stream = options.stream;
  if (allowed == StreamOptions::kNpuAndWeights) stream.weights.clear();
  Require(allowed == StreamOptions::kAll || !DescribesStream(stream),
          "--weights, --region, --stream-input and --stream-output are for a bare command stream, "
          "and this model describes itself");
  Require(allowed != StreamOptions::kNone || options.stream.npu.empty(),
          "--npu is for a bare command stream, and needs its --stream-input and --stream-output");
  RequireMethodOnlyIf(executorch::HasIdentifier(file), options);
  return known ? format : nullptr;
}

std::unique_ptr<Model> OpenGraph(const SharedGraph& graph, const ModelOptions& options) {
  if (onnx::IsModel(*graph)) return onnx::MakeModel(graph, options);
  for (const DelegateKind& delegate : kDelegates) {
    if (!graph::Uses(*graph, delegate.operator_name)) continue;
    if (SubgraphOfSignature(*graph, options.signature) != 0)
      Refuse("a compiled model can be run only from its first subgraph");
    return delegate.open(
        graph, options,
        options.source.empty()
            ? nullptr
            : LoadSource({.model = options.source, .modules = options.modules}, graph));
  }
  return tflite::MakeModel(WithEntryPoint(graph, options), options);
}

}  // namespace

std::unique_ptr<Model> LoadModel(const ModelOptions& options) {
  const auto require_names = [&](bool has_tosa_names) {
    Require(options.modules.empty() || has_tosa_names,
            "--modules is for a TOSA model, or for what Vela compiled from one, with --source or "
            "--debug-db");
  };
  // A C7x net goes with the files beside it.
  if (options.content.empty() && c7x::IsNetOrFolder(options.model)) {
    require_names(false);
    RequireMethodOnlyIf(false, options);
    if (options.source.empty()) return c7x::C7xModel::Load(options);
    return std::make_unique<c7x::OffloadedModel>(options, ReadSourceOfNets(options.source));
  }
  return InFile(options.model, [&] {
    Bytes file = ReadModelFile(options);
    const ModelFormat* format = FormatOf(file, options);
    Require((options.signature.empty() && !options.resize_fixed) || tflite::HasIdentifier(file),
            "only a TFLite model has signatures, or fixed sizes that can be changed");
    require_names(tosa::HasIdentifier(file) || !options.source.empty() ||
                  !options.debug_db.empty());
    if (format != nullptr && format->open != nullptr) return format->open(file, options);
    Require(options.tidl == api::TidlOptions(),
            "expected a TIDL network or configuration file, since a TIDL option was given");
    // The commonest format's reader says what is wrong with any other file.
    const auto read = format != nullptr ? format->read : ReadTflite;
    return OpenGraph(read(std::move(file), options, nullptr), options);
  });
}

std::unique_ptr<Model> LoadSource(const ModelOptions& options, const SharedGraph& compiled) {
  const bool is_program = compiled != nullptr && executorch::IsProgram(*compiled);
  return is_program && NamesTosaSources(options) ? OpenProgramSource(compiled, options)
                                                 : LoadModel(options);
}

std::unique_ptr<Model> DelegatesOf(const Model& model, const std::string& file) {
  const SharedGraph graph = model.stored_graph();
  if (graph == nullptr || !executorch::IsProgram(*graph)) return nullptr;
  return OpenGraph(executorch::DelegatesAlone(graph), {file});
}

std::unique_ptr<Model> LoadModel(const Path& path, ModelOptions options) {
  options.model = path.string();
  options.content.clear();
  return LoadModel(options);
}

std::unique_ptr<Model> ParseModel(ByteSpan file, const std::string& name, ModelOptions options) {
  InFile(name, [&] { Require(!file.empty(), "expected a TFLite model, found a file of 0 bytes"); });
  options.model = name;
  options.content = AsText(file);
  return LoadModel(options);
}

SharedGraph ReadGraph(const ModelOptions& options, Defects& defects) {
  if (c7x::IsNetOrFolder(options.model)) return nullptr;
  Bytes file = ReadModelFile(options);
  const ModelFormat* format = FormatOf(file, options);
  if (format == nullptr || format->read == nullptr) return nullptr;
  return format->read(std::move(file), options, &defects);
}

SharedGraph ReadSourceOfNets(const Path& path) {
  return InFile(path.string(), [&]() -> SharedGraph {
    Require(!c7x::IsNetOrFolder(path), "expected the model that was compiled, found C7x artifacts");
    Bytes file = ReadModelFile({path});
    if (!tflite::HasIdentifier(file)) {
      if (onnx::StartsLikeModel(file)) {
        const SharedGraph model = ReadOnnx(std::move(file), {path});
        return c7x::Surveyed(model, graph::InputShapes(model->subgraphs[0]));
      }
      RefuseOtherKinds(file);
    }
    return tflite::ReadModel(std::move(file));
  });
}

std::vector<RuntimesOfModels> AllRuntimes() {
  return {{"TFLite models, and the CPU's operators in Ethos-U models", graph::ListedRuntimes()},
          {"ExecuTorch programs", graph::ExecuTorchRuntimes()},
          {"ONNX models", graph::OnnxRuntimes()},
          {"TOSA models", {tosa::kRuntime}},
          {"TIDL networks for AM57x", {tidl::kRuntimes.begin(), tidl::kRuntimes.end()}},
          {"TIDL networks for C7x", {c7x::kRuntime}}};
}

}  // namespace bittrue
