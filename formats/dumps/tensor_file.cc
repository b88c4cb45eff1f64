#include "formats/dumps/tensor_file.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/dumps/npy.h"

namespace bittrue {
namespace {

int64_t WholeFrames(size_t bytes, size_t frame_bytes) {
  if (frame_bytes == 0) return bytes == 0 ? 1 : 0;
  return bytes % frame_bytes == 0 ? static_cast<int64_t>(bytes / frame_bytes) : 0;
}

void CheckArray(const npy::Header& header, size_t data_bytes, const TensorInfo& tensor) {
  if (header.type != tensor.type) Fail("expected {}, found {}", Describe(tensor), Describe(header));
  npy::CountFrames(header, data_bytes, tensor);
}

}  // namespace

Frames Frames::Open(const Path& path, const TensorInfo& tensor) {
  const InputFile file(path);
  return Open(file, file.Head(1 << 10), tensor);
}

Frames Frames::Open(const InputFile& file, ByteSpan head, const TensorInfo& tensor) {
  const Path& path = file.path();
  return InFile(path.string(), [&] {
    Frames frames;
    if (npy::HasMagic(head) || Lowercase(path.extension().string()) == ".npy") {
      const npy::Header header = npy::ReadHeader(file, head);
      CheckArray(header, file.size() - header.data_offset, tensor);
      if (header.fortran_order || header.big_endian) return Parse(ReadFile(path), tensor);
      frames.offset_ = header.data_offset;
    }
    frames.path_ = path;
    frames.frame_bytes_ = tensor.bytes();
    frames.count_ = WholeFrames(file.size() - frames.offset_, tensor.bytes());
    if (frames.count_ <= 0) {
      Fail("expected {} bytes ({}), or whole frames of that size, found {}", tensor.bytes(),
           Describe(tensor), Counted(static_cast<int64_t>(file.size()), "byte"));
    }
    return frames;
  });
}

Frames Frames::Parse(Bytes file, const TensorInfo& tensor) {
  if (!npy::HasMagic(file)) return InMemory(std::move(file), tensor.bytes());
  const npy::Header header = npy::ReadHeader(file);
  CheckArray(header, file.size() - header.data_offset, tensor);
  return InMemory(npy::ReadValues(header, file), tensor.bytes());
}

Frames Frames::InMemory(Bytes data, size_t frame_bytes) {
  const int64_t count = WholeFrames(data.size(), frame_bytes);
  Require(count > 0, "expected whole frames of {} bytes, found {} bytes", frame_bytes, data.size());
  return Generated(
      count, frame_bytes,
      [frame_bytes, kept = std::make_shared<const Bytes>(std::move(data))](int64_t frame) {
        return ByteSpan(*kept).subspan(frame * frame_bytes, frame_bytes);
      });
}

Frames Frames::Generated(int64_t count, size_t frame_bytes, std::function<ByteSpan(int64_t)> read) {
  Frames frames;
  frames.read_ = std::move(read);
  frames.frame_bytes_ = frame_bytes;
  frames.count_ = count;
  return frames;
}

void Frames::ReadInto(int64_t first, std::span<uint8_t> bytes) const {
  Require(first >= 0 && first * frame_bytes_ + bytes.size() <= count_ * frame_bytes_,
          "{} bytes from frame {} on are more than {} frames hold", bytes.size(), first, count_);
  if (!read_) return InputFile(path_).Read(offset_ + first * frame_bytes_, bytes);
  for (size_t done = 0; done < bytes.size(); done += frame_bytes_) {
    std::copy_n(read_(first++).begin(), std::min(frame_bytes_, bytes.size() - done), &bytes[done]);
  }
}

Bytes Frames::Read(int64_t first, int64_t count) const {
  Bytes bytes(count * frame_bytes_);
  ReadInto(first, bytes);
  return bytes;
}

}  // namespace bittrue
