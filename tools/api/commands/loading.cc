#include "tools/api/commands/loading.h"

#include "sim/load/entry_point.h"
#include "sim/load/model_file.h"
#include "tools/api/commands/arrays.h"

namespace bittrue::commands {

LoadOptions LoadOptionsOf(const api::ModelOptions& options) {
  LoadOptions load{.source = GivenPath(options.source),
                   .debug_database = GivenPath(options.debug_db),
                   .tidl = options.tidl,
                   .embedded = options.embedded,
                   .stream = options.stream};
  for (const api::Shape& shape : options.input_shapes)
    load.input_shapes.push_back(CheckedShape(shape));
  return load;
}

CompileOptions CompileOptionsOf(const api::ModelOptions& options) {
  Require(options.threads >= 1 && options.threads <= 1024, "expected 1 to 1024 threads, found {}",
          options.threads);
  return {options.arithmetic, FindInstructionSet(options.kernels)};
}

CompileOptions CompileOptionsOf(const api::ModelOptions& options, const Inputs& inputs) {
  CompileOptions compile = CompileOptionsOf(options);
  compile.first_frame = inputs.Read(0, 1);
  compile.frames = inputs.frames();
  return compile;
}

bool HasStreamOptions(const api::ModelOptions& options) {
  return options.stream != api::StreamOptions();
}

Bytes ContentOf(const api::ModelOptions& options) {
  return options.content.empty() ? ReadFile(options.model) : ToBytes(AsBytes(options.content));
}

std::unique_ptr<Model> LoadModel(const api::ModelOptions& options) {
  const LoadOptions load = LoadOptionsOf(options);
  if (options.resize_fixed || !options.signature.empty()) {
    Bytes file = InFile(options.model, [&] { return ModelIn(ContentOf(options), load.embedded); });
    return tflite::OpenEntryPoint(std::move(file), options.model, load,
                                  {options.signature, options.resize_fixed});
  }
  return options.content.empty() ? Model::Load(options.model, load)
                                 : Model::Parse(ContentOf(options), options.model, load);
}

std::shared_ptr<const Program> LoadProgram(const api::ModelOptions& options) {
  return LoadModel(options)->Compile(CompileOptionsOf(options));
}

Inputs OpenInputs(const Model& model, const api::InputOptions& options) {
  if (options.input_arrays.empty()) return model.OpenInputs(Paths(options.inputs), options.image);
  Require(options.inputs.empty(), "expected the inputs as files or as arrays, found both");
  return Inputs(InputFrames(options.input_arrays, model.inputs()));
}

Job LoadJob(const api::ModelOptions& options, const api::InputOptions& inputs,
            std::optional<Inputs> given) {
  const std::unique_ptr<Model> model = LoadModel(options);
  Inputs frames = given ? std::move(*given) : OpenInputs(*model, inputs);
  std::shared_ptr<const Program> program = model->Compile(CompileOptionsOf(options, frames));
  if (!frames.notes().empty()) {
    // Every report shows its program's warnings. The copy's kernels may point into the original.
    auto noted = std::make_shared<Program>(*program);
    noted->owners.push_back(program);
    noted->warnings.insert(noted->warnings.end(), frames.notes().begin(), frames.notes().end());
    program = std::move(noted);
  }
  return {std::move(program), std::move(frames)};
}

}  // namespace bittrue::commands
