// The parts of a comparison's document that are not about its tensors.
#pragma once

#include "conformance/compare/compare.h"
#include "conformance/report/document.h"

namespace bittrue {

// How each line of each log was read.
void AddTranscripts(const Account& account, report::Document& document);
// The device's failures, what was not read, the gaps, and a count of the noise.
void AddAccount(const Program& program, const Account& account, report::Document& document);
// The frames, scales and ranges of a program with dynamic scales.
void AddFrameLog(const ComparisonReport& comparison, report::Document& document);

}  // namespace bittrue
