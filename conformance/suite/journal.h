// A line for each finished case, so a killed run loses only those under way.
#pragma once

#include <fstream>
#include <map>

#include "conformance/suite/run_report.h"

namespace bittrue::suite {

class Journal {
 public:
  struct Entry {
    CaseResult result;
    std::string digest;       // Of the case's files.
    FileHashes device_files;  // Those that the run of this case left as they were.
  };

  // Continues the file, or starts it. If it is no journal, or that of another device, this fails,
  // or with `force` starts it afresh. `files` are those that the device's command names.
  Journal(Path path, const std::string& device, FileWatch& files, bool force);

  // Null unless the case has finished, with files of its own and of the device that were as now.
  const CaseResult* Find(const std::string& name, const std::string& digest,
                         const FileHashes& device_files) const;
  // Whether the file had a result of that name at all.
  bool Has(const std::string& name) const { return earlier_.contains(name); }
  void Add(const Entry& entry);

 private:
  void Read(std::string_view text, const std::string& device, FileWatch& files);

  Path path_;
  std::map<std::string, Entry> earlier_;
  std::ofstream file_;
};

}  // namespace bittrue::suite
