// Evidence from a text: a serial log, a C file, a table or a printout. It takes the text, and adds
// the tensors in it to the Evidence and all else to its account. evidence/files/ calls it.
// log_context.h lists the steps.
#pragma once

#include "conformance/evidence/logs/subjects.h"

namespace bittrue {

struct LogSource {
  std::string file;
  TensorId tensor = kNoTensor;   // That its name gives.
  std::optional<int64_t> frame;  // The same.
  bool singled_out = false;      // The user named it, or it is the only file.
  bool is_console = true;        // A device may have printed it, so its failures count.
};

class LogGatherer {
 public:
  LogGatherer(const Program& program, int64_t frames, const ReadOptions& options,
              Expectation& expectation, Evidence& evidence);

  // Returns false, and adds nothing but failures, if nothing in the text claims to be a tensor.
  bool Add(std::string_view text, const LogSource& source);
  // Of a text that holds one tensor.
  int64_t CountValues(std::string_view text) const;

 private:
  LogOptions OptionsOfReader() const;

  const Program& program_;
  int64_t frames_;
  ReadOptions options_;
  Expectation& expectation_;
  Evidence& evidence_;
  Names names_;
};

// For a user none of whose files was recognised.
std::string WhatIsLookedFor();

}  // namespace bittrue
