#pragma once

#include <deque>
#include <string>

#include "base/cleanup.h"
#include "base/files.h"

namespace bittrue {

// Files of one folder that belong together. None appears or changes before Commit(), and without
// that, the folders made for them go again.
class OutputFolder {
 public:
  // It will neither replace nor remove one of `inputs`.
  explicit OutputFolder(Path folder, std::vector<Path> inputs = {});

  // Fails on a name that leads out of the folder. A link of that name is replaced, not followed.
  OutputFile& Open(const Path& name);
  void Write(const Path& name, ByteSpan bytes) { Open(name).Write(0, bytes); }

  // Commit() is to start by removing the files in `subfolder` that fit a pattern such as
  // "output_+([0-9]).bin", as the shell's extglob reads it.
  void Discard(const Path& subfolder, const std::string& pattern);

  // The files appear in the order in which they were opened.
  void Commit();

 private:
  Path folder_;
  std::vector<Path> inputs_, stale_, new_folders_;
  Cleanup cleanup_;
  std::deque<OutputFile> files_;
};

}  // namespace bittrue
