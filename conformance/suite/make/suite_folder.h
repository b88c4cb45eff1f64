#pragma once

#include "base/cleanup.h"
#include "base/output_guard.h"

namespace bittrue::suite {

inline constexpr std::string_view kGeneratorName = "bittrue suite";
inline constexpr char kBoardFolder[] = "board";

// The folder of a generated suite. Its cases appear on Commit(), in place of an earlier suite's.
class SuiteFolder {
 public:
  // Fails if the folder holds an input, or anything that `suite make` did not write. With `force`,
  // the files that it wrote go even if they have changed, and so do those that have a new file's
  // name. All others stay.
  SuiteFolder(Path folder, OutputGuard guard);

  // Where to write until then.
  const Path& staging() const { return staging_; }
  void Commit();

 private:
  std::vector<Path> EarlierEntries() const;

  Path folder_, staging_;
  OutputGuard guard_;
  bool is_new_ = false;
  Cleanup cleanup_;
};

}  // namespace bittrue::suite
