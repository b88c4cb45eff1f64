// Opens a binary file as frames of one tensor, in whichever form it was saved.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "formats/dumps/tensor_file.h"

namespace bittrue {

// A file, or a member of an archive, that holds one tensor.
struct ArraySource {
  Path path;
  std::shared_ptr<const Bytes> content;  // Null for a file of its own.
};

struct OpenedArray {
  Frames frames;            // None if there is a doubt.
  bool transposed = false;  // Its header gives the transposed shape.
  // The file does not settle how it is to be read. If its values are unrelated to the simulation's,
  // the reading may be at fault, and not the device.
  bool guessed = false;
  std::string note;   // How it was read, unless plainly: "read as raw int32 values".
  std::string doubt;  // Why it is left unread, and what would settle that.
};

// Reads raw values, Intel HEX, S-records and .npy. The values may be the stored ones, in the
// tensor's type or another, or dequantised; raw frames may be padded to an alignment of up to 64
// bytes. Nothing is rounded. Fails if no reading gives 1 to `most_frames` whole frames, and does so
// before reading the data if its size shows that.
OpenedArray OpenArray(const ArraySource& file, const TensorInfo& tensor,
                      const std::optional<Shape>& transposed_shape, int64_t most_frames);

}  // namespace bittrue
