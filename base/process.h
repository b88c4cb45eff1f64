// Running other programs, with no shell between.
#pragma once

#include <array>
#include <csignal>
#include <string>
#include <vector>

#include "base/files.h"

namespace bittrue {

struct ProcessResult {
  bool timed_out = false;
  int status = 0, signal = 0;
  std::string output;  // The end of its standard output and error, mixed.
};

// Runs it in a process group of its own, with no input. When it ends or its time is up, the whole
// group is killed. Fails if it cannot be started. Threads may call this at once.
ProcessResult RunProcess(const std::vector<std::string>& arguments, double seconds);

// Such groups do not get the terminal's signals. While this lives, SIGINT, SIGTERM and SIGHUP make
// RunProcess kill its group and throw, and the signal takes effect in the destructor.
class DeferredSignals {
 public:
  DeferredSignals();
  ~DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

 private:
  std::array<struct sigaction, 3> earlier_{};
};

// Removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace bittrue
