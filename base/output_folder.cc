#include "base/output_folder.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace bittrue {

OutputFolder::OutputFolder(Path folder, std::vector<Path> inputs)
    : folder_(std::move(folder)), inputs_(std::move(inputs)), cleanup_([this] {
        // Innermost first. Only empty ones go.
        std::sort(new_folders_.rbegin(), new_folders_.rend());
        for (const Path& made : new_folders_) rmdir(made.c_str());
      }) {}

OutputFile& OutputFolder::Open(const Path& name) {
  InFile(folder_.string(), [&] {
    Require(name.is_relative() && std::find(name.begin(), name.end(), "..") == name.end() &&
                name.native().find('\0') == std::string::npos,
            "'{}' would lie outside this folder", name.string());
  });
  const Path path = folder_ / name;
  RequireNotAnInput(path, inputs_);
  const auto lock = Uninterrupted();
  for (Path up = path.parent_path(); up.has_filename() && access(up.c_str(), F_OK) != 0;
       up = up.parent_path()) {
    new_folders_.push_back(up);
  }
  return files_.emplace_back(path, OutputFile::Link::kReplace);
}

void OutputFolder::Discard(const Path& subfolder, const std::string& pattern) {
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder_ / subfolder / ".", absent)) {
    if (fnmatch(pattern.c_str(), entry.path().filename().c_str(), FNM_EXTMATCH) == 0 &&
        !entry.is_directory(absent) && !IsAmong(entry.path(), inputs_)) {
      stale_.push_back(entry.path());
    }
  }
}

void OutputFolder::Commit() {
  const auto lock = Uninterrupted();
  for (OutputFile& file : files_) file.Close();
  for (const Path& path : stale_) {
    std::error_code error;
    std::filesystem::remove(path, error);
    InFile(path.lexically_normal().string(),
           [&] { Require(!error, "cannot remove this earlier output: {}", error.message()); });
  }
  for (OutputFile& file : files_) file.Commit();
  new_folders_.clear();
}

}  // namespace bittrue
