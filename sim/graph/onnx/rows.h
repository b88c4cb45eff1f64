// What Softmax and QLinearSoftmax share.
#pragma once

#include "sim/graph/onnx/node.h"

namespace bittrue::onnx {

// The values that one softmax takes lie along the middle.
AxisSplit SplitOfSoftmax(Node& node, int64_t opset, int default_axis);
// Gives output 0 by a kernel on rows, to which input 0 is turned if need be.
void FinishOnRows(Node& node, AxisSplit split, const std::function<Kernel(Rows)>& prepare);

}  // namespace bittrue::onnx
