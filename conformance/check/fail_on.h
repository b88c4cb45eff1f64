// `check --fail-on`: findings that a user wants treated as errors.
#pragma once

#include <set>

#include "conformance/check/finding.h"

namespace bittrue {

class FailOn {
 public:
  // Each word is a comma list of severities and of `known_ids`, in any letter case. Fails on
  // others.
  FailOn(const std::vector<std::string>& words, const std::set<std::string>& known_ids);

  // Makes errors of the findings that it names, so that every form of the report agrees.
  void Apply(CheckReport& report) const;

 private:
  Severity least_ = Severity::kError;
  std::set<std::string> ids_;
};

}  // namespace bittrue
