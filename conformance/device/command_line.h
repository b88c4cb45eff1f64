// A user's command line. Its arguments may hold a token, so nothing that bittrue prints or stores
// repeats them.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/files.h"

namespace bittrue {

// Splits at blanks, with a shell's quotes and backslashes but none of its expansions.
std::vector<std::string> SplitCommand(std::string_view command);

class CommandLine {
 public:
  // Fails if only a shell could run it.
  explicit CommandLine(std::string_view command);

  const std::vector<std::string>& words() const { return words_; }
  // Without its folder, and without any `env NAME=VALUE` before it.
  std::string program() const;
  // "flash.sh (command 3fa94c01b2d7)", where the digits are a hash of all words.
  std::string name() const;
  // What the command printed, with *** for each argument that it echoed, whole or in part.
  std::string Masked(std::string_view output) const;
  // The files that its words name, also in a script or after '=', by that text. The program is
  // among them, unless it is the system's, which differs from machine to machine.
  std::map<std::string, Path> files() const;

 private:
  std::vector<std::string> words_;
  size_t program_ = 0;
};

// By a hash of the text that names it, the hash of each file's content.
using FileHashes = std::map<std::string, std::string>;

// Those that are in both and equal. What a command changes, such as its log, is no part of it.
FileHashes UnchangedFiles(const FileHashes& before, const FileHashes& after);

class FileWatch {
 public:
  explicit FileWatch(const std::map<std::string, Path>& files);

  // Reads only those whose time or size has changed. Threads may call this at once.
  FileHashes Hashes();
  bool AreOlderThan(const Path& other) const;

 private:
  struct File {
    Path path;
    std::pair<std::filesystem::file_time_type, uintmax_t> stamp;
    std::string sha256;
  };

  std::map<std::string, File> files_;
  std::mutex mutex_;
};

}  // namespace bittrue
