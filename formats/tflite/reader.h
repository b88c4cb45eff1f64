// formats/tflite/ takes the bytes of a .tflite file and gives a graph::Model, and the other way
// round. sim/load/ calls the reader, and the editors and `suite make` the writers.
#pragma once

#include "formats/graph/model.h"

namespace bittrue::tflite {

bool HasIdentifier(ByteSpan file);
// Of the model that these bytes start with. 0 if it is cut or damaged.
size_t StoredSize(ByteSpan bytes);
// The name of an operator, and the `unsupported` of a tensor, that stands in for an unreadable one.
inline constexpr std::string_view kUnreadable = "UNREADABLE";

struct Defect {
  enum Kind {
    kInvalid,
    kTooLarge,  // For bittrue's limits. It may be valid.
    // These leave no trace in the Model, and trouble only some runtimes.
    kDataByOffset,
    kLongBuffer,
    kInBufferZero,
    kQuantizedAxis,
    kNoZeroPoint,
    kZeroPointCount,
    // The same, in an operator's options.
    kNoOptions,
    kDepthMultiplier,
    kCountTooLow,
    kCountTooHigh,
    kUnknownType,
    kOtherType,
    kOutputType,
    kMirrorMode,
  };
  struct Place {
    int subgraph = 0;
    bool is_tensor = false;  // Otherwise an operator.
    int index = 0;

    auto operator<=>(const Place&) const = default;
  };

  Kind kind = kInvalid;
  Place place;
  std::string cause;
};

// With `defects`, it collects what is wrong in a tensor or an operator, in the order of their
// places. It still fails for a file whose tables are damaged.
std::shared_ptr<const graph::Model> ReadModel(Bytes file, std::vector<Defect>* defects = nullptr);
// The same for the file of a model that was read without `defects`, and may since have been edited.
std::shared_ptr<const graph::Model> ReadAgain(std::shared_ptr<const graph::Model> model,
                                              std::vector<Defect>& defects);

// A named way into the file.
struct Signature {
  std::string key;
  int subgraph = 0;
  std::map<std::string, int> inputs, outputs;  // Tensor indices there, by name.
};

// `model` is what ReadModel gave.
std::vector<Signature> ReadSignatures(const graph::Model& model);

}  // namespace bittrue::tflite
