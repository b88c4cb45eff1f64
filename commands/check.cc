#include "conformance/check/check.h"

#include <charconv>

#include "commands/loading.h"
#include "commands/reporting.h"
#include "conformance/check/report.h"

namespace bittrue::commands {
namespace {

Result CheckPath(const api::CheckRequest& request, const Reports& reports) {
  Require(request.content.empty(), "check needs the model as a file");
  Require(request.max_subgraphs.value_or(1) >= 1 && request.max_subgraphs.value_or(1) <= 16,
          "expected 1 to 16 for --max-subgraphs, found {}", request.max_subgraphs.value_or(1));
  const LoadOptions load = LoadOptionsOf(request);
  const auto report =
      Shared(Check(request.model, {.target = request.target,
                                   .load = {.input_shapes = load.input_shapes, .tidl = load.tidl},
                                   .arena = request.arena,
                                   .sram = request.sram,
                                   .parameter_heap = request.param_heap,
                                   .network_heap = request.network_heap,
                                   .log = GivenPath(request.log),
                                   .known_good = GivenPath(request.known_good),
                                   .model = load.source,
                                   .runtime = request.runtime,
                                   .deny = request.deny,
                                   .max_subgraphs = request.max_subgraphs}));
  reports.Spare(report->files);
  Result result = ResultOf(report, request.layers);
  reports.Write(result.document, result);
  if (report->Count(Severity::kError) > 0) {
    result.status = Status::kFound;
  } else if (!report->unchecked.empty()) {
    result.status = Status::kNoVerdict;
    result.messages.push_back("no verdict, since this was not checked: " +
                              Join(report->unchecked, "; "));
  }
  return result;
}

}  // namespace

std::vector<std::string> CheckTargetNames() {
  std::vector<std::string> names;
  for (const CheckTarget& target : CheckTargets()) names.push_back(target.name);
  return names;
}

int64_t ParseSize(const std::string& text, const std::string& option) {
  const std::string lower = Lowercase(text);
  const bool hex = lower.starts_with("0x");
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(lower.data() + (hex ? 2 : 0),
                                            lower.data() + lower.size(), number, hex ? 16 : 10);
  std::string unit(end);
  std::erase(unit, ' ');
  static const std::map<std::string, int> kShifts = {
      {"", 0}, {"b", 0}, {"k", 10}, {"kb", 10}, {"kib", 10}, {"m", 20}, {"mb", 20}, {"mib", 20}};
  Require(error == std::errc() && kShifts.contains(unit),
          "expected a size such as 131072, 0x20000, 128K or 2M for {}, found '{}'", option, text);
  return int64_t{number} << kShifts.at(unit);
}

Result Execute(const api::CheckRequest& request, const Progress& /*progress*/) {
  const Reports reports(request, "check", request.model,
                        FilesOf(request, {}, {request.log, request.known_good}));
  return reports.During([&] { return CheckPath(request, reports); });
}

}  // namespace bittrue::commands
