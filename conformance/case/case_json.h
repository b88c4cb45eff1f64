// The text of case.json.
#pragma once

#include "conformance/case/case.h"

namespace bittrue::suite {

// Fails on a key that seems meant to have an effect, but has none.
CaseInfo ReadCaseJson(const Path& path);
// Leaves the lists of inputs and expected outputs to the files' numbered names.
std::string CaseJson(const CaseInfo& info);

}  // namespace bittrue::suite
