// ONNX models, on ONNX Runtime's CPU provider.
#pragma once

#include "conformance/targets/target.h"

namespace bittrue {

Target OnnxTarget();

}  // namespace bittrue
