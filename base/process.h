// Running other programs, with no shell between.
#pragma once

#include <string>
#include <vector>

#include "base/cleanup.h"
#include "base/files.h"

namespace bittrue {

struct ProcessResult {
  bool timed_out = false;
  int status = 0, signal = 0;
  std::string output;  // The end of its standard output and error, mixed.
};

// Runs it in a process group of its own, with no input. When it ends, its time is up or the work is
// abandoned, the whole group is killed. Fails if it cannot be started. Threads may call this at
// once.
ProcessResult RunProcess(const std::vector<std::string>& arguments, double seconds);

// Removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
  Cleanup cleanup_;
};

}  // namespace bittrue
