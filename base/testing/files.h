// Where tests find their files and put their own.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "base/files.h"
#include "base/process.h"

namespace bittrue::testing {

Path SourcePath(const Path& relative);
// The folders inside `folder`, in order.
std::vector<Path> Subfolders(const Path& folder);
// folder/<stem>_0.bin, folder/<stem>_1.bin and so on, as far as they exist.
std::vector<Path> NumberedFiles(const Path& folder, const std::string& stem);
std::string ReadText(const Path& path);
// The rows of a tab-separated file, after its header.
std::vector<std::vector<std::string>> ReadTable(const Path& path);

// A test of data that belongs to others, found through BITTRUE_DATA. Without that it is skipped,
// or fails if BITTRUE_REQUIRE_DATA is set.
class DataTest : public ::testing::Test {
 protected:
  void SetUp() override;
  static Path DataPath(const Path& relative);
};

class ScratchFolder : public TemporaryFolder {
 public:
  Path Write(const Path& name, ByteSpan bytes) const;
};

}  // namespace bittrue::testing
