// What LiteRT's interpreter can make of a .tflite file, beyond running its main graph as stored.
#pragma once

#include "base/include/bittrue/options.h"
#include "formats/graph/model.h"

namespace bittrue {

// 0 for an empty key.
int SubgraphOfSignature(const graph::Model& model, const std::string& key);

// The model as the options' `signature` and `resize_fixed` leave it.
std::shared_ptr<const graph::Model> WithEntryPoint(const std::shared_ptr<const graph::Model>& model,
                                                   const api::ModelOptions& options);

}  // namespace bittrue
