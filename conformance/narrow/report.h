// What probe, extract and bisect print.
#pragma once

#include "conformance/case/case.h"
#include "conformance/narrow/bisect.h"

namespace bittrue {

// Which tensor of `program` each output of the model at `path` is.
std::string ProbeText(const Program& program, const Excerpt& probe, const Path& path);
std::string ProbeJson(const Program& program, const Excerpt& probe, const Path& path);

std::string ExtractionText(const suite::Case& test, const Path& folder);
std::string ExtractionJson(const suite::Case& test, const Path& folder);

// The comparison's report, with the runs added.
std::string BisectText(const BisectReport& report, const TextStyle& style);
std::string BisectJson(const BisectReport& report);

}  // namespace bittrue
