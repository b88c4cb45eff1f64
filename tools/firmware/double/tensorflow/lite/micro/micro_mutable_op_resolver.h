#pragma once

#include "micro_op_resolver.h"

namespace tflite {

TFLMRegistration Register_RESHAPE();  // The firmware defines it.

// It can register no other operator, so firmware that asks for one does not compile.
template <unsigned kKinds>
class MicroMutableOpResolver : public MicroOpResolver {
 public:
  void AddReshape() { reshape_ = Register_RESHAPE(); }

  const TFLMRegistration* FindOp(BuiltinOperator op) const override {
    return op == BuiltinOperator_RESHAPE && reshape_.invoke != nullptr ? &reshape_ : nullptr;
  }
  const TFLMRegistration* FindOp(const char*) const override { return nullptr; }
  TfLiteBridgeBuiltinParseFunction GetOpDataParser(BuiltinOperator) const override {
    return nullptr;
  }

 private:
  TFLMRegistration reshape_{};
};

}  // namespace tflite
