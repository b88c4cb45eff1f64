#include "base/output_folder.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/manifest.h"

namespace bittrue {
namespace {

// Commands that write to one folder at once must not drop each other's lines of its manifest. Where
// folders cannot be locked, the worst outcome is a file that needs --force later.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder)
      : descriptor_(open((folder / ".").c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ >= 0) flock(descriptor_, LOCK_EX);
  }
  ~FolderLock() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
};

void RemoveEarlier(const Path& path) {
  std::error_code error;
  std::filesystem::remove(path, error);
  InFile(path.string(),
         [&] { Require(!error, "cannot remove this earlier output: {}", error.message()); });
}

}  // namespace

struct OutputFolder::Plan {
  Manifest manifest;  // As it will be.
  std::vector<NamedFile*> written;
  std::set<Path> stale, forced;
};

OutputFolder::OutputFolder(Path folder, OutputGuard guard)
    : folder_(std::move(folder)), guard_(std::move(guard)), cleanup_([this] {
        // Innermost first. Only empty ones go.
        std::sort(new_folders_.rbegin(), new_folders_.rend());
        for (const Path& made : new_folders_) rmdir(made.c_str());
      }) {}

OutputFile& OutputFolder::Open(const Path& name) {
  InFile(folder_.string(), [&] {
    Require(name.is_relative() && std::find(name.begin(), name.end(), "..") == name.end() &&
                name.native().find('\0') == std::string::npos,
            "'{}' would lie outside this folder", name.string());
    Require(name != Manifest::kName, "bittrue keeps the name {} for itself", Manifest::kName);
  });
  const Path path = folder_ / name;
  guard_.RequireNotAnInput(path);
  const auto lock = Uninterrupted();
  for (Path up = path.parent_path(); up.has_filename() && access(up.c_str(), F_OK) != 0;
       up = up.parent_path()) {
    new_folders_.push_back(up);
  }
  return files_.emplace_back(folder_, name).file;
}

void OutputFolder::Discard(const Path& subfolder, const std::string& pattern) {
  patterns_.emplace_back(subfolder, pattern);
}

OutputFolder::Plan OutputFolder::MakePlan() {
  const std::string& command = guard_.command();
  RequireReplaceable(folder_ / Manifest::kName, Manifest::kOpening, guard_.force());
  Manifest earlier(folder_);
  earlier.ForgetMissingFiles();
  for (const Path& name : adopted_) earlier.Set(name, command, Xxh128OfFile(folder_ / name));
  Plan plan{earlier};
  std::error_code absent;
  const auto is_free = [&](const Path& name) {
    const auto status = symlink_status(folder_ / name, absent);
    return !exists(status) || (is_regular_file(status) && file_size(folder_ / name, absent) == 0) ||
           earlier.IsUnchanged(name, command);
  };
  const auto require_force = [&](const Path& name, std::string_view fate) {
    InFile((folder_ / name).string(), [&] {
      Require(guard_.force(), "{}, and it would be {}; choose another place, or give --force",
              earlier.Has(name, command) ? "this file has changed since bittrue wrote it"
                                         : "there is no record that this command wrote this file",
              fate);
    });
  };

  std::set<Path> settled;
  for (NamedFile& next : files_) {
    settled.insert(next.name);
    const std::string hash = Xxh128OfFile(next.file.Close());
    if (!is_free(next.name)) {
      const Path path = folder_ / next.name;
      const bool same = is_regular_file(path, absent) && Xxh128OfFile(path) == hash;
      if (same && !guard_.force()) continue;
      require_force(next.name, "replaced");
      if (!same) plan.forced.insert(next.name);
    }
    plan.manifest.Set(next.name, command, hash);
    plan.written.push_back(&next);
  }

  const auto is_new = [&](const Path& name) {
    return settled.insert(name).second && !guard_.IsInput(folder_ / name);
  };
  for (const auto& [subfolder, pattern] : patterns_) {
    for (const auto& entry :
         std::filesystem::directory_iterator(folder_ / subfolder / ".", absent)) {
      const Path name = subfolder / entry.path().filename();
      if (fnmatch(pattern.c_str(), name.filename().c_str(), FNM_EXTMATCH) != 0 ||
          entry.is_directory(absent) || !is_new(name)) {
        continue;
      }
      if (!is_free(name)) require_force(name, "removed as part of an earlier output");
      plan.stale.insert(name);
    }
  }
  for (const Path& name : earlier.Names(command)) {
    if (discards_own_ && is_new(name) && earlier.IsUnchanged(name, command))
      plan.stale.insert(name);
  }
  for (const Path& name : plan.stale) plan.manifest.Forget(name);
  return plan;
}

void OutputFolder::Check() { MakePlan(); }

void OutputFolder::Commit() {
  const FolderLock alone(folder_);
  const Plan plan = MakePlan();
  const Path manifest_path = folder_ / Manifest::kName;
  std::optional<OutputFile> manifest;
  if (!plan.manifest.empty() && !(plan.written.empty() && plan.stale.empty())) {
    manifest.emplace(manifest_path, OutputFile::Link::kReplace)
        .Write(0, AsBytes(plan.manifest.Text()));
    manifest->Close();
  }
  // In this order a kill leaves no mix of old and new files, and none that the manifest lacks.
  const auto lock = Uninterrupted();
  for (size_t k = plan.written.size(); plan.written.size() > 1 && k-- > 0;)
    RemoveEarlier(folder_ / plan.written[k]->name);
  for (const Path& name : plan.stale) {
    RemoveEarlier(folder_ / name);
    guard_.NoteRemoved(folder_ / name);
  }
  if (manifest) manifest->Commit();
  if (plan.manifest.empty() && !plan.stale.empty()) RemoveEarlier(manifest_path);
  for (NamedFile* next : plan.written) next->file.Commit();
  for (const Path& name : plan.forced) guard_.NoteForced(folder_ / name);
  new_folders_.clear();
}

void WriteGuardedFiles(const std::vector<std::pair<Path, Bytes>>& files, const OutputGuard& guard) {
  std::deque<OutputFolder> folders;
  for (const auto& [path, content] : files) {
    std::error_code absent;
    const Path place = is_symlink(path, absent) && exists(path, absent) ? canonical(path) : path;
    folders.emplace_back(place.parent_path(), guard).Write(place.filename(), content);
  }
  for (size_t k = 1; k < folders.size(); ++k) folders[k].Check();
  for (OutputFolder& folder : folders) folder.Commit();
}

}  // namespace bittrue
