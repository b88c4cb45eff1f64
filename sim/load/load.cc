#include "base/error.h"
#include "formats/tflite/reader.h"
#include "sim/c7x/c7x_model.h"
#include "sim/ethosu/ethosu_model.h"
#include "sim/ethosu/layout.h"
#include "sim/load/model_file.h"
#include "sim/model.h"
#include "sim/tflite/tflite_model.h"
#include "sim/tidl/tidl_model.h"

namespace bittrue {

std::unique_ptr<Model> Model::Load(const Path& path, const LoadOptions& options) {
  if (c7x::IsNetOrFolder(path)) return c7x::C7xModel::Load(path, options);
  return Parse(ReadFile(path), path.string(), options);
}

std::unique_ptr<Model> Model::Parse(Bytes file, const std::string& name,
                                    const LoadOptions& options) {
  std::unique_ptr<Model> parsed = InFile(name, [&] {
    auto [stream, bytes] = OpenModelFile(std::move(file), options.embedded, options.stream);
    if (auto model = tidl::TidlModel::Recognize(bytes, name, options)) return model;
    const std::shared_ptr<const graph::Model> model =
        stream ? stream : tflite::ReadModel(std::move(bytes));
    return ethosu::HasCalls(*model) ? ethosu::MakeModel(model, name, options)
                                    : tflite::MakeModel(model, name, options);
  });
  parsed->embedded_ = options.embedded;
  return parsed;
}

}  // namespace bittrue
