#pragma once

#include "formats/tflite/model.h"
#include "sim/model.h"

namespace bittrue::tflite {

std::unique_ptr<bittrue::Model> MakeModel(std::shared_ptr<const Model> model, std::string file,
                                          const LoadOptions& options);

}  // namespace bittrue::tflite
