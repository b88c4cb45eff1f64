#pragma once

#include "conformance/diagnose/explain.h"
#include "conformance/report/table.h"

namespace bittrue {

// Lists only the first terms of a long window, unless `all_terms`.
std::string ExplanationText(const ExplainedValue& value, bool all_terms,
                            const TextStyle& style = {});
std::string ExplanationJson(const ExplainedValue& value);

}  // namespace bittrue
