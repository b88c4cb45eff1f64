// Frames of one tensor, from a file or from memory.
//
// formats/dumps/ takes one file of values (raw, .npy, text, an archive, an image) and gives its
// bytes, with what its name and content say of them. It knows at most a tensor's type and shape,
// and no model. sim/ calls it for inputs, and conformance/evidence/ for a device's dumps.
#pragma once

#include <functional>
#include <memory>

#include "base/files.h"
#include "quant/tensor.h"

namespace bittrue {

// One or more frames of one tensor, read a frame at a time.
class Frames {
 public:
  Frames() = default;
  // From a raw or .npy file. Fails unless it holds whole frames of the tensor's type and, for .npy,
  // of its shape. Axes of size 1 do not matter, and a flat array will do.
  static Frames Open(const Path& path, const TensorInfo& tensor);
  // `head` is its start, of 8 bytes or more if it has those.
  static Frames Open(const InputFile& file, ByteSpan head, const TensorInfo& tensor);
  static Frames Parse(Bytes file, const TensorInfo& tensor);  // The same, from its content.
  static Frames InMemory(Bytes data, size_t frame_bytes);
  // `read` gives a frame, which need only stay valid until it is called again.
  static Frames Generated(int64_t count, size_t frame_bytes, std::function<ByteSpan(int64_t)> read);

  int64_t count() const { return count_; }
  size_t frame_bytes() const { return frame_bytes_; }
  // As many frames as fill `bytes`.
  void ReadInto(int64_t first, std::span<uint8_t> bytes) const;
  Bytes Read(int64_t first, int64_t count = 1) const;

 private:
  Path path_;  // Opened for each read, since a dump may have more files than a process may open.
  std::function<ByteSpan(int64_t)> read_;  // In place of a file.
  size_t offset_ = 0;
  size_t frame_bytes_ = 0;
  int64_t count_ = 0;
};

}  // namespace bittrue
