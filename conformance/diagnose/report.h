// A comparison with its causes, and an explained value, as programs and people read it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/diagnose/diagnose.h"
#include "conformance/diagnose/explain.h"
#include "conformance/report/document.h"

namespace bittrue {

nlohmann::ordered_json ToJson(const DiagnosedComparison& diagnosed);
report::Document ToDocument(const DiagnosedComparison& diagnosed);

nlohmann::ordered_json ToJson(const ExplainedValue& value);
// Lists only the first terms of a long window, unless `all_terms`.
report::Document ToDocument(const ExplainedValue& value, bool all_terms);

// "confirmed", "possible" or "unexplained".
std::string Standing(const Cause& cause);
// "Output 0 differs in 3 of 10 values, by up to 12; the top class moves from 3 to 5"
std::string Describe(const OutputEffect& effect);
// "Cause: bit-flip in layer 3 (confirmed)"
std::string CauseTitle(const Cause& cause);
std::vector<std::string> CauseLines(const Cause& cause);

}  // namespace bittrue
