// What `suite make` and `suite score` report.
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "conformance/suite/report.h"

namespace bittrue::suite {
namespace {

using OrderedJson = nlohmann::ordered_json;
using Standing = MutantScore::Standing;

// "3 cases: a, b, c"
std::string Listed(std::vector<std::string> names) {
  constexpr size_t kShown = 4;
  const std::string count = Counted(std::ssize(names), "case");
  if (names.size() > kShown) {
    names.resize(kShown);
    names.back() = "...";
  }
  return fmt::format("{} ({})", count, Join(names, ", "));
}

void AddSkipped(const std::vector<SkippedCase>& skipped, report::Document& document) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const SkippedCase& test : skipped) by_reason[test.reason].push_back(test.name);
  for (const auto& [reason, names] : by_reason)
    document.AddNote(fmt::format("Left out {}: {}", Listed(names), reason));
}

OrderedJson SkippedJson(const std::vector<SkippedCase>& skipped) {
  OrderedJson list = OrderedJson::array();
  for (const SkippedCase& test : skipped)
    list.push_back({{"name", test.name}, {"reason", test.reason}});
  return list;
}

const char* NameOf(Standing standing) {
  return standing == Standing::kCaught   ? "caught"
         : standing == Standing::kMissed ? "missed"
                                         : "cannot differ";
}

OrderedJson JsonOf(const Totals& totals) {
  return {{"mutants", totals.mutants}, {"operators", totals.operators}, {"cases", totals.cases}};
}

OrderedJson JsonOf(const Catches& catches) {
  return {{"cases", catches.cases}, {"operators", catches.operators}};
}

report::Row MutantRow(const MutantScore& mutant, report::Status missed) {
  report::Row row{"mutant", mutant.id, report::Status::kPass, "caught", mutant.summary};
  if (mutant.standing() == Standing::kMissed) {
    row.status = missed;
    row.result = "missed";
  } else if (mutant.standing() == Standing::kCannotDiffer) {
    row.status = report::Status::kNote;
    row.result = "cannot differ";
    row.details = {mutant.exemption};
  }
  row.cells = {int64_t{mutant.exposed.cases}, int64_t{mutant.caught.cases},
               int64_t{mutant.uniform.cases}, mutant.summary};
  return row;
}

void AddMutants(const SuiteScore& score, report::Status missed, report::Document& document) {
  Table table(
      {"fault", "result", ">applies to", ">caught by", ">if random", "what the device does"});
  std::vector<std::string> exemptions;
  report::Section misses{missed, "Missed"};
  for (const MutantScore& mutant : score.mutants) {
    const Standing standing = mutant.standing();
    table.Add({mutant.id, NameOf(standing), mutant.exposed.cases, mutant.caught.cases,
               mutant.uniform.cases, mutant.summary},
              standing == Standing::kMissed   ? Tone::kBad
              : standing == Standing::kCaught ? Tone::kPlain
                                              : Tone::kFaint);
    document.rows.push_back(MutantRow(mutant, missed));
    if (standing == Standing::kMissed)
      misses.parts.emplace_back(fmt::format("{}: {}", mutant.id, mutant.summary));
    const std::string note = fmt::format("{} cannot differ: {}", mutant.id, mutant.exemption);
    if (standing == Standing::kCannotDiffer && (exemptions.empty() || exemptions.back() != note))
      exemptions.push_back(note);
  }
  document.AddDigest(
      {std::move(table),
       {"  Each row simulates a device with one fault. The numbers count cases", Tone::kFaint},
       {"  if random: the cases that would catch it with uniform random inputs", Tone::kFaint},
       {"  cannot differ: the fault changes nothing in this suite's operators", Tone::kFaint},
       ""});
  if (!misses.parts.empty()) document.sections.push_back(std::move(misses));
  document.AddNotes(exemptions);
}

}  // namespace

report::Document ToDocument(const MadeSuite& suite, const Path& folder) {
  report::Document document;
  document.AddNotes(
      {fmt::format("Made {} for {} in {}: {}, {:.1f} MB", Counted(std::ssize(suite.cases), "case"),
                   suite.target, folder.string(), Counted(suite.frames, "frame"),
                   static_cast<double>(suite.bytes) / 1e6),
       fmt::format("Suite version {}, SHA-256 {}", kSuiteVersion, suite.sha256)});
  if (!suite.assumed.empty())
    document.AddNote("The arithmetic is assumed, not confirmed, in " + Listed(suite.assumed));
  if (!suite.miscompiled.empty()) {
    document.AddNote(
        fmt::format("{}'s output differs from the source in {}; `bittrue verify` shows how",
                    suite.compiler, Listed(suite.miscompiled)));
  }
  AddSkipped(suite.skipped, document);
  return document;
}

OrderedJson ToJson(const MadeSuite& suite) {
  return {{"schema", 1},
          {"version", kSuiteVersion},
          {"target", suite.target},
          {"sha256", suite.sha256},
          {"frames", suite.frames},
          {"bytes", suite.bytes},
          {"cases", suite.cases},
          {"assumed", suite.assumed},
          {"differ_from_source", suite.miscompiled},
          {"skipped", SkippedJson(suite.skipped)}};
}

report::Document ToDocument(const SuiteScore& score, bool strict) {
  using report::Status;
  const int64_t possible = score.Possible().mutants;
  const Totals caught = score.Total(&MutantScore::caught);
  const Totals uniform = score.Total(&MutantScore::uniform);
  const Status missed = strict ? Status::kFail : Status::kWarning;
  report::Document document;
  std::tie(document.status, document.verdict) =
      caught.mutants < possible ? std::pair(missed, "some missed")
      : possible == 0           ? std::pair(Status::kWarning, "nothing scored")
                                : std::pair(Status::kPass, "all caught");
  const std::string catches = fmt::format("The suite of {} catches {} of the {} that can differ",
                                          Counted(score.cases, "case"), caught.mutants,
                                          Counted(possible, "simulated fault"));
  const std::string if_uniform =
      fmt::format("With uniform random inputs it would catch {}", uniform.mutants);
  document.summary = fmt::format("{}. {}.", catches, if_uniform);
  document.table_title = "Simulated faults";
  document.columns = {{"exposed", "Cases it applies to"},
                      {"caught", "Cases that catch it"},
                      {"caught_by_uniform", "With random inputs"},
                      {"", "What the device does"}};
  AddMutants(score, missed, document);
  AddSkipped(score.skipped, document);
  for (const SkippedCase& test : score.skipped)
    document.rows.push_back({"case", test.name, Status::kSkipped, "not scored", test.reason});
  document.AddDigest({"", {catches, ToneOf(document.status)}, if_uniform});
  document.AddNotes(
      {fmt::format("Catches, counted for each fault and operator: {}; with random inputs {}",
                   caught.operators, uniform.operators),
       fmt::format("Catches, counted for each fault and case: {}; with random inputs {}",
                   caught.cases, uniform.cases)});
  return document;
}

OrderedJson ToJson(const SuiteScore& score) {
  OrderedJson mutants = OrderedJson::array();
  for (const MutantScore& mutant : score.mutants) {
    mutants.push_back(
        {{"id", mutant.id},
         {"summary", mutant.summary},
         {"status", NameOf(mutant.standing())},
         {"reason", mutant.exemption.empty() ? OrderedJson() : OrderedJson(mutant.exemption)},
         {"exposed", JsonOf(mutant.exposed)},
         {"caught", JsonOf(mutant.caught)},
         {"uniform", JsonOf(mutant.uniform)}});
  }
  return {{"schema", 1},
          {"cases", score.cases},
          {"possible", JsonOf(score.Possible())},
          {"caught", JsonOf(score.Total(&MutantScore::caught))},
          {"uniform", JsonOf(score.Total(&MutantScore::uniform))},
          {"mutants", mutants},
          {"skipped", SkippedJson(score.skipped)}};
}

}  // namespace bittrue::suite
