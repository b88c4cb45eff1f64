// What `suite make` and `suite score` print. docs/reports.md gives the JSON's fields.
#pragma once

#include "conformance/report/table.h"
#include "conformance/suite/score.h"

namespace bittrue::suite {

std::string MadeText(const MadeSuite& suite, const Path& folder);
std::string MadeJson(const MadeSuite& suite);
std::string ScoreText(const SuiteScore& score, const TextStyle& style);
std::string ScoreJson(const SuiteScore& score);

}  // namespace bittrue::suite
