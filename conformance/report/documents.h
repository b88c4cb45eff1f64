// Each command's report as a document. The caller adds the command's name and its subject.
#pragma once

#include "conformance/report/document.h"

namespace bittrue {

struct AccuracyReport;
struct CheckReport;
namespace suite {
struct SuiteReport;
struct SuiteScore;
}  // namespace suite

report::Document ToDocument(const AccuracyReport& accuracy);
report::Document ToDocument(const CheckReport& check);
report::Document ToDocument(const suite::SuiteReport& run);
// Where it is `strict`, a missed mutant is a failure.
report::Document ToDocument(const suite::SuiteScore& score, bool strict);

}  // namespace bittrue
