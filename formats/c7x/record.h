// Reading the fields of a net's records. Only the readers in this folder use it.
#pragma once

#include "formats/c7x/net.h"

namespace bittrue::c7x {

inline int Word(ByteSpan record, int offset) { return LoadAt<int32_t>(record.data() + offset); }
inline float Real(ByteSpan record, int offset) { return LoadAt<float>(record.data() + offset); }

// Throws Truncation if it ends past the file.
ByteSpan Block(ByteSpan file, int64_t offset, int64_t bytes, std::string_view what);

struct LayerRecord {
  ByteSpan file, bytes;
  uint32_t layout = 0;            // The first version that has its layout.
  int activation = 0, table = 0;  // Where those parts start; 0 without one.
  bool pads_as_tflite = false;
};

// `net` has the layers before this one.
void ReadParameters(const LayerRecord& record, const Net& net, const Tensor& output, Layer& layer);

}  // namespace bittrue::c7x
