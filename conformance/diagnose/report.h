// A comparison with its causes, as programs and people read it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/diagnose/diagnose.h"
#include "conformance/report/document.h"

namespace bittrue {

nlohmann::ordered_json ToJson(const DiagnosedComparison& diagnosed);
report::Document ToDocument(const DiagnosedComparison& diagnosed);

// "Cause: bit-flip in layer 3 (confirmed)"
std::string CauseTitle(const Cause& cause);
std::vector<std::string> CauseLines(const Cause& cause);

}  // namespace bittrue
