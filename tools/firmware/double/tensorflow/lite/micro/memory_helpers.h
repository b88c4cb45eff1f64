#pragma once

#include "micro_op_resolver.h"

namespace tflite {

// As in TFLite Micro, a variable's handle has a size.
inline TfLiteStatus TfLiteEvalTensorByteLength(const TfLiteEvalTensor* tensor, size_t* bytes) {
  static const uint8_t kSizes[] = {4, 2, 4, 1, 8, 0, 1, 2, 8, 1, 8, 16, 8, 4};
  if (tensor->type >= sizeof kSizes || kSizes[tensor->type] == 0) return kTfLiteError;
  *bytes = kSizes[tensor->type];
  for (int axis = 0; tensor->dims != nullptr && axis < tensor->dims->size; ++axis)
    *bytes *= static_cast<size_t>(tensor->dims->data[axis]);
  return kTfLiteOk;
}

}  // namespace tflite
