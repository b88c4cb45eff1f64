#include "conformance/suite/make/suite_folder.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "conformance/case/case.h"

namespace bittrue::suite {
namespace {

namespace fs = std::filesystem;

constexpr char kStagingFolder[] = ".unfinished";

std::vector<Path> Entries(const Path& folder) { return {fs::directory_iterator(folder), {}}; }

bool IsGenerated(const Path& entry) {
  if (!fs::is_directory(fs::symlink_status(entry))) return false;
  std::set<std::string> ours = {"bittrue_cases.c", "bittrue_runner.c", "bittrue_suite.h"};
  if (entry.filename() != kBoardFolder) {
    if (!fs::exists(entry / kCaseFile)) return false;
    const CaseInfo info = ReadCaseInfo(entry);
    if (!info.generator.starts_with(kGeneratorName)) return false;
    ours = {kCaseFile, info.model, info.source, info.network, info.params};
    ours.insert(info.inputs.begin(), info.inputs.end());
    ours.insert(info.expected.begin(), info.expected.end());
  }
  const std::vector<Path> files = Entries(entry);
  return std::all_of(files.begin(), files.end(),
                     [&](const Path& file) { return ours.contains(file.filename().string()); });
}

}  // namespace

SuiteFolder::SuiteFolder(Path folder, const std::vector<Path>& inputs)
    : folder_(std::move(folder)), cleanup_([this] {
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
    for (const Path& earlier : FilesUnder(folder_)) RequireNotAnInput(earlier, inputs);
    staging_ = folder_ / kStagingFolder;
    fs::remove_all(staging_, error);  // Of a run that was killed.
    fs::create_directory(staging_, error);
    Require(!error, "cannot write: {}", error.message());
  });
}

std::vector<Path> SuiteFolder::EarlierEntries() const {
  std::vector<Path> entries = Entries(folder_);
  for (const char* own : {kStagingFolder, kHalfReplacedMark}) std::erase(entries, folder_ / own);
  for (const Path& entry : entries) {
    Require(IsGenerated(entry),
            "expected a new or empty folder, or a generated suite to replace, but '{}' is or holds "
            "something else",
            Printable(entry.filename().string()));
  }
  return entries;
}

void SuiteFolder::Commit() {
  const std::vector<Path> earlier = InFile(folder_.string(), [&] { return EarlierEntries(); });
  const auto lock = Uninterrupted();
  // Cases only move whole, and until all have, the folder is marked as no suite.
  const Path replaced = folder_ / kHalfReplacedMark;
  fs::create_directory(replaced);
  for (const Path& entry : Entries(replaced)) fs::remove_all(entry);
  for (const Path& entry : earlier) fs::rename(entry, replaced / entry.filename());
  for (const Path& entry : Entries(staging_)) fs::rename(entry, folder_ / entry.filename());
  fs::rename(replaced, staging_ / kHalfReplacedMark);
}

}  // namespace bittrue::suite
