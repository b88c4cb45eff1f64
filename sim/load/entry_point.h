// What LiteRT's interpreter can make of a .tflite file, beyond running its main graph as stored.
#pragma once

#include "sim/model.h"

namespace bittrue::tflite {

struct EntryPoint {
  std::string signature;      // Empty for the main graph.
  bool resize_fixed = false;  // The input shapes may change any size, and the rank.
};

std::unique_ptr<bittrue::Model> OpenEntryPoint(Bytes file, const std::string& name,
                                               const LoadOptions& options, const EntryPoint& entry);

}  // namespace bittrue::tflite
