#include "conformance/suite/make/suite_folder.h"

#include <algorithm>

#include "base/error.h"
#include "base/manifest.h"
#include "base/text.h"
#include "conformance/case/case.h"
#include "conformance/suite/make/c_arrays.h"

namespace bittrue::suite {
namespace {

namespace fs = std::filesystem;

constexpr char kStagingFolder[] = ".unfinished";

std::vector<Path> Entries(const Path& folder) { return {fs::directory_iterator(folder), {}}; }

std::vector<Path> UnlistedFiles(const Path& entry) {
  return entry.filename() == kBoardFolder ? BoardWriter::UnlistedOwnFiles(entry)
                                          : UnlistedOwnFiles(entry, kGeneratorName);
}

// Whether `suite make` wrote all that it holds, and nothing has changed since.
bool IsOwnFolder(const Path& entry, const std::string& command) {
  if (!fs::is_directory(fs::symlink_status(entry))) return false;
  const Manifest manifest(entry);
  const std::vector<Path> unlisted = UnlistedFiles(entry);
  return std::ranges::all_of(Entries(entry), [&](const Path& file) {
    const Path name = file.filename();
    return name == Manifest::kName || manifest.IsUnchanged(name, command) ||
           std::ranges::count(unlisted, name) > 0;
  });
}

bool WasGenerated(const Path& entry, const std::string& command) {
  try {
    return !Manifest(entry).Names(command).empty() ||
           ReadCaseInfo(entry).generator.starts_with(kGeneratorName);
  } catch (const Error&) {
    return false;
  }
}

// What goes of an earlier entry: all of it or, if the user has added files, those that `suite make`
// wrote or that `successor` has.
std::vector<Path> OutdatedParts(const Path& entry, const Path& successor,
                                const std::string& command) {
  if (!fs::is_directory(fs::symlink_status(entry))) return {entry};
  std::vector<Path> own = Manifest(entry).Names(command);
  if (own.empty() && WasGenerated(entry, command)) {
    for (const Path& file : FilesOfCase(entry, ReadCaseInfo(entry)))
      own.push_back(file.lexically_relative(entry));
  } else if (own.empty()) {
    own = UnlistedFiles(entry);
  }
  own.emplace_back(Manifest::kName);
  std::vector<Path> parts = Entries(entry);
  const size_t added = std::erase_if(parts, [&](const Path& file) {
    return std::ranges::count(own, file.filename()) == 0 && !exists(successor / file.filename());
  });
  return added == 0 ? std::vector{entry} : parts;
}

}  // namespace

SuiteFolder::SuiteFolder(Path folder, OutputGuard guard)
    : folder_(std::move(folder)), guard_(std::move(guard)), cleanup_([this] {
        std::error_code ignored;
        if (!staging_.empty()) fs::remove_all(staging_, ignored);
        if (is_new_) fs::remove(folder_, ignored);  // Only if it is empty.
      }) {
  InFile(folder_.string(), [&] {
    const auto lock = Uninterrupted();
    std::error_code error;
    is_new_ = fs::create_directories(folder_, error);
    Require(!error, "cannot make the folder: {}", error.message());
    EarlierEntries();
    staging_ = folder_ / kStagingFolder;
    fs::remove_all(staging_, error);  // Of a run that was killed.
    fs::create_directory(staging_, error);
    Require(!error, "cannot write: {}", error.message());
  });
}

std::vector<Path> SuiteFolder::EarlierEntries() const {
  std::vector<Path> entries = Entries(folder_);
  for (const char* own : {kStagingFolder, kHalfReplacedMark}) std::erase(entries, folder_ / own);
  std::erase_if(entries, [&](const Path& entry) {
    if (IsOwnFolder(entry, guard_.command())) return false;
    Require(guard_.force(),
            "expected a new or empty folder, or a generated suite to replace, but '{}' is or holds "
            "something else, or has changed; choose another place, or give --force",
            Printable(entry.filename().string()));
    const bool in_the_way = !staging_.empty() && exists(staging_ / entry.filename());
    if (in_the_way) guard_.NoteForced(entry);
    return !in_the_way && !WasGenerated(entry, guard_.command());
  });
  for (const Path& entry : entries) {
    guard_.RequireNotAnInput(entry);
    for (const Path& file : FilesUnder(entry)) guard_.RequireNotAnInput(file);
  }
  return entries;
}

void SuiteFolder::Commit() {
  const std::vector<Path> earlier = InFile(folder_.string(), [&] { return EarlierEntries(); });
  std::vector<Path> outdated;
  for (const Path& entry : earlier) {
    for (Path& part : OutdatedParts(entry, staging_ / entry.filename(), guard_.command()))
      outdated.push_back(std::move(part));
  }
  const auto lock = Uninterrupted();
  // Until all has moved, the folder is marked as no suite. The user's files never move.
  const Path replaced = folder_ / kHalfReplacedMark;
  fs::create_directory(replaced);
  for (const Path& entry : Entries(replaced)) fs::remove_all(entry);
  for (const Path& part : outdated) {
    const Path name = part.lexically_relative(folder_);
    fs::create_directories((replaced / name).parent_path());
    fs::rename(part, replaced / name);
    if (!exists(staging_ / name)) guard_.NoteRemoved(part);
  }
  for (const Path& entry : Entries(staging_)) {
    for (const Path& part :
         exists(folder_ / entry.filename()) ? Entries(entry) : std::vector{entry})
      fs::rename(part, folder_ / part.lexically_relative(staging_));
  }
  fs::rename(replaced, staging_ / kHalfReplacedMark);
}

}  // namespace bittrue::suite
