// Telling what bittrue wrote from all else. A report says so in its first bytes. Any other file is
// listed, with its hash, in a hidden file of the folder that it was written to.
#pragma once

#include <map>
#include <string>

#include "base/files.h"

namespace bittrue {

// Whether there is no such file, an empty one, or one that starts with `opening`: a pattern of the
// shell's extglob, in which blanks and line ends do not count.
bool IsEmptyOrOpensWith(const Path& path, std::string_view opening);
// Fails on any other file, unless `force` is set.
void RequireReplaceable(const Path& path, std::string_view opening, bool force);

class Manifest {
 public:
  static constexpr char kName[] = ".bittrue-files";
  // As IsEmptyOrOpensWith() takes it. Earlier releases list SHA-256.
  static constexpr std::string_view kOpening =
      "# Written by bittrue: @(XXH128|SHA-256), command, file";

  // Lines that make no sense list nothing. With `only`, it skips the lines of other names.
  explicit Manifest(Path folder, const Path& only = {});

  // Names are relative to the folder. A command is one word.
  bool Has(const Path& name, std::string_view command) const;
  // Whether it is also a regular file with the bytes that the command wrote.
  bool IsUnchanged(const Path& name, std::string_view command) const;
  std::vector<Path> Names(std::string_view command) const;

  void Set(const Path& name, const std::string& command, const std::string& xxh128);
  void Forget(const Path& name);
  void ForgetMissingFiles();

  bool empty() const { return entries_.empty(); }
  std::string Text() const;

 private:
  struct Entry {
    std::string hash, command;
  };

  Path folder_;
  std::map<std::string, Entry> entries_;
};

}  // namespace bittrue
