#pragma once

#include <set>
#include <string>

namespace bittrue {

// For a target whose tools name layer dumps by tensor number and plane size, and write all outputs
// of a frame to one file.
struct TraceConventions {
  static constexpr const char* kPackedOutputs = "packed_outputs.bin";

  std::string output_file;  // What the device calls that file, if known.
  // Ids of tensors that hold detections, of which a device leaves the unused ones unwritten.
  std::set<int> detection_lists;
};

}  // namespace bittrue
