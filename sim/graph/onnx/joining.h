// What Concat and QLinearConcat share. Both join along their attribute `axis`.
#pragma once

#include "sim/graph/onnx/channels_last.h"

namespace bittrue::onnx {

Shape JoinedShape(Node& node, const std::vector<int>& inputs);
Rearrangement Joining(Node& node, const EitherOrder& operands, size_t count);

}  // namespace bittrue::onnx
