// Evidence from binary files that do not simply hold one tensor's stored values.
#pragma once

#include "conformance/evidence/evidence.h"
#include "formats/dumps/layer_by_layer.h"

namespace bittrue {

struct JoinedOutputs {
  std::vector<Frames> outputs;      // Empty if the file is too short.
  size_t padding = 0, surplus = 0;  // What follows them: an alignment, or more.
  int64_t inferences = 0;           // That the file has room for, apart from an alignment.
};

// Takes a raw file for all outputs, joined, frame after frame.
JoinedOutputs OpenJoinedOutputs(const Program& program, const Path& path, int64_t frames);

// Null unless it is a file of TFLite Micro's layer_by_layer tool.
std::optional<LayerByLayer> OpenRecording(const DumpFile& file);

// Fails if the recording is of another model.
void AttachRecording(const Program& program, LayerByLayer recording, const std::string& source,
                     int64_t frames, Evidence& evidence);

}  // namespace bittrue
