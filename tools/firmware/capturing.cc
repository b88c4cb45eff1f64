// Firmware that runs a model behind BittrueCaptureResolver. Its kernels compute nothing: they write
// the values of a recording, which the test has QEMU put in memory.
#include "bittrue_capture_tflm.h"
#include "board.h"

#ifndef KINDS
#define KINDS 16
#endif

namespace {

struct Span {
  const uint8_t* data;
  uint32_t bytes;
};

struct Recording {
  uint32_t frames, first_whole, last_whole;
  int failing_tensor;  // Its kernel returns `status`, and writes nothing.
  TfLiteStatus status;
  Span model;
  Span inputs[8], tensors[256];  // With frames joined.
};

const Recording& recording = *reinterpret_cast<const Recording*>(0x21000000);
uint32_t frame = 0;
bool in_subgraph = false;

void Write(const Span& frames, TfLiteEvalTensor* tensor) {
  const uint32_t bytes = frames.bytes / recording.frames;
  if (bytes > 0) std::memcpy(tensor->data.data, frames.data + frame * bytes, bytes);
}

TfLiteStatus Replay(TfLiteContext* context, TfLiteNode* node) {
  if (in_subgraph) return kTfLiteOk;
  // A real arena gives the inputs' memory to later tensors.
  tflite::MicroGraph& graph = tflite::GetMicroContext(context)->graph();
  for (int k = 0; k < static_cast<int>(graph.NumSubgraphInputs(0)); ++k)
    std::memset(graph.GetSubgraphInput(0, k)->data.data, 0, graph.GetSubgraphInput(0, k)->bytes);
  for (int k = 0; node->outputs != nullptr && k < node->outputs->size; ++k) {
    const int index = node->outputs->data[k];
    if (index == recording.failing_tensor) return recording.status;
    Write(recording.tensors[index], context->GetEvalTensor(context, index));
  }
  return kTfLiteOk;
}

TfLiteStatus CallAndReplay(TfLiteContext* context, TfLiteNode* node) {
  if (in_subgraph) return kTfLiteOk;
  tflite::MicroGraph& graph = tflite::GetMicroContext(context)->graph();
  in_subgraph = true;
  for (int callee = 1; callee < graph.NumSubgraphs(); ++callee) graph.InvokeSubgraph(callee);
  in_subgraph = false;
  return Replay(context, node);
}

// A registration of its own for each kind of operator.
class Replayers : public tflite::MicroOpResolver {
 public:
  const TFLMRegistration* FindOp(tflite::BuiltinOperator op) const override {
    const bool calls = op == tflite::BuiltinOperator_IF || op == tflite::BuiltinOperator_WHILE ||
                       op == tflite::BuiltinOperator_CALL_ONCE;
    kernels_[op].invoke = calls ? CallAndReplay : Replay;
    return &kernels_[op];
  }
  const TFLMRegistration* FindOp(const char* name) const override {
    return std::strcmp(name, "ethos-u") == 0 ? FindOp(tflite::BuiltinOperator_CUSTOM) : nullptr;
  }
  tflite::TfLiteBridgeBuiltinParseFunction GetOpDataParser(tflite::BuiltinOperator) const override {
    return nullptr;
  }

 private:
  mutable TFLMRegistration kernels_[256] = {};
};

alignas(16) uint8_t arena[1 << 20];

}  // namespace

int main() {
  const Replayers resolver;
  BittrueCaptureResolver<KINDS> capture(resolver, SerialWrite);
  capture.PrintAllOf(recording.first_whole, recording.last_whole);
  tflite::MicroInterpreter interpreter(tflite::GetModel(recording.model.data), capture,
                                       tflite::MicroAllocator::Create(arena, sizeof arena),
                                       nullptr);
  if (interpreter.AllocateTensors() != kTfLiteOk) return 3;
  // It ignores Invoke's status, so only the header can tell of a failure.
  for (frame = 0; frame < recording.frames; ++frame) {
    for (size_t k = 0; k < interpreter.inputs_size(); ++k)
      Write(recording.inputs[k], interpreter.input(k));
    interpreter.Invoke();
  }
  return 0;
}
