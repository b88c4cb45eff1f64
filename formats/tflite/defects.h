// Reading a model to report on it: what is wrong in a tensor or an operator is collected.
#pragma once

#include "formats/tflite/model.h"

namespace bittrue::tflite {

// The name of an operator, and the `unsupported` of a tensor, that stands in for an unreadable one.
inline constexpr std::string_view kUnreadable = "UNREADABLE";

struct Defect {
  enum Kind {
    kInvalid,
    kTooLarge,  // For bittrue's limits. It may be valid.
    // These leave no trace in the Model, and trouble only some runtimes.
    kDataByOffset,
    kQuantizedAxis,
    kDepthMultiplier
  };
  struct Place {
    int subgraph = 0;
    bool is_tensor = false;  // Otherwise an operator.
    int index = 0;
  };

  Kind kind = kInvalid;
  Place place;
  std::string cause;
};

// Still fails for a file whose tables are damaged.
std::shared_ptr<const Model> ReadModel(Bytes file, std::vector<Defect>* defects);

}  // namespace bittrue::tflite
