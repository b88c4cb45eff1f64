#pragma once

#include "base/cleanup.h"
#include "base/files.h"

namespace bittrue::suite {

inline constexpr std::string_view kGeneratorName = "bittrue suite";
inline constexpr char kBoardFolder[] = "board";

// The folder of a generated suite. Its cases appear on Commit(), in place of an earlier suite's.
class SuiteFolder {
 public:
  // Fails if the folder holds one of `inputs`, or anything that `suite make` did not write.
  SuiteFolder(Path folder, const std::vector<Path>& inputs);

  // Where to write until then.
  const Path& staging() const { return staging_; }
  void Commit();

 private:
  std::vector<Path> EarlierEntries() const;

  Path folder_, staging_;
  bool is_new_ = false;
  Cleanup cleanup_;
};

}  // namespace bittrue::suite
