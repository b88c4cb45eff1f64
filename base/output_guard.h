#pragma once

#include <memory>
#include <string>

#include "base/files.h"

namespace bittrue {

// What one command may replace or remove, and what it did. Copies share that, and so may threads.
class OutputGuard {
 public:
  // For a temporary folder.
  OutputGuard() : OutputGuard("library", false) {}
  // `command` is its name in manifests. Without `force`, only what it wrote itself may go.
  OutputGuard(std::string command, bool force, const std::vector<Path>& inputs = {});

  const std::string& command() const { return command_; }
  bool force() const { return force_; }

  // Inputs stay, even with `force`, under whatever name or link they are met.
  void Protect(const std::vector<Path>& inputs) const;
  bool IsInput(const Path& path) const;
  void RequireNotAnInput(const Path& path) const;

  void NoteRemoved(const Path& path) const;
  // Of a file that only `force` could replace.
  void NoteForced(const Path& path) const;
  // "removed out/output_1.bin, out/output_2.bin"
  std::vector<std::string> Messages() const;

 private:
  struct Shared;

  std::string command_;
  bool force_;
  std::shared_ptr<Shared> shared_;
};

}  // namespace bittrue
