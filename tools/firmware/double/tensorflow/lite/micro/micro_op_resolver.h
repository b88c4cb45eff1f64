// This folder is a test double of the few interfaces of TFLite Micro that our headers use. It walks
// a real model's graph, but reads no constant and has no arithmetic. This file has what kernels
// see.
#pragma once

#include <cstddef>
#include <cstdint>

#define TF_LITE_REMOVE_VIRTUAL_DELETE \
  void operator delete(void*) {}

enum TfLiteStatus : int { kTfLiteOk, kTfLiteError };
enum TfLiteType : uint8_t { kTfLiteResource = 13 };  // Numbered as in the file.

// Laid out as a FlatBuffers vector, and only ever seen inside one.
struct TfLiteIntArray {
  int size;
  int data[16];
};

struct TfLiteEvalTensor {
  struct {
    void* data;
  } data;
  const TfLiteIntArray* dims;
  TfLiteType type;
  size_t bytes;
};
using TfLiteTensor = TfLiteEvalTensor;

struct TfLiteNode {
  const TfLiteIntArray *inputs, *outputs;
};

struct TfLiteContext {
  void* impl_;
  TfLiteEvalTensor* (*GetEvalTensor)(const TfLiteContext* context, int index);
};

struct TFLMRegistration {
  TfLiteStatus (*invoke)(TfLiteContext* context, TfLiteNode* node);
};

namespace tflite {

const TfLiteStatus kTfLiteAbort = static_cast<TfLiteStatus>(15);

enum BuiltinOperator : int {
  BuiltinOperator_RESHAPE = 22,
  BuiltinOperator_CUSTOM = 32,
  BuiltinOperator_IF = 118,
  BuiltinOperator_WHILE = 119,
  BuiltinOperator_CALL_ONCE = 129,
};

using TfLiteBridgeBuiltinParseFunction = TfLiteStatus (*)();

class MicroOpResolver {
 public:
  virtual ~MicroOpResolver() = default;
  virtual const TFLMRegistration* FindOp(BuiltinOperator op) const = 0;
  virtual const TFLMRegistration* FindOp(const char* name) const = 0;
  virtual TfLiteBridgeBuiltinParseFunction GetOpDataParser(BuiltinOperator op) const = 0;
  TF_LITE_REMOVE_VIRTUAL_DELETE
};

}  // namespace tflite
