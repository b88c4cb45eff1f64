// Cases as C99 source, for a board with no file system.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/output_folder.h"
#include "conformance/case/case.h"

namespace bittrue::suite {

// A header that stands alone. It defines <prefix>_model, <prefix>_input_<k> and
// <prefix>_expected_<k>, and <prefix>_network and <prefix>_params for TIDL, as static byte arrays
// aligned to 16, each with a constant <array>_bytes. Characters that C forbids in `prefix` become
// _.
std::string CaseAsCArrays(const Case& test, std::string_view prefix);

// What a target adds to the runner, such as the board functions for its runtime.
class BoardPort {
 public:
  virtual ~BoardPort() = default;
  // In the order in which BITTRUE_FIRST_CASE and BITTRUE_LAST_CASE count them, from 0.
  virtual void Add(const Case& test) = 0;
  // Source files, by name.
  virtual std::map<std::string, std::string> Files() const = 0;
};

// Defines BITTRUE_HAS(n) and BITTRUE_HAS_ANY(first, last): whether those cases are being built.
std::string_view CaseSelection();

// Writes a suite as bittrue_cases.c, and the runner beside it. Names must be C identifiers.
class BoardWriter {
 public:
  explicit BoardWriter(const Path& folder, const OutputGuard& guard = {},
                       std::unique_ptr<BoardPort> port = nullptr);

  // Where the manifest is gone: the names of the files that are still as it writes them.
  static std::vector<Path> UnlistedOwnFiles(const Path& folder);

  void Add(const Case& test);
  void Finish();

 private:
  void Append(std::string_view text);

  OutputFolder folder_;
  const OutputFile& file_;
  std::unique_ptr<BoardPort> port_;
  size_t size_ = 0;
  int count_ = 0;
  std::string table_;
};

}  // namespace bittrue::suite
