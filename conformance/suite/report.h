// What the commands of a suite report, as programs and people read it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/report/document.h"
#include "conformance/suite/run_report.h"
#include "conformance/suite/score.h"

namespace bittrue::suite {

nlohmann::json ToJson(const CaseResult& result);
nlohmann::json ToJson(const SuiteReport& run);
report::Document ToDocument(const SuiteReport& run);

// docs/reports.md gives the JSON's fields.
nlohmann::ordered_json ToJson(const MadeSuite& suite);
report::Document ToDocument(const MadeSuite& suite, const Path& folder);

nlohmann::ordered_json ToJson(const SuiteScore& score);
// Where it is `strict`, a missed mutant is a failure.
report::Document ToDocument(const SuiteScore& score, bool strict);

}  // namespace bittrue::suite
