#include "conformance/suite/stored.h"

#include <fnmatch.h>

#include <limits>

#include "base/hash.h"
#include "base/lines.h"
#include "conformance/report/json_reading.h"

namespace bittrue::suite {
namespace {

using Json = nlohmann::json;

constexpr int kSchema = 1;
constexpr size_t kMostBytes = size_t{256} << 20;

Outcome OutcomeNamed(const std::string& name) {
  for (const Outcome outcome :
       {Outcome::kPassed, Outcome::kFailed, Outcome::kNoVerdict, Outcome::kUnreadable}) {
    if (Name(outcome) == name) return outcome;
  }
  Fail("expected an outcome such as \"passed\" or \"failed\", found '{}'", Printable(name));
}

}  // namespace

Json Stamp(std::string_view format) { return {{"schema", kSchema}, {"format", format}}; }

void RequireStamp(const Json& json, std::string_view format) {
  Require(json.value("format", Json()) == format, "expected a file with \"format\": \"{}\"",
          format);
  Require(json.value("schema", Json()) == kSchema, "expected \"schema\": {}, found {}", kSchema,
          json.value("schema", Json()).dump());
}

void ParseFile(const Path& path, const std::function<void(std::string_view)>& parse) {
  InFile(path.string(), [&] {
    const InputFile file(path);
    Require(file.size() <= kMostBytes, "expected at most {} bytes, found {}", kMostBytes,
            file.size());
    try {
      parse(PlainText(file.Head(file.size())));
    } catch (const Json::exception& error) {
      Fail("a field is missing or wrong: {}", CauseOf(error));
    }
  });
}

std::optional<int64_t> ErrorsOf(const Json& entry) {
  const Json errors = entry.value("errors", Json());
  return errors.is_null() ? std::nullopt : std::optional(WholeNumber<int64_t>(errors, "errors"));
}

double MaxAbsOf(const Json& entry) {
  const Json& value = entry.at("max_abs");
  return value.is_null() ? std::numeric_limits<double>::infinity() : value.get<double>();
}

CaseResult ResultOf(const Json& entry) {
  CaseResult result;
  entry.at("name").get_to(result.name);
  entry.at("target").get_to(result.target);
  entry.at("operators").get_to(result.operators);
  result.outcome = OutcomeNamed(entry.at("outcome"));
  entry.at("kind").get_to(result.kind);
  entry.at("message").get_to(result.message);
  result.compared = WholeNumber<int64_t>(entry.at("compared"), "compared");
  result.errors = ErrorsOf(entry);
  result.max_abs = MaxAbsOf(entry);
  result.checksum = entry.value("checksum", "");
  result.incomplete = entry.value("incomplete", false);
  for (const Json& cause : entry.at("causes")) {
    result.causes.push_back({cause.at("id"), WholeNumbers(cause, "layers"), cause.at("confirmed"),
                             cause.at("summary"), cause.at("advice"), cause.at("hints"),
                             cause.at("alternatives"), cause.at("runtimes")});
  }
  entry.at("log").get_to(result.log);
  entry.at("seconds").get_to(result.seconds);
  entry.at("assumed").get_to(result.assumed);
  entry.at("resumed").get_to(result.resumed);
  entry.at("known").get_to(result.known);
  result.origin = entry.value("origin", "");
  return result;
}

std::string WithoutArguments(const std::string& device, std::vector<CaseResult>& results) {
  const size_t end = std::min(device.rfind(kSimulatedAs), device.size());
  const std::string runner = device.substr(0, end);
  if (runner == kSimulator || runner.starts_with(kResultsIn) ||
      fnmatch("* [(]command +([0-9a-f]))", runner.c_str(), FNM_EXTMATCH) == 0) {
    return device;
  }
  try {
    const CommandLine command(runner);
    for (CaseResult& result : results) {
      for (std::string& line : result.log) line = command.Masked(line);
    }
    return command.name() + device.substr(end);
  } catch (const Error&) {
    // It is a list of several, or could start only on its own machine.
    for (CaseResult& result : results) result.log.clear();
    return fmt::format("unknown (command {:.12})", Sha256(AsBytes(device)));
  }
}

SuiteReport ReportOf(const Json& json) {
  RequireStamp(json, "suite-report");
  SuiteReport report{json.at("suite"), json.at("device"),
                     WholeNumber<int64_t>(json.at("selected"), "selected"), json.at("selection"),
                     ParseShard(json.at("shard").get<std::string>())};
  for (const Json& entry : json.at("cases")) report.cases.push_back(ResultOf(entry));
  json.at("notes").get_to(report.notes);
  report.device = WithoutArguments(report.device, report.cases);
  report.device_files = json.value("device_files", FileHashes());
  report.content = json.value("content", "");
  report.partial = json.value("partial", false);
  report.doubt = json.value("doubt", "");
  return report;
}

SuiteReport ParseSuiteReport(std::string_view json) { return ReportOf(ParseJsonObject(json)); }

SuiteReport ReadSuiteReport(const Path& path) {
  SuiteReport report;
  ParseFile(path, [&](std::string_view text) { report = ParseSuiteReport(text); });
  return report;
}

}  // namespace bittrue::suite
