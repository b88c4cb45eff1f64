// Reads each file in the form that it has, and accounts for the others.
#pragma once

#include "conformance/evidence/logs/log_evidence.h"

namespace bittrue {

Evidence GatherFiles(const Program& program, const std::vector<DumpFile>& files, int64_t frames,
                     const ReadOptions& options, Expectation& expectation);

}  // namespace bittrue
