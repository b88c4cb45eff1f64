#include <fmt/core.h>

#include "base/text.h"
#include "conformance/diagnose/report.h"
#include "conformance/suite/run_report.h"

namespace bittrue {
namespace {

using report::Cell;
using report::Document;
using report::Row;
using report::Status;
using suite::Outcome;

Row CaseRow(const suite::CaseResult& test) {
  Row row{"case", test.name, Status::kPass, std::string(Name(test.outcome)), test.message};
  if (test.outcome != Outcome::kPassed) {
    row.status = test.outcome == Outcome::kFailed ? Status::kFail : Status::kNoVerdict;
    if (test.known) {
      row.status = Status::kWarning;
      row.result += ", known";
    }
  } else if (test.known) {
    row.details.emplace_back("The baseline lists it, but it now passes");
  }
  for (const Cause& cause : test.causes) {
    row.details.push_back(CauseTitle(cause));
    for (const std::string& line : CauseLines(cause)) row.details.push_back("  " + line);
  }
  if (test.assumed) row.details.emplace_back("This rests on an assumed rule");
  if (test.resumed) row.details.emplace_back("This is an earlier run's result");
  for (const std::string& line : test.log) row.details.push_back("| " + line);
  row.seconds = test.seconds;
  row.cells = {test.target,
               Join(test.operators, " "),
               test.outcome == Outcome::kPassed ? Cell() : Cell(test.cause()),
               test.compared,
               test.errors ? Cell(*test.errors) : Cell(),
               test.errors ? Cell(test.max_abs) : Cell(),
               test.seconds};
  return row;
}

report::Section GroupHighlight(const suite::SuiteReport& run, const suite::FailureGroup& group,
                               const Document& document) {
  size_t worst = group.cases.front() - run.cases.data();
  for (const suite::CaseResult* test : group.cases) {
    const size_t row = test - run.cases.data();
    if (document.rows[row].status > document.rows[worst].status) worst = row;
  }
  const Row& example = document.rows[worst];
  report::Section highlight{
      example.status,
      fmt::format("{}{}: {}{}", group.cause, group.confirmed ? ", confirmed" : "",
                  Counted(std::ssize(group.cases), "case"),
                  group.known == 0 ? "" : fmt::format(", {} known", group.known)),
      {},
      worst};
  if (!group.text.empty()) highlight.parts.push_back(group.text);
  if (!group.operators.empty())
    highlight.parts.push_back("Operators: " + Join(group.operators, ", "));
  highlight.parts.push_back(fmt::format("For example {}: {}", example.name, example.message));
  return highlight;
}

}  // namespace

Document suite::ToDocument(const suite::SuiteReport& run) {
  const std::string doubt = run.WhyInconclusive();
  Document document;
  std::tie(document.status, document.verdict) =
      run.CountNew(Outcome::kFailed) > 0 ? std::pair(Status::kFail, "failed")
      : !doubt.empty()                   ? std::pair(Status::kNoVerdict, "inconclusive")
      : run.verdict() == Verdict::kMatch ? std::pair(Status::kPass, "passed")
                                         : std::pair(Status::kWarning, "no new failure");
  document.summary = run.Summary();
  document.table_title = "Cases";
  document.columns = {
      {"target"},           {"operators"},          {"cause", "Cause"}, {"compared", "Compared"},
      {"errors", "Errors"}, {"max_abs", "Largest"}, {"seconds"}};
  for (const suite::CaseResult& test : run.cases) document.rows.push_back(CaseRow(test));
  for (const suite::FailureGroup& group : run.Groups())
    document.sections.push_back(GroupHighlight(run, group, document));
  if (!doubt.empty()) document.sections.push_back({Status::kNoVerdict, "No verdict", {doubt}});
  document.facts = {{"Suite", run.suite}, {"Device", run.device}};
  if (const std::vector<std::string> runtimes = run.Runtimes(); !runtimes.empty())
    document.facts.emplace_back("Every mismatch is by design in", Join(runtimes, ", "));
  document.AddNotes(run.notes);
  return document;
}

}  // namespace bittrue
