// From a file that the user names to the model in it. It may be the model itself, C source with
// the model as an array, or a firmware image.
#pragma once

#include "base/files.h"
#include "base/include/bittrue/options.h"
#include "formats/firmware/embedded.h"

namespace bittrue {

// Whether they say more than which NPU it is.
inline bool DescribesStream(const api::StreamOptions& options) {
  return options != api::StreamOptions{options.npu};
}

// The file's bytes, from memory or from the disk.
Bytes ContentOf(const api::ModelOptions& options);

// Empty for a model's own file, and for a file of another kind.
std::vector<firmware::EmbeddedModel> EmbeddedModels(ByteSpan file);

// The file itself, unless it has embedded models. `options.embedded` picks one of those.
Bytes ReadModelFile(const api::ModelOptions& options);

}  // namespace bittrue
