// Evidence from text: logs, C arrays, tables and printouts.
#pragma once

#include "conformance/evidence/block_matching.h"
#include "conformance/evidence/expectation.h"

namespace bittrue {

class LogGatherer {
 public:
  // Without `expectation`, only offsets can show where a line was lost.
  LogGatherer(const Program& program, int64_t frames, ReadOptions options, Expectation* expectation,
              Evidence& evidence);

  // `stem` is the file's name, which may say what a file of bare values holds. Such a file may be
  // the model's outputs only if it is `singled_out`.
  void Add(std::string_view text, const std::string& source, const std::string& stem,
           bool singled_out);
  // Attaches the files that are identified by their names, which share one way of counting.
  void Finish();

 private:
  // Returns whether any block was taken for a tensor.
  bool Attach(std::vector<LogBlock> blocks, const std::string& source);

  const Program& program_;
  int64_t frames_;
  ReadOptions options_;
  Expectation* expectation_;
  Evidence& evidence_;
  Names names_;
  std::vector<LogBlock> named_files_;
};

// What a text is searched for, to show when nothing was found.
std::string WhatIsLookedFor();

}  // namespace bittrue
