#include "base/testing/files.h"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/error.h"

namespace bittrue::testing {

Path SourcePath(const Path& relative) { return BITTRUE_SOURCE_DIR / relative; }

std::vector<Path> Subfolders(const Path& folder) {
  std::vector<Path> folders;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.is_directory()) folders.push_back(entry.path());
  }
  std::sort(folders.begin(), folders.end());
  return folders;
}

std::vector<Path> NumberedFiles(const Path& folder, const std::string& stem) {
  std::vector<Path> files;
  for (Path next; exists(next = folder / fmt::format("{}_{}.bin", stem, files.size()));) {
    files.push_back(next);
  }
  return files;
}

std::string ReadText(const Path& path) { return std::string(AsText(ReadFile(path))); }

std::vector<std::vector<std::string>> ReadTable(const Path& path) {
  std::istringstream lines(ReadText(path));
  std::vector<std::vector<std::string>> rows;
  std::string line;
  std::getline(lines, line);
  while (std::getline(lines, line)) {
    std::istringstream cells(line);
    rows.emplace_back();
    for (std::string cell; std::getline(cells, cell, '\t');) rows.back().push_back(cell);
  }
  return rows;
}

void DataTest::SetUp() {
  if (!DataPath("").empty()) return;
  ASSERT_EQ(std::getenv("BITTRUE_REQUIRE_DATA"), nullptr) << "BITTRUE_DATA is required but not set";
  GTEST_SKIP() << "BITTRUE_DATA is not set, so real models and dumps were not tested";
}

Path DataTest::DataPath(const Path& relative) {
  const char* root = std::getenv("BITTRUE_DATA");
  return Path(root == nullptr ? "" : root) / relative;
}

Path ScratchFolder::Write(const Path& name, ByteSpan bytes) const {
  WriteFile(path() / name, bytes);
  return path() / name;
}

}  // namespace bittrue::testing
