// Firmware that runs a suite with the board functions for TFLite Micro, and a kernel for RESHAPE.
#include <tensorflow/lite/micro/micro_mutable_op_resolver.h>

tflite::MicroMutableOpResolver<1> empty_resolver;  // For BITTRUE_BOARD_RESOLVER.

#include "bittrue_tflm_board.h"

// How many bytes a faulty kernel leaves out at the end.
#ifndef UNWRITTEN
#define UNWRITTEN 0
#endif

TFLMRegistration tflite::Register_RESHAPE() {
  return {[](TfLiteContext* context, TfLiteNode* node) {
    const TfLiteEvalTensor* input = context->GetEvalTensor(context, node->inputs->data[0]);
    const TfLiteEvalTensor* output = context->GetEvalTensor(context, node->outputs->data[0]);
    size_t bytes = 0;
    const TfLiteStatus status = TfLiteEvalTensorByteLength(output, &bytes);
    if (status == kTfLiteOk) std::memcpy(output->data.data, input->data.data, bytes - UNWRITTEN);
    return status;
  }};
}

int main() {
  bittrue_run_suite(0);
  return 0;
}
