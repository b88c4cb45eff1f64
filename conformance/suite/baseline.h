// The failures that are no news.
#pragma once

#include <map>
#include <set>

#include "conformance/suite/run_report.h"

namespace bittrue::suite {

// What is known of one failure. Older or edited files may lack any part.
struct KnownFailure {
  std::string kind;  // Empty for any.
  std::optional<int64_t> errors, compared;
  std::optional<double> max_abs;
  std::string cause;                 // As CaseResult::cause().
  std::set<std::string> candidates;  // Every cause that its diagnosis named.
  std::string checksum;
  bool incomplete = false;

  std::set<std::string> confirmed() const;
};

class Baseline {
 public:
  // From what Write() wrote, from a JSON report, or from a list with a name or pattern per line.
  static Baseline Read(const Path& path);
  // Lists the report's failures and its cases with no verdict.
  static void Write(const SuiteReport& report, const Path& path);
  // Fails if Write() could not write there, or would replace one of these files, one inside these
  // folders or, without `force`, any other. It may always bring a file of its own up to date.
  static void RequireWritable(const Path& path, const std::vector<Path>& inputs, bool force);

  // Those whose failure cannot be compared with the known one unless it is diagnosed.
  std::set<std::string> CasesWithCauses() const;
  // Sets each case's `known`. A failure is new if it is of another kind or cause than listed, or
  // has more or larger errors.
  void Apply(SuiteReport& report) const;

 private:
  std::map<std::string, KnownFailure> failures_;
  std::vector<std::string> patterns_;
};

}  // namespace bittrue::suite
