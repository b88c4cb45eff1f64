#include "tools/cli/loading.h"

namespace bittrue::cli {

CompileOptions OptionsOf(const Arguments& arguments) {
  return {arguments.arithmetic, FindInstructionSet(arguments.kernels)};
}

CompileOptions OptionsOf(const Arguments& arguments, const Inputs& inputs) {
  CompileOptions options = OptionsOf(arguments);
  options.first_frame = inputs.Read(0, 1);
  options.frames = inputs.frames();
  return options;
}

std::unique_ptr<Model> LoadModel(const Arguments& arguments) {
  LoadOptions options{.tidl = arguments.tidl};
  for (const std::string& text : arguments.input_shapes)
    options.input_shapes.push_back(ParseShape(text));
  if (!arguments.source.empty()) options.source = arguments.source;
  if (!arguments.debug_database.empty()) options.debug_database = arguments.debug_database;
  return Model::Load(arguments.model, options);
}

std::shared_ptr<const Program> LoadProgram(const Arguments& arguments) {
  return LoadModel(arguments)->Compile(OptionsOf(arguments));
}

Job LoadJob(const Arguments& arguments, std::optional<Inputs> given) {
  const std::unique_ptr<Model> model = LoadModel(arguments);
  Inputs inputs = given ? std::move(*given)
                        : model->OpenInputs({arguments.inputs.begin(), arguments.inputs.end()},
                                            arguments.image);
  return {model->Compile(OptionsOf(arguments, inputs)), std::move(inputs)};
}

}  // namespace bittrue::cli
