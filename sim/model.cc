#include "sim/model.h"

#include "base/error.h"
#include "formats/ethosu/containers.h"
#include "sim/c7x/c7x_model.h"
#include "sim/ethosu/ethosu_model.h"
#include "sim/ethosu/layout.h"
#include "sim/tflite/tflite_model.h"
#include "sim/tidl/tidl_model.h"

namespace bittrue {

std::unique_ptr<Model> Model::Load(const Path& path, const LoadOptions& options) {
  if (c7x::IsNetOrFolder(path)) return c7x::C7xModel::Load(path, options);
  return Parse(ReadFile(path), path.string(), options);
}

std::unique_ptr<Model> Model::Parse(Bytes file, const std::string& name,
                                    const LoadOptions& options) {
  return InFile(name, [&] {
    if (auto model = tidl::TidlModel::Recognize(file, name, options)) return model;
    if (ethosu::IsNpz(file))
      return ethosu::MakeModel(ethosu::AsModel(ethosu::ReadNpz(file)), name, options);
    if (ethosu::IsPte(file))
      return ethosu::MakeModel(ethosu::AsModel(ethosu::ReadPte(file)), name, options);
    const std::shared_ptr<const tflite::Model> model = tflite::ReadModel(std::move(file));
    return ethosu::HasCalls(*model) ? ethosu::MakeModel(model, name, options)
                                    : tflite::MakeModel(model, name, options);
  });
}

}  // namespace bittrue
