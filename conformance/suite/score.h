// A suite's power: which faulty devices it would catch.
#pragma once

#include <set>

#include "conformance/suite/make/make.h"

namespace bittrue::suite {

struct ScoreOptions {
  std::vector<std::string> filters;
  uint32_t seed = 1;  // Of the uniform inputs.
  int jobs = 1;
  Progress progress;
};

// With one kind of inputs.
struct Catches {
  int cases = 0;
  std::set<std::string> operators;  // Of those cases. One of several layers counts as "network".
};

struct MutantScore {
  enum class Standing { kCaught, kMissed, kCannotDiffer };

  std::string id, summary;
  Catches exposed;          // The cases in which a device could have it.
  Catches caught, uniform;  // Those that fail: on their own inputs, and on as many uniform ones.
  std::string exemption;    // Why it cannot differ on the suite's operators, if it cannot.

  Standing standing() const {
    return caught.cases > 0    ? Standing::kCaught
           : exemption.empty() ? Standing::kMissed
                               : Standing::kCannotDiffer;
  }
};

// Of the mutants that can differ, of their pairs with an operator, and with a case.
struct Totals {
  int64_t mutants = 0, operators = 0, cases = 0;
};

struct SuiteScore {
  int cases = 0;
  std::vector<SkippedCase> skipped;
  std::vector<MutantScore> mutants;

  Totals Possible() const;
  Totals Total(Catches MutantScore::*inputs) const;
};

// The mutants are the fault hypotheses, and the arithmetics other than a case's own.
SuiteScore ScoreSuite(const Path& root, const ScoreOptions& options);

}  // namespace bittrue::suite
