// A suite's run, as programs and people read it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/report/document.h"
#include "conformance/suite/run_report.h"

namespace bittrue::suite {

nlohmann::json ToJson(const CaseResult& result);
nlohmann::json ToJson(const SuiteReport& run);
report::Document ToDocument(const SuiteReport& run);

}  // namespace bittrue::suite
