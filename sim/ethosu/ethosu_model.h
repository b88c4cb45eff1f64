#pragma once

#include "formats/tflite/model.h"
#include "sim/model.h"

namespace bittrue::ethosu {

// For a model with at least one ethos-u operator.
std::unique_ptr<Model> MakeModel(std::shared_ptr<const tflite::Model> model, std::string file,
                                 const LoadOptions& options);

}  // namespace bittrue::ethosu
