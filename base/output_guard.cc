#include "base/output_guard.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <set>

#include "base/text.h"

namespace bittrue {
namespace {

using Inode = std::pair<dev_t, ino_t>;

std::optional<Inode> InodeOf(const Path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return Inode(status.st_dev, status.st_ino);
}

std::string FirstFew(const std::set<std::string>& paths) {
  constexpr size_t kMost = 10;
  const size_t shown = std::min(paths.size(), kMost);
  return Printable(Join({paths.begin(), std::next(paths.begin(), shown)}, ", ")) +
         (shown == paths.size() ? "" : fmt::format(" and {} more", paths.size() - shown));
}

}  // namespace

struct OutputGuard::Shared {
  std::mutex mutex;
  std::set<Inode> inputs;
  std::set<std::string> removed, forced;
};

OutputGuard::OutputGuard(std::string command, bool force, const std::vector<Path>& inputs)
    : command_(std::move(command)), force_(force), shared_(std::make_shared<Shared>()) {
  Protect(inputs);
}

void OutputGuard::Protect(const std::vector<Path>& inputs) const {
  const std::lock_guard lock(shared_->mutex);
  for (const Path& input : inputs) {
    if (const std::optional<Inode> inode = InodeOf(input)) shared_->inputs.insert(*inode);
  }
}

bool OutputGuard::IsInput(const Path& path) const {
  std::optional<Inode> inode = InodeOf(path);
  // "new/../model.tflite" exists only once its folder has been made.
  if (std::error_code unreadable; !inode && std::ranges::count(path, "..") > 0)
    inode = InodeOf(weakly_canonical(path, unreadable));
  const std::lock_guard lock(shared_->mutex);
  return inode && shared_->inputs.contains(*inode);
}

void OutputGuard::RequireNotAnInput(const Path& path) const {
  if (IsInput(path)) bittrue::RequireNotAnInput(path, {path, weakly_canonical(path)});
}

void OutputGuard::NoteRemoved(const Path& path) const {
  const std::lock_guard lock(shared_->mutex);
  shared_->removed.insert(path.string());
}

void OutputGuard::NoteForced(const Path& path) const {
  const std::lock_guard lock(shared_->mutex);
  shared_->forced.insert(path.string());
}

std::vector<std::string> OutputGuard::Messages() const {
  const std::lock_guard lock(shared_->mutex);
  std::vector<std::string> messages;
  if (!shared_->forced.empty()) messages.push_back("--force replaced " + FirstFew(shared_->forced));
  if (!shared_->removed.empty()) messages.push_back("removed " + FirstFew(shared_->removed));
  return messages;
}

}  // namespace bittrue
