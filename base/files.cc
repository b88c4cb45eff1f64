#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/limits.h"

namespace bittrue {
namespace {

[[noreturn]] void FailOn(const Path& path, const std::string& cause) {
  Error error(Error::Kind::kBadInput, cause);
  error.SetFile(path.string());
  throw Error(error);
}

[[noreturn]] void FailWithErrno(const Path& path, std::string_view action) {
  FailOn(path, fmt::format("cannot {}: {}", action, std::generic_category().message(errno)));
}

}  // namespace

InputFile::InputFile(Path path) : path_(std::move(path)) {
  struct stat status {};
  if (stat(path_.c_str(), &status) != 0) FailWithErrno(path_, "open");
  if (S_ISDIR(status.st_mode)) FailOn(path_, "expected a file, found a folder");
  if (!S_ISREG(status.st_mode)) FailOn(path_, "expected a regular file, found a pipe or a device");
  size_ = status.st_size;
  descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) FailWithErrno(path_, "open");
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::Read(size_t offset, std::span<uint8_t> bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pread(descriptor_, bytes.data() + done, bytes.size() - done,
                                static_cast<off_t>(offset + done));
    if (count < 0) FailWithErrno(path_, "read");
    if (count == 0) FailOn(path_, "the file became shorter while it was being read");
    done += count;
  }
}

Bytes InputFile::Head(size_t count) const {
  Bytes bytes(std::min(count, size_));
  Read(0, bytes);
  return bytes;
}

OutputFile::OutputFile(Path path)
    : path_(std::move(path)),
      temporary_(path_.parent_path() /
                 fmt::format(".{}.{}.part", path_.filename().string(), getpid())) {
  std::error_code error;
  if (path_.has_parent_path()) std::filesystem::create_directories(path_.parent_path(), error);
  if (error) FailOn(path_.parent_path(), "cannot make the folder: " + error.message());
  if (std::filesystem::is_directory(path_, error)) FailOn(path_, "cannot write: it is a folder");
  const int descriptor = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0 || close(descriptor) != 0) FailWithErrno(path_, "write");
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::Write(size_t offset, ByteSpan bytes) const {
  const int descriptor = open(temporary_.c_str(), O_WRONLY | O_CLOEXEC);
  ssize_t count = descriptor < 0 ? -1 : 0;
  for (size_t done = 0; count >= 0 && done < bytes.size(); done += count) {
    count = pwrite(descriptor, bytes.data() + done, bytes.size() - done,
                   static_cast<off_t>(offset + done));
  }
  if (descriptor < 0 || close(descriptor) != 0 || count < 0) FailWithErrno(path_, "write");
}

void OutputFile::Commit() {
  if (rename(temporary_.c_str(), path_.c_str()) != 0) FailWithErrno(path_, "write");
  temporary_.clear();
}

Bytes ReadFile(const Path& path) {
  const InputFile file(path);
  InFile(path.string(), [&] { limits::kFileBytes.Check(file.size(), "its size"); });
  return file.Head(file.size());
}

void WriteFile(const Path& path, ByteSpan bytes) {
  OutputFile file(path);
  file.Write(0, bytes);
  file.Commit();
}

void RequireNotAnInput(const Path& output, const std::vector<Path>& inputs) {
  for (const Path& input : inputs) {
    std::error_code missing;
    if (std::filesystem::equivalent(output, input, missing)) {
      FailOn(output, "this output would overwrite an input; choose another place");
    }
  }
}

}  // namespace bittrue
