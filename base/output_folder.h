#pragma once

#include <deque>
#include <string>

#include "base/cleanup.h"
#include "base/output_guard.h"

namespace bittrue {

// Files of one folder that belong together. None appears or changes before Commit(), and without
// that, the folders made for them go again.
//
// They take the place only of empty files, and of those that the folder's manifest shows to be this
// command's own. Another file that already has the new bytes stays as it is, and stays another's:
// it may be a right device's dump.
class OutputFolder {
 public:
  explicit OutputFolder(Path folder, OutputGuard guard = {});

  // Fails on an input, and on a name that leads out of the folder. A link of that name is not
  // followed.
  OutputFile& Open(const Path& name);
  void Write(const Path& name, ByteSpan bytes) { Open(name).Write(0, bytes); }

  // Commit() is to remove this command's earlier files, unless they are inputs or have changed.
  void DiscardOwnFiles() { discards_own_ = true; }
  // No other file in `subfolder` may stay whose name fits a pattern such as "output_+([0-9]).bin",
  // as the shell's extglob reads it, unless it is an input.
  void Discard(const Path& subfolder, const std::string& pattern);
  // These files count as this command's own, though the manifest lacks them.
  void Adopt(std::vector<Path> names) { adopted_ = std::move(names); }

  // Fails where Commit() would refuse. Nothing can be written after it.
  void Check();
  // The files appear in the order in which they were opened.
  void Commit();

 private:
  struct NamedFile {
    NamedFile(const Path& folder, Path its_name)
        : name(std::move(its_name)), file(folder / name, OutputFile::Link::kReplace) {}

    Path name;
    OutputFile file;
  };
  struct Plan;

  Plan MakePlan();

  Path folder_;
  OutputGuard guard_;
  bool discards_own_ = false;
  std::vector<std::pair<Path, std::string>> patterns_;
  std::vector<Path> adopted_, new_folders_;
  Cleanup cleanup_;
  std::deque<NamedFile> files_;
};

// Files that options name one by one, by the same rules. Links are followed.
void WriteGuardedFiles(const std::vector<std::pair<Path, Bytes>>& files, const OutputGuard& guard);

}  // namespace bittrue
