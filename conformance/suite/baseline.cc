#include "conformance/suite/baseline.h"

#include <fnmatch.h>

#include <algorithm>
#include <sstream>

#include "base/lines.h"
#include "base/manifest.h"
#include "conformance/device/device.h"
#include "conformance/report/json_reading.h"
#include "conformance/report/json_text.h"
#include "conformance/suite/stored.h"

namespace bittrue::suite {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kBaselineOpening = R"({"format": "suite-baseline")";

bool IsListable(const CaseResult& result) {
  return result.outcome == Outcome::kFailed || result.outcome == Outcome::kNoVerdict;
}

std::vector<std::string> ListedNames(std::string_view text) {
  std::vector<std::string> names;
  for (const TextLine& line : ReadLines(AsBytes(text))) {
    Require(!line.text.starts_with('{'),
            "line {}: expected JSON to start the file; remove what stands before it", line.number);
    const std::string_view name = Trimmed(line.text.substr(0, line.text.find('#')), " \t,;\"");
    if (!name.empty()) names.emplace_back(name);
  }
  return names;
}

KnownFailure AsKnown(const CaseResult& result) {
  KnownFailure known{.kind = result.kind.empty() ? std::string(Name(result.outcome)) : result.kind,
                     .errors = result.errors,
                     .cause = result.cause(),
                     .checksum = result.checksum,
                     .incomplete = result.incomplete};
  if (result.errors) {
    known.compared = result.compared;
    known.max_abs = result.max_abs;
  }
  for (const Cause& cause : result.causes) {
    known.candidates.insert(cause.id);
    known.candidates.insert(cause.alternatives.begin(), cause.alternatives.end());
  }
  return known;
}

KnownFailure KnownFailureOf(const Json& entry) {
  KnownFailure known{.kind = entry.value("kind", ""),
                     .errors = ErrorsOf(entry),
                     .cause = entry.value("cause", ""),
                     .candidates = entry.value("candidates", std::set<std::string>()),
                     .checksum = entry.value("checksum", ""),
                     .incomplete = entry.value("incomplete", false)};
  if (entry.contains("compared"))
    known.compared = WholeNumber<int64_t>(entry["compared"], "compared");
  if (entry.contains("max_abs")) known.max_abs = MaxAbsOf(entry);
  return known;
}

Json EntryOf(const std::string& name, const KnownFailure& known) {
  Json entry = {{"name", name},
                {"kind", known.kind},
                {"errors", OrNull(known.errors)},
                {"cause", known.cause}};
  if (known.compared) entry["compared"] = *known.compared;
  if (known.max_abs) entry["max_abs"] = *known.max_abs;
  if (!known.candidates.empty()) entry["candidates"] = known.candidates;
  if (!known.checksum.empty()) entry["checksum"] = known.checksum;
  if (known.incomplete) entry["incomplete"] = true;
  return entry;
}

// A little evidence may confirm a cause in one run and leave it possible in the next, so causes are
// the same wherever either diagnosis allows for the other.
bool HasOtherCause(const KnownFailure& known, const CaseResult& result) {
  std::set<std::string> allowed = known.confirmed();
  const bool explained = !allowed.empty();
  allowed.insert(known.candidates.begin(), known.candidates.end());
  if (allowed.empty()) return false;
  const auto is_allowed = [&](const Cause& cause) {
    return allowed.contains(cause.id) ||
           std::ranges::any_of(cause.alternatives,
                               [&](const auto& id) { return allowed.contains(id); });
  };
  const bool all_count = explained && !known.candidates.empty();
  return (explained && std::ranges::none_of(result.causes, is_allowed)) ||
         std::ranges::any_of(result.causes, [&](const Cause& cause) {
           return (cause.confirmed || all_count) && !is_allowed(cause);
         });
}

// What the baseline has that is better. Empty if the failure is no worse.
std::string BetterThan(const KnownFailure& known, const CaseResult& result) {
  const std::string kind = AsKnown(result).kind;
  const bool now_declines = known.kind == "crash" && kind == DeviceFailure::kUnsupported;
  if (!known.kind.empty() && known.kind != kind && !now_declines) return "'" + known.kind + "'";
  // Values that were not seen, or not read, may be wrong too.
  if (result.incomplete && !known.incomplete && kind == "mismatch") return "complete evidence";
  if (known.compared && result.errors && result.compared < *known.compared)
    return Counted(*known.compared, "value") + " compared";
  if (!known.checksum.empty() && known.checksum == result.checksum) return "";
  if (!known.checksum.empty() && !known.errors) return "another checksum, and no count of errors";
  if (known.errors && (!result.errors || *result.errors > *known.errors))
    return Counted(*known.errors, "error");
  if (known.max_abs && !(result.max_abs <= *known.max_abs))
    return fmt::format("errors of up to {}", *known.max_abs);
  return HasOtherCause(known, result) ? "the cause '" + known.cause + "'" : "";
}

}  // namespace

std::set<std::string> KnownFailure::confirmed() const {
  std::set<std::string> ids;
  if (cause == "unexplained" || !(kind.empty() || kind == "mismatch")) return ids;
  std::istringstream list(cause);
  for (std::string id; std::getline(list, id, '+');) ids.insert(id);
  return ids;
}

Baseline Baseline::Read(const Path& path) {
  Baseline baseline;
  ParseFile(path, [&](std::string_view text) {
    const size_t start = text.find_first_not_of(" \t\r\n");
    if (start == std::string_view::npos || (text[start] != '{' && text[start] != '[')) {
      baseline.patterns_ = ListedNames(text);
      return;
    }
    const Json json = ParseJsonObject(text);
    if (json.contains("cases")) {
      for (const CaseResult& result : ReportOf(json).cases) {
        if (IsListable(result)) baseline.failures_[result.name] = AsKnown(result);
      }
      return;
    }
    RequireStamp(json, "suite-baseline");
    for (const Json& entry : json.at("known_failures"))
      baseline.failures_[entry.at("name")] = KnownFailureOf(entry);
  });
  return baseline;
}

void Baseline::Write(const SuiteReport& report, const Path& path) {
  Json json = Stamp("suite-baseline");
  Json& failures = json["known_failures"] = Json::array();
  for (const CaseResult& result : report.cases) {
    if (IsListable(result)) failures.push_back(EntryOf(result.name, AsKnown(result)));
  }
  WriteFile(path, AsBytes(JsonText(json)));
}

void Baseline::RequireWritable(const Path& path, const std::vector<Path>& inputs, bool force) {
  const OutputFile trial(path);
  if (exists(path) && file_size(path) > 0 && IsEmptyOrOpensWith(path, kBaselineOpening)) return;
  RequireNotAnInput(path, inputs);
  for (const Path& input : inputs) RequireNotAnInput(path, FilesUnder(input));
  RequireReplaceable(path, kBaselineOpening, force);
}

std::set<std::string> Baseline::CasesWithCauses() const {
  std::set<std::string> names;
  for (const auto& [name, known] : failures_) {
    if (!known.confirmed().empty()) names.insert(name);
  }
  return names;
}

void Baseline::Apply(SuiteReport& report) const {
  std::vector<std::string> unused = patterns_;
  int64_t unmeasured = 0;
  for (CaseResult& result : report.cases) {
    const auto fits = [&](const std::string& pattern) {
      return pattern == result.name || fnmatch(pattern.c_str(), result.name.c_str(), 0) == 0;
    };
    result.known = std::ranges::any_of(patterns_, fits);
    std::erase_if(unused, fits);
    const auto listed = failures_.find(result.name);
    if (listed != failures_.end()) {
      const std::string better = IsListable(result) ? BetterThan(listed->second, result) : "";
      result.known = better.empty();
      if (!result.known) result.message += "; the baseline has " + better;
    }
    result.known &= result.outcome != Outcome::kUnreadable;
    const bool measured = listed != failures_.end() && listed->second.max_abs;
    unmeasured += result.known && result.errors > 0 && !measured ? 1 : 0;
  }
  if (unmeasured > 0) {
    report.notes.push_back(
        fmt::format("The baseline does not record the size of the errors for {}, so larger errors "
                    "would pass; --write-baseline records it",
                    Counted(unmeasured, "known failure")));
  }
  if (unused.empty() || report.shard.count > 1) return;
  report.notes.push_back(fmt::format("No case that ran fits {} of the baseline, such as '{}'",
                                     Counted(std::ssize(unused), "line"), unused[0]));
}

}  // namespace bittrue::suite
