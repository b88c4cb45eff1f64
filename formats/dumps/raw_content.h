// A raw file does not state its type. Text, floats or wider integers may have the size of several
// frames of a tensor, and only their content gives them away.
#pragma once

#include "formats/dumps/number_array.h"

namespace bittrue {

// So much of the start of a file is enough to judge it.
inline constexpr size_t kRawSampleBytes = 1 << 18;

struct ForeignContent {
  enum class Confidence {
    kNone,
    kPossible,  // Right values sometimes look like this.
    kLikely,    // Only values that were arranged for it do.
    kCertain,
  };

  Confidence confidence = Confidence::kNone;
  std::optional<NumberType> type;  // Null for text.

  std::string name() const { return type ? type->name() + " values" : "text"; }
};

// What a file of `file_bytes` that starts with `sample` holds, if not values of `tensor`'s type.
ForeignContent FindForeignContent(ByteSpan sample, size_t file_bytes, const TensorInfo& tensor);

// Whether it has nothing but what a text may have. Many tensors are like that too.
bool HasOnlyText(ByteSpan sample);

}  // namespace bittrue
