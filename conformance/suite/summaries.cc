#include "conformance/suite/summaries.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "conformance/report/json_text.h"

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
  return fmt::format("{} ({})", count, Printable(Join(names, ", ")));
}

std::string SkippedText(const std::vector<SkippedCase>& skipped) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const SkippedCase& test : skipped) by_reason[test.reason].push_back(test.name);
  std::string text;
  for (const auto& [reason, names] : by_reason)
    text += fmt::format("Left out {}: {}\n", Listed(names), Printable(reason));
  return text;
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

}  // namespace

std::string MadeText(const MadeSuite& suite, const Path& folder) {
  std::string text =
      fmt::format("Made {} for {} in {}: {}, {:.1f} MB\nSuite version {}, SHA-256 {}\n",
                  Counted(std::ssize(suite.cases), "case"), suite.target,
                  Printable(folder.string()), Counted(suite.frames, "frame"),
                  static_cast<double>(suite.bytes) / 1e6, kSuiteVersion, suite.sha256);
  if (!suite.assumed.empty())
    text += fmt::format("An assumed rule is behind {}\n", Listed(suite.assumed));
  if (!suite.miscompiled.empty())
    text += fmt::format("Vela's output differs from the source in {}; `bittrue verify` shows how\n",
                        Listed(suite.miscompiled));
  return text + SkippedText(suite.skipped);
}

std::string MadeJson(const MadeSuite& suite) {
  return JsonText({{"schema", 1},
                   {"version", kSuiteVersion},
                   {"target", suite.target},
                   {"sha256", suite.sha256},
                   {"frames", suite.frames},
                   {"bytes", suite.bytes},
                   {"cases", suite.cases},
                   {"assumed", suite.assumed},
                   {"differ_from_source", suite.miscompiled},
                   {"skipped", SkippedJson(suite.skipped)}});
}

std::string ScoreText(const SuiteScore& score, const TextStyle& style) {
  Table table({"mutant", "", ">cases", ">catch it", ">if uniform", "the device"});
  std::string notes;
  for (const MutantScore& mutant : score.mutants) {
    const Standing standing = mutant.standing();
    table.Add(
        {mutant.id, NameOf(standing), std::to_string(mutant.exposed.cases),
         std::to_string(mutant.caught.cases), std::to_string(mutant.uniform.cases), mutant.summary},
        standing == Standing::kMissed   ? Tone::kBad
        : standing == Standing::kCaught ? Tone::kPlain
                                        : Tone::kFaint);
    const std::string note = fmt::format("{} cannot differ: {}\n", mutant.id, mutant.exemption);
    if (standing == Standing::kCannotDiffer && !notes.ends_with(note)) notes += note;
  }
  const Totals possible = score.Possible();
  const Totals caught = score.Total(&MutantScore::caught);
  const Totals uniform = score.Total(&MutantScore::uniform);
  const std::string verdict = fmt::format("The suite of {} catches {} of the {} that can differ",
                                          Counted(score.cases, "case"), caught.mutants,
                                          Counted(possible.mutants, "mutant"));
  return fmt::format(
      "{}\n{}{}\n{}\nWith uniform random inputs it would catch {}\n"
      "Pairs of a mutant and an operator that differ: {}; with uniform inputs {}\n"
      "Pairs of a mutant and a case that differ: {}; with uniform inputs {}\n",
      table.Render(style), notes, SkippedText(score.skipped),
      style.Paint(caught.mutants == possible.mutants ? Tone::kGood : Tone::kBad, verdict),
      uniform.mutants, caught.operators, uniform.operators, caught.cases, uniform.cases);
}

std::string ScoreJson(const SuiteScore& score) {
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
  return JsonText({{"schema", 1},
                   {"cases", score.cases},
                   {"possible", JsonOf(score.Possible())},
                   {"caught", JsonOf(score.Total(&MutantScore::caught))},
                   {"uniform", JsonOf(score.Total(&MutantScore::uniform))},
                   {"mutants", mutants},
                   {"skipped", SkippedJson(score.skipped)}});
}

}  // namespace bittrue::suite
