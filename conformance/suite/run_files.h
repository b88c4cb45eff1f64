// What a suite's run stores: its JSON report, a baseline, and a journal to resume from.
#pragma once

#include <fstream>
#include <map>

#include "conformance/suite/run_report.h"

namespace bittrue::suite {

std::string SuiteJson(const SuiteReport& report);
SuiteReport ReadSuiteReport(const Path& path);
SuiteReport ParseSuiteReport(std::string_view json);

// The failures that are no news.
class Baseline {
 public:
  // From what Write() wrote, from a JSON report, or from a list with a name or pattern per line.
  static Baseline Read(const Path& path);
  // Lists the report's failures and its cases with no verdict.
  static void Write(const SuiteReport& report, const Path& path);
  // Fails if Write() could not write there, or would replace one of these files or one inside these
  // folders. It may always bring a file of its own up to date.
  static void RequireWritable(const Path& path, const std::vector<Path>& inputs);

  // Sets each case's `known`. A failure of another kind than listed, or with more errors, is new.
  void Apply(SuiteReport& report) const;

 private:
  struct Failure {
    std::string kind;  // Empty for any.
    std::optional<int64_t> errors;
  };

  std::map<std::string, Failure> failures_;
  std::vector<std::string> patterns_;
};

// A line for each finished case, so a killed run loses only those under way.
class Journal {
 public:
  // Continues the file, or starts it. Fails if it is no journal, or that of another device.
  Journal(Path path, const std::string& device);

  // Null unless the case has finished, with files that had this digest.
  const CaseResult* Find(const std::string& name, const std::string& digest) const;
  void Add(const CaseResult& result, const std::string& digest);

 private:
  Path path_;
  std::map<std::pair<std::string, std::string>, CaseResult> earlier_;
  std::ofstream file_;
};

}  // namespace bittrue::suite
