// Reading and writing files, with errors that name them.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace bittrue {

using Path = std::filesystem::path;

// A regular file. Threads may read it at once.
class InputFile {
 public:
  explicit InputFile(Path path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  const Path& path() const { return path_; }
  size_t size() const { return size_; }
  void Read(size_t offset, std::span<uint8_t> bytes) const;
  // At most `count` bytes from the start.
  Bytes Head(size_t count) const;

 private:
  Path path_;
  int descriptor_ = -1;
  size_t size_ = 0;
};

// Appears under its name, whole, on Commit(), or not at all. Makes its folder, and refuses to take
// the place of a folder, a pipe or a device.
class OutputFile {
 public:
  enum class Link { kFollow, kReplace };

  explicit OutputFile(const Path& path, Link link = Link::kFollow);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // Threads may call this at once.
  void Write(size_t offset, ByteSpan bytes) const;
  // The part of Commit() that can meet a full disk. Files that belong together all close first.
  // Returns where the bytes can be read until then.
  const Path& Close();
  void Commit();

 private:
  struct Draft;
  std::unique_ptr<Draft> draft_;
};

Bytes ReadFile(const Path& path);
void WriteFile(const Path& path, ByteSpan bytes);

// All that lies below a folder, as far as it can be listed. Nothing for a file.
std::vector<Path> FilesUnder(const Path& folder);

// Whether it exists, and is one of `files` under any name or link.
bool IsAmong(const Path& path, const std::vector<Path>& files);
// Whether both lead to one place, where no file need be yet.
bool IsSamePlace(const Path& a, const Path& b);
// Fails if writing `output` would replace one of `inputs`.
void RequireNotAnInput(const Path& output, const std::vector<Path>& inputs);

inline std::string_view AsText(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline ByteSpan AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace bittrue
