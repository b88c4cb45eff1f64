#include "tools/api/commands/loading.h"

#include "base/lists.h"
#include "conformance/targets/table/table.h"
#include "tools/api/commands/arrays.h"

namespace bittrue::commands {

CompileOptions CompileOptionsOf(const api::ModelOptions& options, bool marks_unsupported) {
  return {.arithmetic = options.arithmetic,
          .kernels = FindInstructionSet(options.kernels),
          .marks_unsupported = marks_unsupported};
}

CompileOptions CompileOptionsOf(const api::ModelOptions& options, const Inputs& inputs,
                                bool marks_unsupported) {
  CompileOptions compile = CompileOptionsOf(options, marks_unsupported);
  compile.first_frame = inputs.Read(0, 1);
  compile.frames = inputs.frames();
  return compile;
}

bool HasStreamOptions(const api::ModelOptions& options) {
  return options.stream != api::StreamOptions();
}

std::shared_ptr<const Program> LoadProgram(const api::ModelOptions& options) {
  return LoadModel(options)->Compile(CompileOptionsOf(options));
}

Inputs OpenInputs(const Model& model, const api::InputOptions& options) {
  api::ImageOptions image = options.image;
  if (Lowercase(image.channel_order) == "rgb") image.channel_order.clear();  // It is the default.
  if (options.input_arrays.empty()) return model.OpenInputs(Paths(options.inputs), image);
  Require(options.inputs.empty(), "expected the inputs as files or as arrays, found both");
  return Inputs(InputFrames(options.input_arrays, model.inputs()));
}

std::shared_ptr<const Program> WithRuntimeWarnings(const Model& model,
                                                   std::shared_ptr<const Program> program,
                                                   std::vector<std::string> more) {
  if (const auto warnings = TargetOf(*program).runtime_warnings)
    Append(more, warnings(model, *program));
  if (more.empty()) return program;
  // Every report shows its program's warnings. The copy's kernels may point into the original.
  auto noted = std::make_shared<Program>(*program);
  noted->owners.push_back(std::move(program));
  Append(noted->warnings, more);
  return noted;
}

ObservedRun LoadJob(const api::ModelOptions& options, const api::InputOptions& inputs,
                    bool marks_unsupported) {
  return LoadJob(*LoadModel(options), options, inputs, marks_unsupported);
}

ObservedRun LoadJob(const Model& model, const api::ModelOptions& options,
                    const api::InputOptions& inputs, bool marks_unsupported) {
  Inputs frames = OpenInputs(model, inputs);
  auto program = model.Compile(CompileOptionsOf(options, frames, marks_unsupported));
  program = WithRuntimeWarnings(model, std::move(program), frames.notes());
  return {std::move(program), std::move(frames)};
}

}  // namespace bittrue::commands
