#include "base/files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "base/cleanup.h"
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

std::string DescriptorPath(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

// A file with no name vanishes even if the process is killed. Returns -1 where the file system has
// no such files, where they could not be named later, and where descriptors get scarce.
int OpenNameless(const Path& folder) {
  const int descriptor = open((folder / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0) return -1;
  rlimit most{};
  getrlimit(RLIMIT_NOFILE, &most);
  if (std::cmp_less(descriptor, most.rlim_cur / 2) &&
      access(DescriptorPath(descriptor).c_str(), F_OK) == 0) {
    return descriptor;
  }
  close(descriptor);
  return -1;
}

// Process numbers would clash between containers that share a folder.
std::string PartName() {
  std::random_device random;
  return fmt::format(".bittrue-{:08x}{:08x}.part", random(), random());
}

bool WriteAll(int descriptor, size_t offset, ByteSpan bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(descriptor, bytes.data() + done, bytes.size() - done,
                                 static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) return false;
    done += std::max<ssize_t>(count, 0);
  }
  return true;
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

struct OutputFile::Draft {
  Path shown, destination;
  Path part;  // Its name until it is whole, unless it has none.
  int nameless = -1;
  Cleanup cleanup{[this] {
    if (!part.empty()) unlink(part.c_str());
  }};

  ~Draft() {
    if (nameless >= 0) close(nameless);
  }
};

OutputFile::OutputFile(const Path& path, Link link) : draft_(std::make_unique<Draft>()) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status)) FailOn(path, "cannot write: " + error.message());
  if (fs::is_directory(status) || !path.has_filename())
    FailOn(path, "cannot write: it is a folder");
  if (fs::is_other(status))
    FailOn(path, "cannot write: expected a regular file, found a pipe or a device");
  const bool follows = link == Link::kFollow && fs::exists(status) && fs::is_symlink(path, error);
  const auto lock = Uninterrupted();
  draft_->shown = path;
  draft_->destination = follows ? fs::canonical(path) : path;
  const Path folder = draft_->destination.parent_path();
  fs::create_directories(folder.empty() ? "." : folder, error);
  if (error) FailOn(folder, "cannot make the folder: " + error.message());
  draft_->part = folder / PartName();
  draft_->nameless = OpenNameless(folder);
  if (draft_->nameless >= 0) return;
  const int descriptor = open(draft_->part.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0 || close(descriptor) != 0) FailWithErrno(path, "write");
}

OutputFile::~OutputFile() = default;

void OutputFile::Write(size_t offset, ByteSpan bytes) const {
  if (draft_->nameless >= 0) {
    if (!WriteAll(draft_->nameless, offset, bytes)) FailWithErrno(draft_->shown, "write");
    return;
  }
  // Opened for each write, since a run may have more files than a process may open.
  const int descriptor = open(draft_->part.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) FailWithErrno(draft_->shown, "write");
  const bool written = WriteAll(descriptor, offset, bytes);
  if (close(descriptor) != 0 || !written) FailWithErrno(draft_->shown, "write");
}

const Path& OutputFile::Close() {
  if (draft_->nameless < 0) return draft_->part;
  const auto lock = Uninterrupted();
  if (linkat(AT_FDCWD, DescriptorPath(draft_->nameless).c_str(), AT_FDCWD, draft_->part.c_str(),
             AT_SYMLINK_FOLLOW) != 0 ||
      close(std::exchange(draft_->nameless, -1)) != 0) {
    FailWithErrno(draft_->shown, "write");
  }
  return draft_->part;
}

void OutputFile::Commit() {
  const auto lock = Uninterrupted();
  Close();
  if (rename(draft_->part.c_str(), draft_->destination.c_str()) != 0)
    FailWithErrno(draft_->shown, "write");
  draft_->part.clear();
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

std::vector<Path> FilesUnder(const Path& folder) {
  namespace fs = std::filesystem;
  std::vector<Path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                              error);
       entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    files.push_back(entry->path());
  }
  return files;
}

bool IsAmong(const Path& path, const std::vector<Path>& files) {
  std::error_code missing;
  return exists(path, missing) && std::any_of(files.begin(), files.end(), [&](const Path& file) {
           return equivalent(path, file, missing);
         });
}

bool IsSamePlace(const Path& a, const Path& b) {
  std::error_code unreadable;
  const Path place = weakly_canonical(absolute(a, unreadable), unreadable);
  return !place.empty() && place == weakly_canonical(absolute(b, unreadable), unreadable);
}

void RequireNotAnInput(const Path& output, const std::vector<Path>& inputs) {
  // "new/../model.tflite" exists only once its folder has been made.
  std::error_code unreadable;
  if (IsAmong(output, inputs) || IsAmong(weakly_canonical(output, unreadable), inputs))
    FailOn(output, "this output would overwrite an input; choose another place");
}

}  // namespace bittrue
