#include "sim/model.h"

#include "base/error.h"
#include "sim/tflite/tflite_model.h"

namespace bittrue {

std::unique_ptr<Model> Model::Load(const Path& path, const LoadOptions& options) {
  return Parse(ReadFile(path), path.string(), options);
}

std::unique_ptr<Model> Model::Parse(Bytes file, const std::string& name,
                                    const LoadOptions& options) {
  return InFile(
      name, [&] { return tflite::MakeModel(tflite::ReadModel(std::move(file)), name, options); });
}

}  // namespace bittrue
