// A case's outputs in the terms of the comparer.
#pragma once

#include "conformance/compare/compare.h"
#include "conformance/suite/board_log.h"

namespace bittrue::suite {

// Each output has its whole frames joined, and may have none.
Evidence OutputEvidence(const Program& program, const std::vector<Bytes>& outputs);

// The values that a case expects, over an outline with a layer for each output. So an output counts
// even if it is an input, a constant or another output too.
class ExpectedOutputs {
 public:
  // Without a program nothing is known of the types, and each output is one frame of bytes.
  // `values` must outlive it.
  ExpectedOutputs(const Program* program, int64_t frames, const std::vector<Bytes>& values);

  // Row k of either report is output k.
  ComparisonReport CompareValues(const std::vector<Bytes>& outputs, Account account,
                                 const CompareOptions& options) const;
  // A board's checksum covers all frames of an output.
  ComparisonReport CompareChecksums(const std::vector<LoggedOutput>& outputs,
                                    Account account) const;

  std::shared_ptr<const Program> Outline(bool frames_joined) const;

 private:
  const Program* program_;
  int64_t frames_;
  const std::vector<Bytes>& values_;
};

}  // namespace bittrue::suite
