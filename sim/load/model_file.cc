#include "sim/load/model_file.h"

#include <algorithm>

#include "base/error.h"
#include "formats/ethosu/payload.h"
#include "formats/executorch/reader.h"
#include "formats/tflite/reader.h"

namespace bittrue {
namespace {

using firmware::EmbeddedModel;

// The start of a partition of several models looks like a model's own file.
bool IsFollowedByMore(ByteSpan file) {
  const size_t size =
      tflite::HasIdentifier(file) ? tflite::StoredSize(file) : executorch::StoredSize(file);
  return size > 0 && firmware::MayHoldModel(file.subspan(size));
}

bool HasLongArray(const firmware::Image& image) {
  constexpr size_t kLongerThanSettings = 128;
  return std::ranges::any_of(image.parts, [](const firmware::Image::Part& part) {
    return part.data.size() >= kLongerThanSettings;
  });
}

Bytes ModelIn(Bytes file, std::string_view choice) {
  const std::vector<EmbeddedModel> models = EmbeddedModels(file);
  if (!models.empty()) return firmware::ChooseModel(models, choice).content;
  Require(choice.empty(),
          "--embedded picks a model from C source or a firmware image, and this file is neither");
  return file;
}

// Commands without a payload around them have nothing to be found by.
Bytes CommandsIn(const Bytes& file, std::string_view choice) {
  const firmware::Image image = firmware::ReadImage(file);
  if (image.form == firmware::Image::Form::kRaw || !firmware::FindModels(image).empty())
    return ModelIn(file, choice);
  return firmware::ChooseData(image, choice, "--embedded");
}

}  // namespace

std::vector<EmbeddedModel> EmbeddedModels(ByteSpan file) {
  const bool is_flatbuffer = tflite::HasIdentifier(file) || executorch::HasIdentifier(file);
  if (AsText(file).starts_with("PK\3\4") || (is_flatbuffer && !IsFollowedByMore(file))) return {};
  const firmware::Image image = firmware::ReadImage(file);
  std::vector<EmbeddedModel> models = firmware::FindModels(image);
  if (is_flatbuffer && models.size() < 2) return {};
  if (ethosu::IsPayload(file) && models.size() < 2) return {};
  const bool is_source = image.form == firmware::Image::Form::kSource;
  Require(!models.empty() || image.form == firmware::Image::Form::kRaw ||
              (is_source && !HasLongArray(image)),
          "expected a TFLite model, an ExecuTorch program or an Ethos-U command stream in this {}, "
          "found none",
          is_source ? "text's arrays" : "firmware image");
  return models;
}

Bytes ContentOf(const api::ModelOptions& options) {
  return options.content.empty() ? ReadFile(options.model) : ToBytes(AsBytes(options.content));
}

Bytes ReadModelFile(const api::ModelOptions& options) {
  return InFile(options.model, [&] {
    return DescribesStream(options.stream) ? CommandsIn(ContentOf(options), options.embedded)
                                           : ModelIn(ContentOf(options), options.embedded);
  });
}

}  // namespace bittrue
