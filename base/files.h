// Reading and writing files, with errors that name them.
#pragma once

#include <filesystem>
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

// Appears under its name, whole, on Commit(), or not at all. Makes its folder.
class OutputFile {
 public:
  explicit OutputFile(Path path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void Write(size_t offset, ByteSpan bytes) const;
  void Commit();

 private:
  // Opened for each write, since a run may have more files than a process may open.
  Path path_, temporary_;
};

Bytes ReadFile(const Path& path);
void WriteFile(const Path& path, ByteSpan bytes);

// Fails if writing `output` would replace one of `inputs`.
void RequireNotAnInput(const Path& output, const std::vector<Path>& inputs);

inline std::string_view AsText(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline ByteSpan AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace bittrue
