// Evidence from binary files that do not simply hold one tensor's stored values.
#pragma once

#include "conformance/evidence/evidence.h"
#include "formats/dumps/layer_by_layer.h"

namespace bittrue {

// From a raw or .npy file of floats. Fails unless each is a stored value of `tensor`, dequantised.
Frames FromDequantized(Bytes file, const TensorInfo& tensor);

// Takes a raw file for all outputs, joined, and then any padding. False if it is too short, or if
// it is more likely an inner tensor or the arena.
bool AttachJoinedOutputs(const Program& program, const Path& path, int64_t frames,
                         Evidence& evidence);

// Fails if the recording is of another model.
void AttachRecording(const Program& program, LayerByLayer recording, const std::string& source,
                     int64_t frames, Evidence& evidence);

}  // namespace bittrue
