// Prints each layer from TFLite Micro, which needs no patch and may be a release build. See
// docs/capture.md.
//
//   static BittrueCaptureResolver<10> capture(resolver, WriteLine);
//   static tflite::MicroInterpreter interpreter(model, capture, arena, sizeof arena);
//
// C++11. It allocates nothing, and all its state is in the object.
#ifndef BITTRUE_CAPTURE_TFLM_H_
#define BITTRUE_CAPTURE_TFLM_H_

#include <tensorflow/lite/micro/memory_helpers.h>
#include <tensorflow/lite/micro/micro_interpreter.h>

#include "bittrue_capture.h"

// Gives the interpreter the kernels of `resolver`, each followed by a call that prints its outputs.
// kKinds is at least the number of kinds of operator in the model: that of the resolver will do.
// Both must outlive the interpreter. Interpreters that can interrupt each other need one each.
template <unsigned kKinds>
class BittrueCaptureResolver : public tflite::MicroOpResolver {
 public:
  // `most_bytes` of each tensor follow its checksum.
  BittrueCaptureResolver(const tflite::MicroOpResolver& resolver, BittrueWriteLine write,
                         size_t most_bytes = BITTRUE_CRC_ONLY)
      : resolver_(resolver), write_(write), most_bytes_(most_bytes) {}
  BittrueCaptureResolver(const BittrueCaptureResolver&) = delete;
  BittrueCaptureResolver& operator=(const BittrueCaptureResolver&) = delete;

  // Prints all bytes of the operators from `first` to `last`, counted from 0 in the model's file.
  void PrintAllOf(uint32_t first, uint32_t last) {
    first_whole_ = first;
    last_whole_ = last;
  }

  const TFLMRegistration* FindOp(tflite::BuiltinOperator op) const override {
    return Wrap(resolver_.FindOp(op));
  }
  const TFLMRegistration* FindOp(const char* name) const override {
    return Wrap(resolver_.FindOp(name));
  }
  tflite::TfLiteBridgeBuiltinParseFunction GetOpDataParser(
      tflite::BuiltinOperator op) const override {
    return resolver_.GetOpDataParser(op);
  }

  TF_LITE_REMOVE_VIRTUAL_DELETE

 private:
  using Step = tflite::NodeAndRegistration;

  struct Kernel {
    TFLMRegistration wrapped;
    const TFLMRegistration* original;
    const BittrueCaptureResolver* owner;
  };

  const TFLMRegistration* Wrap(const TFLMRegistration* original) const {
    if (original == nullptr || original->invoke == nullptr) return original;
    for (Kernel& kernel : kernels_) {
      if (kernel.original == nullptr) {
        kernel = Kernel{*original, original, this};
        kernel.wrapped.invoke = Invoke;
      }
      if (kernel.original == original) return &kernel.wrapped;
    }
    write_("BittrueCaptureResolver<N> is too small for the model: raise N\n");
    return nullptr;
  }

  // A kernel gets no pointer to its registration, but the interpreter keeps one beside the node.
  static TfLiteStatus Invoke(TfLiteContext* context, TfLiteNode* node) {
    static_assert(offsetof(Step, node) == 0, "a node must start its NodeAndRegistration");
    Step* step = reinterpret_cast<Step*>(node);
    const Kernel* kernel = reinterpret_cast<const Kernel*>(step->registration);
    return kernel->owner->Run(*kernel->original, context, step);
  }

  TfLiteStatus Run(const TFLMRegistration& kernel, TfLiteContext* context, Step* step) const {
    // A loop, a branch or CALL_ONCE is one layer, whatever its subgraphs hold.
    if (running_) return kernel.invoke(context, &step->node);
    // The main graph's steps lie in one array, so any but the next starts an inference.
    position_ = step == next_ ? position_ + 1 : 0;
    next_ = step + 1;
    if (position_ == 0) PrintInputs(context);
    running_ = true;
    const TfLiteStatus status = kernel.invoke(context, &step->node);
    running_ = false;
    if (status == kTfLiteOk) {
      PrintOutputs(context, step->node.outputs);
    } else if (status !=
               tflite::kTfLiteAbort) {  // That is a streaming model's wait for more input.
      PrintFailure(status);
    }
    return status;
  }

  // By its index in the file, since one operator of a model compiled for an NPU is many layers.
  void Print(TfLiteContext* context, int index, int writer, size_t most_bytes) const {
    const TfLiteEvalTensor* tensor = index < 0 ? nullptr : context->GetEvalTensor(context, index);
    if (tensor == nullptr || tensor->data.data == nullptr || tensor->type == kTfLiteResource)
      return;
    size_t bytes = 0;
    if (tflite::TfLiteEvalTensorByteLength(tensor, &bytes) != kTfLiteOk || bytes == 0) return;
    BittrueCapturePart(write_, "file tensor ", static_cast<uint32_t>(index), " from operator ",
                       writer, tensor->data.data, bytes, most_bytes);
  }

  void PrintInputs(TfLiteContext* context) const {
    tflite::MicroGraph& graph = tflite::GetMicroContext(context)->graph();
    for (int k = 0; k < static_cast<int>(graph.NumSubgraphInputs(0)); ++k) {
      // The tensors lie in one array too.
      const auto index = graph.GetSubgraphInput(0, k) - context->GetEvalTensor(context, 0);
      Print(context, static_cast<int>(index), -1, most_bytes_);
    }
  }

  void PrintOutputs(TfLiteContext* context, const TfLiteIntArray* outputs) const {
    const bool whole = first_whole_ <= position_ && position_ <= last_whole_;
    for (int k = 0; outputs != nullptr && k < outputs->size; ++k)
      Print(context, outputs->data[k], static_cast<int>(position_),
            whole ? BITTRUE_ALL_DATA : most_bytes_);
  }

  void PrintFailure(TfLiteStatus status) const {
    char line[64];
    char* end = BittrueAppendText(line, "Invoke failed with status ");
    end = BittrueAppendDecimal(end, static_cast<uint32_t>(status));
    end = BittrueAppendDecimal(BittrueAppendText(end, " at operator "), position_);
    BittrueSend(write_, line, end);
  }

  const tflite::MicroOpResolver& resolver_;
  const BittrueWriteLine write_;
  const size_t most_bytes_;
  uint32_t first_whole_ = 1, last_whole_ = 0;

  // The interpreter holds its resolver as a constant.
  mutable Kernel kernels_[kKinds] = {};
  mutable const Step* next_ = nullptr;
  mutable uint32_t position_ = 0;
  mutable bool running_ = false;
};

#endif  // BITTRUE_CAPTURE_TFLM_H_
