// From a file that the user names to the model in it. It may be the model itself, C source with
// the model as an array, or a firmware image.
#pragma once

#include "base/files.h"
#include "base/include/bittrue/options.h"
#include "formats/ethosu/containers.h"
#include "formats/firmware/embedded.h"

namespace bittrue {

// Empty for a model's own file, and for a file of another kind.
std::vector<firmware::EmbeddedModel> EmbeddedModels(ByteSpan file);

// The file itself, unless it has embedded models. `choice` picks one of those.
Bytes ModelIn(Bytes file, std::string_view choice);
Bytes ReadModelFile(const Path& path, std::string_view choice = {});

// What a file holds, once it is known which of its models is meant.
struct ModelContent {
  // A command stream from outside a .tflite file, as the model that Vela would have written.
  std::shared_ptr<const graph::Model> stream;
  Bytes bytes;  // Of any other model.
};

ModelContent OpenModelFile(Bytes file, std::string_view choice, const api::StreamOptions& options);

}  // namespace bittrue
