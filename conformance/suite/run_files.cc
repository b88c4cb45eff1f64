#include "conformance/suite/run_files.h"

#include <fnmatch.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <limits>

#include "base/lines.h"
#include "conformance/report/json_reading.h"
#include "conformance/report/json_text.h"

namespace bittrue::suite {
namespace {

using Json = nlohmann::json;

constexpr int kSchema = 1;
constexpr size_t kMostBytes = size_t{256} << 20;

Json Stamp(std::string_view format) { return {{"schema", kSchema}, {"format", format}}; }

void RequireStamp(const Json& json, std::string_view format) {
  Require(json.value("format", Json()) == format, "expected a file with \"format\": \"{}\"",
          format);
  Require(json.value("schema", Json()) == kSchema, "expected \"schema\": {}, found {}", kSchema,
          json.value("schema", Json()).dump());
}

// Calls `parse` with the file's text, and names the file in any error.
template <class Parse>
auto ParseFile(const Path& path, Parse parse) {
  return InFile(path.string(), [&] {
    const InputFile file(path);
    Require(file.size() <= kMostBytes, "expected at most {} bytes, found {}", kMostBytes,
            file.size());
    try {
      return parse(PlainText(file.Head(file.size())));
    } catch (const Json::exception& error) {
      Fail("a field is missing or wrong: {}", CauseOf(error));
    }
  });
}

std::optional<int64_t> ErrorsOf(const Json& json) {
  const Json errors = json.value("errors", Json());
  return errors.is_null() ? std::nullopt : std::optional(WholeNumber<int64_t>(errors, "errors"));
}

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
          {"causes", causes},
          {"log", result.log},
          {"seconds", std::round(result.seconds * 1000) / 1000},
          {"assumed", result.assumed},
          {"resumed", result.resumed},
          {"known", result.known}};
}

Outcome OutcomeNamed(const std::string& name) {
  for (const Outcome outcome :
       {Outcome::kPassed, Outcome::kFailed, Outcome::kNoVerdict, Outcome::kUnreadable}) {
    if (Name(outcome) == name) return outcome;
  }
  Fail("expected an outcome such as \"passed\" or \"failed\", found '{}'", Printable(name));
}

CaseResult ResultOf(const Json& json) {
  CaseResult result;
  json.at("name").get_to(result.name);
  json.at("target").get_to(result.target);
  json.at("operators").get_to(result.operators);
  result.outcome = OutcomeNamed(json.at("outcome"));
  json.at("kind").get_to(result.kind);
  json.at("message").get_to(result.message);
  result.compared = WholeNumber<int64_t>(json.at("compared"), "compared");
  result.errors = ErrorsOf(json);
  // JSON has no infinity.
  result.max_abs = json.at("max_abs").is_null() ? std::numeric_limits<double>::infinity()
                                                : json.at("max_abs").get<double>();
  for (const Json& cause : json.at("causes")) {
    result.causes.push_back({cause.at("id"), WholeNumbers(cause, "layers"), cause.at("confirmed"),
                             cause.at("summary"), cause.at("advice"), cause.at("hints"),
                             cause.at("alternatives"), cause.at("runtimes")});
  }
  json.at("log").get_to(result.log);
  json.at("seconds").get_to(result.seconds);
  json.at("assumed").get_to(result.assumed);
  json.at("resumed").get_to(result.resumed);
  json.at("known").get_to(result.known);
  return result;
}

SuiteReport ReportOf(const Json& json) {
  RequireStamp(json, "suite-report");
  SuiteReport report{json.at("suite"), json.at("device"),
                     WholeNumber<int64_t>(json.at("selected"), "selected"), json.at("selection"),
                     ParseShard(json.at("shard").get<std::string>())};
  for (const Json& entry : json.at("cases")) report.cases.push_back(ResultOf(entry));
  json.at("notes").get_to(report.notes);
  return report;
}

// What a baseline holds against a later run.
std::string KindOf(const CaseResult& result) {
  return result.kind.empty() ? std::string(Name(result.outcome)) : result.kind;
}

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

}  // namespace

std::string SuiteJson(const SuiteReport& report) {
  Json json = Stamp("suite-report");
  json["suite"] = report.suite;
  json["device"] = report.device;
  json["verdict"] = Name(report.verdict());
  json["selected"] = report.selected;
  json["selection"] = report.selection;
  json["shard"] = fmt::format("{}/{}", report.shard.index, report.shard.count);
  json["summary"] = {{"cases", report.cases.size()},
                     {"passed", report.Count(Outcome::kPassed)},
                     {"failed", report.Count(Outcome::kFailed)},
                     {"new_failures", report.CountNew(Outcome::kFailed)},
                     {"no_verdict", report.Count(Outcome::kNoVerdict)},
                     {"unreadable", report.Count(Outcome::kUnreadable)},
                     {"missing", report.missing()}};
  json["runtimes"] = report.Runtimes();
  json["notes"] = report.notes;
  json["groups"] = json["cases"] = Json::array();
  for (const FailureGroup& group : report.Groups()) {
    Json names = Json::array();
    for (const CaseResult* result : group.cases) names.push_back(result->name);
    json["groups"].push_back({{"cause", group.cause},
                              {"confirmed", group.confirmed},
                              {"text", group.text},
                              {"runtimes", group.runtimes},
                              {"operators", group.operators},
                              {"known", group.known},
                              {"cases", names}});
  }
  for (const CaseResult& result : report.cases) json["cases"].push_back(ToJson(result));
  return JsonText(json);
}

SuiteReport ReadSuiteReport(const Path& path) { return ParseFile(path, ParseSuiteReport); }

SuiteReport ParseSuiteReport(std::string_view json) { return ReportOf(ParseJsonObject(json)); }

Baseline Baseline::Read(const Path& path) {
  return ParseFile(path, [](std::string_view text) {
    Baseline baseline;
    const size_t start = text.find_first_not_of(" \t\r\n");
    if (start == std::string_view::npos || (text[start] != '{' && text[start] != '[')) {
      baseline.patterns_ = ListedNames(text);
      return baseline;
    }
    const Json json = ParseJsonObject(text);
    if (json.contains("cases")) {
      for (const CaseResult& result : ReportOf(json).cases) {
        if (IsListable(result)) baseline.failures_[result.name] = {KindOf(result), result.errors};
      }
      return baseline;
    }
    RequireStamp(json, "suite-baseline");
    for (const Json& entry : json.at("known_failures"))
      baseline.failures_[entry.at("name")] = {entry.value("kind", ""), ErrorsOf(entry)};
    return baseline;
  });
}

void Baseline::Write(const SuiteReport& report, const Path& path) {
  Json json = Stamp("suite-baseline");
  Json& failures = json["known_failures"] = Json::array();
  for (const CaseResult& result : report.cases) {
    if (!IsListable(result)) continue;
    failures.push_back({{"name", result.name},
                        {"kind", KindOf(result)},
                        {"errors", OrNull(result.errors)},
                        {"cause", result.cause()}});
  }
  WriteFile(path, AsBytes(JsonText(json)));
}

void Baseline::RequireWritable(const Path& path, const std::vector<Path>& inputs) {
  const OutputFile trial(path);
  if (!exists(path)) return;
  if (AsText(InputFile(path).Head(64)).find("\"suite-baseline\"") != std::string_view::npos) return;
  RequireNotAnInput(path, inputs);
  for (const Path& input : inputs) RequireNotAnInput(path, FilesUnder(input));
}

void Baseline::Apply(SuiteReport& report) const {
  std::vector<std::string> unused = patterns_;
  for (CaseResult& result : report.cases) {
    const auto fits = [&](const std::string& pattern) {
      return pattern == result.name || fnmatch(pattern.c_str(), result.name.c_str(), 0) == 0;
    };
    result.known = std::ranges::any_of(patterns_, fits);
    std::erase_if(unused, fits);
    if (const auto listed = failures_.find(result.name); listed != failures_.end()) {
      const auto& [kind, errors] = listed->second;
      result.known =
          result.outcome == Outcome::kPassed || ((kind.empty() || kind == KindOf(result)) &&
                                                 (!errors || result.errors.value_or(0) <= *errors));
      if (!result.known) {
        result.message += fmt::format("; the baseline has {}",
                                      errors ? Counted(*errors, "error") : "'" + kind + "'");
      }
    }
    result.known &= result.outcome != Outcome::kUnreadable;
  }
  if (unused.empty() || report.shard.count > 1) return;
  report.notes.push_back(fmt::format("No case that ran fits {} of the baseline, such as '{}'",
                                     Counted(std::ssize(unused), "line"), unused[0]));
}

Journal::Journal(Path path, const std::string& device) : path_(std::move(path)) {
  Json header = Stamp("suite-journal");
  header["device"] = device;
  std::string kept = JsonText(header, -1);
  const auto read = [&](std::string_view text) {
    const std::vector<TextLine> lines = ReadLines(AsBytes(text));
    if (lines.empty()) return;
    Require(lines[0].text.find("\"suite-journal\"") != std::string_view::npos,
            "expected a journal from --resume, found another file");
    const Json first = ParseJsonObject(lines[0].text);
    RequireStamp(first, "suite-journal");
    Require(first.at("device") == Json::parse(kept)["device"],
            "it holds the results of '{}'; remove it to start afresh",
            Printable(first.at("device").get<std::string>()));
    for (const TextLine& line : std::span(lines).subspan(1)) {
      // A kill or a full disk may have cut the last line short.
      if (&line == &lines.back() && !Json::accept(line.text)) break;
      AtPlace(fmt::format("line {}", line.number), [&] {
        const Json entry = ParseJsonObject(line.text);
        earlier_[{entry.at("name"), entry.at("digest")}] = ResultOf(entry);
      });
      kept.append(line.text) += '\n';
    }
  };
  if (exists(path_)) ParseFile(path_, read);
  WriteFile(path_, AsBytes(kept));
  file_.open(path_, std::ios::app);
}

const CaseResult* Journal::Find(const std::string& name, const std::string& digest) const {
  const auto found = earlier_.find({name, digest});
  return found == earlier_.end() ? nullptr : &found->second;
}

void Journal::Add(const CaseResult& result, const std::string& digest) {
  Json entry = ToJson(result);
  entry["digest"] = digest;
  file_ << JsonText(entry, -1) << std::flush;
  if (file_.good()) return;
  const std::string cause = std::generic_category().message(errno);
  InFile(path_.string(), [&] { Fail("cannot write: {}", cause); });
}

}  // namespace bittrue::suite
