#include "conformance/suite/run_report.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace bittrue::suite {
namespace {

std::string Sentence(std::string text) {
  if (!text.ends_with(".")) text += '.';
  text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

// Collected results do not say which device gave them, and each shard may have a folder or a log of
// its own.
std::string DeviceIdentity(const std::string& device) {
  if (!device.starts_with(kResultsIn)) return device;
  return kResultsIn + device.substr(std::min(device.rfind(kSimulatedAs), device.size()));
}

void RequireSameRun(const SuiteReport& merged, const std::string& device,
                    const SuiteReport& shard) {
  Require(shard.selection == merged.selection && shard.selected == merged.selected,
          "the reports come from different suites or filters: '{}' with {}, and '{}' with {}",
          merged.suite, Counted(merged.selected, "case"), shard.suite,
          Counted(shard.selected, "case"));
  Require(shard.content == merged.content || shard.content.empty() || merged.content.empty(),
          "the reports come from different suites: the cases of '{}' and '{}' have the same names, "
          "but other files",
          merged.suite, shard.suite);
  Require(DeviceIdentity(shard.device) == DeviceIdentity(device),
          "the reports come from different devices: {}, and {}. Shards need the same --device and "
          "--arithmetic; pass what differs between boards in the environment",
          device, shard.device);
  Require(shard.partial == merged.partial,
          "some shards ran with --partial and others without, so their passes do not mean the "
          "same");
  for (const auto& [key, sha256] : shard.device_files) {
    Require(!merged.device_files.contains(key) || merged.device_files.at(key) == sha256,
            "the reports come from different devices: a file that {} names was not the same in all "
            "shards",
            device);
  }
}

// The cases that passed on the simulator's values, in a run in which others had a device's.
std::vector<const CaseResult*> FilledBySimulator(const std::vector<CaseResult>& cases) {
  std::vector<const CaseResult*> filled;
  if (std::ranges::count(cases, std::string(kDevice), &CaseResult::origin) == 0) return filled;
  for (const CaseResult& result : cases) {
    if (result.origin == kSimulator && result.outcome == Outcome::kPassed)
      filled.push_back(&result);
  }
  return filled;
}

// The simulator may stand in for a device, but must not fill a device's gaps.
std::string DoubtOfOrigins(const SuiteReport& report) {
  const std::vector<const CaseResult*> filled = FilledBySimulator(report.cases);
  if (filled.empty()) return "";
  const std::string some = fmt::format("{}, such as {}", Counted(std::ssize(filled), "case"),
                                       Printable(filled[0]->name));
  if (report.device.starts_with(kResultsIn))
    return fmt::format("`bittrue run` wrote the results of {}, and a device the others", some);
  if (report.partial) return "";
  return fmt::format(
      "{}, ran only on the simulator, while the others have a device's dumps. If that is meant, "
      "give --partial",
      some);
}

}  // namespace

std::string_view Name(Outcome outcome) {
  return std::array{"passed", "failed", "no-verdict", "unreadable"}[static_cast<size_t>(outcome)];
}

std::string CaseResult::cause() const {
  std::set<std::string> ids;
  for (const Cause& each : causes) {
    if (each.confirmed) ids.insert(each.id);
  }
  if (!ids.empty()) return Join({ids.begin(), ids.end()}, "+");
  if (kind == "mismatch") return "unexplained";
  return kind.empty() ? std::string(Name(outcome)) : kind;
}

Shard ParseShard(std::string_view text) {
  const size_t slash = std::min(text.find('/'), text.size());
  const int64_t index = ParseInteger(text.substr(0, slash)).value_or(0);
  const int64_t count = ParseInteger(text.substr(std::min(slash + 1, text.size()))).value_or(0);
  Require(index >= 1 && index <= count && count <= INT32_MAX,
          "expected a shard like 2/4, counted from 1, found '{}'", Printable(text));
  return {static_cast<int>(index), static_cast<int>(count)};
}

int64_t SuiteReport::Count(Outcome outcome) const {
  return std::ranges::count(cases, outcome, &CaseResult::outcome);
}

int64_t SuiteReport::CountNew(Outcome outcome) const {
  return std::ranges::count_if(
      cases, [&](const CaseResult& result) { return result.outcome == outcome && !result.known; });
}

int64_t SuiteReport::resumed() const {
  return std::ranges::count(cases, true, &CaseResult::resumed);
}

Verdict SuiteReport::verdict() const {
  if (Count(Outcome::kFailed) > 0) return Verdict::kMismatch;
  const bool all_pass = Count(Outcome::kPassed) == std::ssize(cases) && WhyInconclusive().empty();
  return all_pass ? Verdict::kMatch : Verdict::kInconclusive;
}

std::string SuiteReport::WhyInconclusive() const {
  for (const Outcome outcome : {Outcome::kUnreadable, Outcome::kNoVerdict}) {
    const auto first = std::ranges::find_if(cases, [&](const CaseResult& result) {
      return result.outcome == outcome && !result.known;
    });
    if (first == cases.end()) continue;
    return fmt::format("{} could not be {}, such as {}: {}", Counted(CountNew(outcome), "case"),
                       outcome == Outcome::kUnreadable ? "read" : "judged", Printable(first->name),
                       Printable(first->message));
  }
  if (missing() > 0)
    return fmt::format("{} of {} cases are in no shard's report", missing(), selected);
  if (!doubt.empty()) return doubt;
  if (std::string mixed = DoubtOfOrigins(*this); !mixed.empty()) return mixed;
  if (cases.empty())
    return selected == 0 ? "the filters leave no case; check --filter" : "this shard has no case";
  return Count(Outcome::kNoVerdict) == std::ssize(cases) ? "no case could be judged" : "";
}

std::string SuiteReport::Summary() const {
  std::vector<std::string> parts = {fmt::format("{} passed", Count(Outcome::kPassed))};
  if (const size_t filled = FilledBySimulator(cases).size(); filled > 0)
    parts[0] += fmt::format(" ({} only on the simulator)", filled);
  for (const auto& [outcome, word] :
       {std::pair(Outcome::kFailed, "failed"), std::pair(Outcome::kNoVerdict, "with no verdict"),
        std::pair(Outcome::kUnreadable, "unreadable")}) {
    const int64_t known = Count(outcome) - CountNew(outcome);
    if (Count(outcome) == 0) continue;
    parts.push_back(fmt::format("{} {}{}", Count(outcome), word,
                                known == 0 ? "" : fmt::format(" ({} known)", known)));
  }
  if (missing() > 0) parts.push_back(fmt::format("{} not reported", missing()));
  return fmt::format("{}{}: {}", Counted(std::ssize(cases) + missing(), "case"),
                     shard.count == 1
                         ? ""
                         : fmt::format(" of {}, shard {}/{}", selected, shard.index, shard.count),
                     Join(parts, ", "));
}

std::vector<FailureGroup> SuiteReport::Groups() const {
  std::map<std::string, int64_t> support;
  for (const CaseResult& result : cases) ++support[result.cause()];
  std::map<std::string, FailureGroup> by_cause;
  for (const CaseResult& result : cases) {
    if (result.outcome == Outcome::kPassed) continue;
    const auto confirmed = std::ranges::find(result.causes, true, &Cause::confirmed);
    // Of causes that one case cannot tell apart, the device most likely has the commonest.
    std::string cause = result.cause();
    if (confirmed != result.causes.end() && confirmed->id == cause) {
      for (const std::string& other : confirmed->alternatives) {
        if (support[other] > support[cause]) cause = other;
      }
    }
    FailureGroup& group = by_cause[cause];
    if (confirmed != result.causes.end()) {
      group.confirmed = true;
      if (group.text.empty() && cause == result.cause())
        group.text = Sentence(confirmed->summary) + " " + Sentence(confirmed->advice);
    }
    // One wrong value confirms no runtime, but it does not speak against that of other cases.
    const auto named = result.causes.size() == 1 ? result.causes.begin() : confirmed;
    if (group.cases.empty() && named != result.causes.end()) group.runtimes = named->runtimes;
    std::erase_if(group.runtimes, [&](const std::string& runtime) {
      return named == result.causes.end() || std::ranges::count(named->runtimes, runtime) == 0;
    });
    group.cases.push_back(&result);
    group.known += result.known ? 1 : 0;
    for (const std::string& op : result.operators) {
      if (std::ranges::count(group.operators, op) == 0) group.operators.push_back(op);
    }
  }
  std::vector<FailureGroup> groups;
  groups.reserve(by_cause.size());
  for (auto& [cause, group] : by_cause) groups.emplace_back(std::move(group)).cause = cause;
  const auto weight = [](const FailureGroup& group) {
    return std::pair(std::ssize(group.cases) - group.known, group.known);
  };
  std::ranges::stable_sort(groups, std::greater(), weight);
  return groups;
}

std::vector<std::string> SuiteReport::Runtimes() const {
  std::optional<std::vector<std::string>> common;
  const std::vector<FailureGroup> groups = Groups();
  if (std::ranges::none_of(groups, &FailureGroup::confirmed)) return {};
  for (const FailureGroup& group : groups) {
    if (group.cases[0]->kind != "mismatch") continue;
    if (!common) common = group.runtimes;
    std::erase_if(*common, [&](const std::string& runtime) {
      return std::ranges::count(group.runtimes, runtime) == 0;
    });
  }
  return common.value_or(std::vector<std::string>());
}

SuiteReport MergeShards(const std::vector<SuiteReport>& shards) {
  SuiteReport merged{shards.at(0).suite, "", shards[0].selected, shards[0].selection};
  merged.partial = shards[0].partial;
  std::set<std::string> devices, notes;
  std::map<std::string, const CaseResult*> cases;
  for (const SuiteReport& report : shards) {
    RequireSameRun(merged, shards[0].device, report);
    merged.device_files.insert(report.device_files.begin(), report.device_files.end());
    if (merged.content.empty()) merged.content = report.content;
    if (merged.doubt.empty()) merged.doubt = report.doubt;
    if (report.content.empty() && shards.size() > 1)
      notes.insert("A report has no hash of its cases, so only their names were compared");
    devices.insert(report.device);
    notes.insert(report.notes.begin(), report.notes.end());
    for (const CaseResult& result : report.cases) {
      Require(cases.emplace(result.name, &result).second, "two reports hold the case '{}'",
              Printable(result.name));
    }
  }
  Require(std::ssize(cases) <= merged.selected, "the reports hold more cases than their suite");
  for (const auto& [name, result] : cases) merged.cases.push_back(*result);
  merged.device = Join({devices.begin(), devices.end()}, "; ");
  merged.notes.assign(notes.begin(), notes.end());
  return merged;
}

}  // namespace bittrue::suite
