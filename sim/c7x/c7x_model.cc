#include "sim/c7x/c7x_model.h"

#include <algorithm>

#include "base/limits.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/c7x/releases.h"
#include "formats/dumps/trace_dump.h"
#include "sim/c7x/lowering.h"
#include "sim/inputs.h"
#include "sim/model_editor.h"
#include "sim/program.h"
#include "sim/unsupported.h"

namespace bittrue::c7x {

C7xModel::C7xModel(Subgraph subgraph)
    : subgraph_(std::move(subgraph)),
      file_(subgraph_.files.net.value_or(Path()).string()),
      net_(subgraph_.net.value_or(Net())) {
  InFile(file_, [&] { RequireLayerTable(net_); });
}

std::unique_ptr<C7xModel> C7xModel::Load(const api::ModelOptions& options) {
  const Path path = options.model;
  return InFile(path.string(), [&] {
    RefuseOptionsOfOtherModels(options);
    Require(options.source.empty(), "a net by itself takes no --source");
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
    Require(only != nullptr, "it holds no net, <name>{} or tidl_net_<name>.bin; `check` says why",
            kNetEnding);
    const bool are_models = std::ranges::all_of(subgraphs, &SubgraphFiles::standalone);
    Require(nets.size() == 1, "it holds {} nets{}. Give {}one net: {}", nets.size(),
            are_models ? "" : ", with the CPU's work between them",
            are_models ? "" : "the model that was compiled with --source, or ", Join(nets, ", "));
    return std::make_unique<C7xModel>(ReadSubgraph(*only));
  });
}

std::vector<TensorInfo> C7xModel::inputs() const {
  return Mapped(EndsOf(subgraph_, net_, true),
                [&](int id) { return TensorOf(subgraph_, net_, id).info; });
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
    program->can_be_cut = false;
    program->files = subgraph_.read;
    program->warnings = subgraph_.warnings;
    WarnOfStyle(net_, *program);
    for (const int id : EndsOf(subgraph_, net_, true))
      program->inputs.push_back(program->AddTensor(TensorOf(subgraph_, net_, id)));
    program->outputs = LowerNet(subgraph_, net_, program->inputs, *program);
    if (program->stops_at && !options.marks_unsupported) Refuse("{}", DescribeStop(*program));
    PlanMemory(*program);
    return program;
  });
}

std::unique_ptr<ModelEditor> C7xModel::MakeEditor(const CompileOptions& /*options*/) const {
  Refuse("a model for {} cannot be probed or cut into layers", kTarget);
}

void RequireLayerTable(const Net& net) {
  if (net.header.bundled_nets > 0)
    Refuse("a bundle of {} nets cannot be simulated", net.header.bundled_nets);
  if (net.layers.empty())
    Refuse("the layer table of version {} is not known", DescribeVersion(net.header.version));
}

void RefuseOptionsOfOtherModels(const api::ModelOptions& options) {
  Require(options.embedded.empty() && options.stream == api::StreamOptions(),
          "the options for firmware and for bare command streams do not apply to a C7x network");
  Require(options.input_shapes.empty() && options.debug_db.empty() &&
              options.tidl == api::TidlOptions(),
          "a C7x net takes no --input-shape or --debug-db, and no option of AM57x networks");
  Require(options.signature.empty() && !options.resize_fixed,
          "only a TFLite model by itself has signatures, or fixed sizes that can be changed");
}

void WarnOfStyle(const Net& net, Program& program) {
  const Style style = net.style();
  if (style != Style::kPrequantized && style != Style::kAsymmetric) return;
  std::string warning =
      fmt::format("the {} arithmetic is unverified: it has not been compared with any real output",
                  Name(style));
  if (std::ranges::count(program.warnings, warning) == 0)
    program.warnings.push_back(std::move(warning));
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
