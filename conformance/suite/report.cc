#include "conformance/suite/report.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/diagnose/report.h"
#include "conformance/report/json_text.h"
#include "conformance/suite/stored.h"

namespace bittrue::suite {
namespace {

using Json = nlohmann::json;
using report::Cell;
using report::Document;
using report::kMostListed;
using report::Row;
using report::Section;
using report::Status;

std::string Abridged(std::vector<std::string> words) {
  const size_t more = words.size() - std::min(words.size(), kMostListed);
  words.resize(words.size() - more);
  return Join(words, ", ") + (more == 0 ? "" : fmt::format(" and {} more", more));
}

Row CaseRow(const CaseResult& test) {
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
  if (test.assumed)
    row.details.emplace_back("This depends on arithmetic that is assumed, not confirmed");
  if (test.resumed)
    row.message +=
        row.message.empty() ? "taken from an earlier run" : "; taken from an earlier run";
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

void AddWhatIsKnown(const CaseResult& result, Section& section) {
  for (const Cause& cause : result.causes) {
    if (cause.confirmed) continue;
    if (cause.id != "unknown") section.parts.emplace_back("    Possibly: " + cause.summary);
    for (const std::string& hint : cause.hints) section.parts.emplace_back("    Hint: " + hint);
  }
  for (const std::string& line : result.log)
    section.parts.emplace_back("    | " + line, Tone::kFaint);
}

Section GroupSection(const SuiteReport& run, const FailureGroup& group, const Document& document) {
  size_t worst = group.cases.front() - run.cases.data();
  for (const CaseResult* test : group.cases) {
    const size_t row = test - run.cases.data();
    if (document.rows[row].status > document.rows[worst].status) worst = row;
  }
  Section section{
      .status = document.rows[worst].status,
      .title = fmt::format("{}{}: {}{}", group.cause,
                           group.confirmed ? " (confirmed by simulation)" : "",
                           Counted(std::ssize(group.cases), "case"),
                           group.known == 0 ? "" : fmt::format(", {} known", group.known)),
      .row = worst};
  if (!group.text.empty()) section.parts.emplace_back(group.text);
  if (!group.runtimes.empty())
    section.parts.emplace_back("Normal behaviour of these runtimes: " + Abridged(group.runtimes));
  if (!group.operators.empty())
    section.parts.emplace_back("Operators: " + Abridged(group.operators));
  size_t listed = 0;
  for (const CaseResult* result : group.cases) {
    if (result->known || ++listed > kMostListed) continue;
    section.parts.emplace_back(fmt::format("{}: {}", result->name, result->message));
    if (listed == 1) AddWhatIsKnown(*result, section);
  }
  if (listed > kMostListed)
    section.parts.emplace_back(
        fmt::format("and {} more, which --json lists", listed - kMostListed));
  return section;
}

std::string TakenEarlier(const SuiteReport& run) {
  return "Taken from an earlier run: " + Counted(run.resumed(), "result");
}

std::vector<std::string> NotesOn(const SuiteReport& run) {
  std::vector<std::string> notes = run.notes, fixed, assumed;
  for (const CaseResult& result : run.cases) {
    if (result.known && result.outcome == Outcome::kPassed) fixed.push_back(result.name);
    if (result.assumed) assumed.push_back(result.name);
  }
  if (!fixed.empty()) notes.push_back("In the baseline, but now passing: " + Abridged(fixed));
  if (!assumed.empty())
    notes.push_back("Cases whose arithmetic is assumed, not confirmed: " + Abridged(assumed));
  if (run.resumed() > 0) notes.push_back(TakenEarlier(run));
  return notes;
}

// The verdict and the facts, for a terminal.
void AddHeadline(const SuiteReport& run, Document& document) {
  std::string word = document.verdict;
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::toupper(c); });
  std::vector<report::Part> lines = {{word + ": " + run.Summary(), ToneOf(document.status), word}};
  for (const auto& [name, value] : document.facts)
    lines.emplace_back(fmt::format("{}: {}", name, value));
  document.AddDigest(std::move(lines));
}

}  // namespace

Json ToJson(const CaseResult& result) {
  Json causes = Json::array();
  for (const Cause& cause : result.causes) {
    causes.push_back({{"id", cause.id},
                      {"layers", cause.layers},
                      {"confirmed", cause.confirmed},
                      {"summary", cause.summary},
                      {"advice", cause.advice},
                      {"hints", cause.hints},
                      {"alternatives", cause.alternatives},
                      {"runtimes", cause.runtimes}});
  }
  return {{"name", result.name},
          {"target", result.target},
          {"operators", result.operators},
          {"outcome", Name(result.outcome)},
          {"kind", result.kind},
          {"message", result.message},
          {"compared", result.compared},
          {"errors", OrNull(result.errors)},
          {"max_abs", result.max_abs},
          {"checksum", result.checksum},
          {"incomplete", result.incomplete},
          {"causes", causes},
          {"log", result.log},
          {"seconds", std::round(result.seconds * 1000) / 1000},
          {"assumed", result.assumed},
          {"resumed", result.resumed},
          {"known", result.known},
          {"origin", result.origin}};
}

Json ToJson(const SuiteReport& run) {
  Json json = Stamp("suite-report");
  json["suite"] = run.suite;
  json["device"] = run.device;
  json["device_files"] = run.device_files;
  json["content"] = run.content;
  json["partial"] = run.partial;
  json["doubt"] = run.doubt;
  json["reason"] = run.WhyInconclusive();
  json["verdict"] = Name(run.verdict());
  json["selected"] = run.selected;
  json["selection"] = run.selection;
  json["shard"] = fmt::format("{}/{}", run.shard.index, run.shard.count);
  json["summary"] = {{"cases", run.cases.size()},
                     {"passed", run.Count(Outcome::kPassed)},
                     {"failed", run.Count(Outcome::kFailed)},
                     {"new_failures", run.CountNew(Outcome::kFailed)},
                     {"no_verdict", run.Count(Outcome::kNoVerdict)},
                     {"unreadable", run.Count(Outcome::kUnreadable)},
                     {"resumed", run.resumed()},
                     {"missing", run.missing()}};
  json["runtimes"] = run.Runtimes();
  json["notes"] = run.notes;
  json["groups"] = json["cases"] = Json::array();
  for (const FailureGroup& group : run.Groups()) {
    json["groups"].push_back({{"cause", group.cause},
                              {"confirmed", group.confirmed},
                              {"text", group.text},
                              {"runtimes", group.runtimes},
                              {"operators", group.operators},
                              {"known", group.known},
                              {"cases", Mapped(group.cases, &CaseResult::name)}});
  }
  for (const CaseResult& result : run.cases) json["cases"].push_back(ToJson(result));
  return json;
}

Document ToDocument(const SuiteReport& run) {
  const std::string doubt = run.WhyInconclusive();
  Document document;
  std::tie(document.status, document.verdict) =
      run.CountNew(Outcome::kFailed) > 0 ? std::pair(Status::kFail, "failed")
      : !doubt.empty()                   ? std::pair(Status::kNoVerdict, "inconclusive")
      : run.verdict() == Verdict::kMatch ? std::pair(Status::kPass, "passed")
                                         : std::pair(Status::kWarning, "no new failure");
  document.summary = run.Summary() + (run.resumed() > 0 ? ". " + TakenEarlier(run) : "");
  document.table_title = "Cases";
  document.columns = {
      {"target"},           {"operators"},          {"cause", "Cause"}, {"compared", "Compared"},
      {"errors", "Errors"}, {"max_abs", "Largest"}, {"seconds"}};
  for (const CaseResult& test : run.cases) document.rows.push_back(CaseRow(test));
  document.facts = {{"Suite", run.suite}, {"Device", run.device}};
  if (const std::vector<std::string> runtimes = run.Runtimes(); !runtimes.empty()) {
    document.facts.emplace_back("Every mismatch is normal behaviour of", Abridged(runtimes));
    document.facts.emplace_back("For a suite of that runtime",
                                "bittrue suite make --arithmetic " + runtimes[0]);
  }
  AddHeadline(run, document);
  for (const FailureGroup& group : run.Groups()) {
    document.AddDigest({""});
    document.sections.push_back(GroupSection(run, group, document));
  }
  if (!doubt.empty()) {
    if (document.status == Status::kNoVerdict) document.reason = doubt;
    document.AddDigest({""});
    document.sections.push_back({Status::kNoVerdict, "No verdict", {doubt}});
  }
  const std::vector<std::string> notes = NotesOn(run);
  if (!notes.empty()) document.AddDigest({""});
  for (const std::string& note : notes) document.AddNote(note + ".");
  return document;
}

}  // namespace bittrue::suite
