#include "conformance/targets/table/table.h"

#include <algorithm>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/check/fail_on.h"
#include "conformance/targets/c7x/target.h"
#include "conformance/targets/ethosu/target.h"
#include "conformance/targets/executorch/target.h"
#include "conformance/targets/onnx/target.h"
#include "conformance/targets/tflite/target.h"
#include "conformance/targets/tidl/target.h"

namespace bittrue {

const std::vector<Target>& Targets() {
  static const std::vector<Target> kTargets = {
      C7xTarget(), EthosuTarget(), ExecuTorchTarget(), OnnxTarget(), TfliteTarget(), TidlTarget(),
  };
  return kTargets;
}

namespace {

const Target* FamilyOf(const std::string& name) {
  for (const Target& target : Targets()) {
    if (std::ranges::count(target.names, name) > 0) return &target;
  }
  return nullptr;
}

const std::string& DefaultTargetFor(const CheckSubject& subject) {
  for (const Target& target : Targets()) {
    if (target.is_default_for != nullptr && target.is_default_for(subject)) return target.names[0];
  }
  Fail(
      "expected a TFLite, ONNX, ExecuTorch, Ethos-U or TIDL model or a folder of artifacts, found "
      "something else");
}

[[noreturn]] void FailOnName(const std::vector<std::string>& names, const std::string& name) {
  Fail("expected one of the targets {}, found '{}'", Join(names, ", "), Printable(name));
}

}  // namespace

std::vector<std::string> TargetNames() {
  std::vector<std::string> names;
  for (const Target& target : Targets()) Append(names, target.names);
  return names;
}

const Target& TargetOf(const Program& program) {
  static const Target kNoTarget;
  const Target* target = FamilyOf(program.target);
  return target != nullptr ? *target : kNoTarget;
}

const Requantizer* RequantizerOf(const Path& compiled) {
  for (const Target& target : Targets()) {
    if (target.requantizer && target.requantizer->made(compiled)) return &*target.requantizer;
  }
  return nullptr;
}

suite::SuiteTarget FindSuiteTarget(const std::string& name) {
  std::vector<std::string> names;
  for (const Target& target : Targets()) {
    for (const std::string& own : target.names) {
      const auto found = target.suite != nullptr ? target.suite(own) : std::nullopt;
      if (found && own == Lowercase(name)) return *found;
      if (found) names.push_back(own);
    }
  }
  FailOnName(names, name);
}

template <class Request>
void RefuseOptionsOfOthers(const Target* chosen, const Request& request, const std::string& name) {
  const auto is_own = [&](const OwnOptions& options) {
    return chosen != nullptr &&
           std::ranges::count(chosen->options, options.are_in, &OwnOptions::are_in) > 0;
  };
  for (const Target& other : Targets()) {
    for (const OwnOptions& options : other.options) {
      const auto* are_in = std::get_if<OwnOptions::AreIn<Request>>(&options.are_in);
      if (!is_own(options) && are_in != nullptr && (*are_in)(request))
        Fail(fmt::runtime(options.refusal), name);
    }
  }
}

template void RefuseOptionsOfOthers(const Target*, const CheckRequest&, const std::string&);
template void RefuseOptionsOfOthers(const Target*, const api::CompareRequest&, const std::string&);
template void RefuseOptionsOfOthers(const Target*, const InspectOptions&, const std::string&);

std::set<std::string> FindingIds() {
  std::set<std::string> ids;
  const auto add = [&](std::string_view words) {
    for (const std::string_view id : SplitAt(words, " ")) ids.emplace(id);
  };
  add(kCommonFindingIds);
  for (const Target& target : Targets()) add(target.finding_ids);
  return ids;
}

CheckReport CheckOnTarget(const CheckRequest& request) {
  const FailOn fail_on(request.fail_on, FindingIds());
  return InFile(request.model, [&] {
    const CheckSubject subject = OpenSubject(request);
    const std::string name =
        request.target.empty() ? DefaultTargetFor(subject) : Lowercase(request.target);
    const Target* target = FamilyOf(name);
    if (target == nullptr) FailOnName(TargetNames(), request.target);
    RefuseOptionsOfOthers(target, request, name);
    std::vector<CheckRules> rules;
    for (const Target& any : Targets()) {
      if (any.check_format != nullptr) rules.push_back(any.check_format);
    }
    rules.push_back(target->check);
    CheckReport report = Check(subject, request, name, rules);
    fail_on.Apply(report);
    return report;
  });
}

void PointToTargetFindings(const Model& model, ComparisonReport& report) {
  if (const auto point = TargetOf(*report.program).point_to_findings) point(model, report);
}

bool ReadTargetFile(const Program& program, const DumpFile& file, bool is_text, int64_t frames,
                    MatchBy match, Evidence& evidence) {
  const TargetFileReader read = TargetOf(program).read_file;
  return read != nullptr && read(program, file, is_text, frames, match, evidence);
}

}  // namespace bittrue
