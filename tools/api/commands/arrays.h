// Arrays in memory, checked strictly against the tensors that they are given for.
#pragma once

#include "base/include/bittrue/array.h"
#include "conformance/evidence/evidence.h"

namespace bittrue::commands {

api::Tensor PublicTensor(const TensorInfo& info, int index, TensorId id);
TensorId FindTensor(const Program& program, const api::Key& key);

// Fails unless it is exactly one frame of `tensor`.
ByteSpan OneFrame(const api::Array& array, const TensorInfo& tensor);
// Views, not copies. An array may stack frames on a new first axis, or on one of size 1.
std::vector<Frames> InputFrames(const std::vector<api::Array>& arrays,
                                const std::vector<TensorInfo>& inputs);
std::map<TensorId, std::vector<Dump>> DumpsOf(
    const std::vector<std::pair<api::Key, api::Array>>& arrays, const Program& program,
    int64_t frames);

}  // namespace bittrue::commands
