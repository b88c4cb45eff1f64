#include "conformance/check/check.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/error.h"
#include "base/text.h"

namespace bittrue {
namespace {

CheckSubject Open(const Path& path) {
  CheckSubject subject{path};
  if (!std::filesystem::is_directory(path) && tflite::HasIdentifier(InputFile(path).Head(8))) {
    subject.tflite = tflite::ReadModel(ReadFile(path));
  }
  return subject;
}

const CheckTarget& FindTarget(const CheckSubject& subject, const std::string& name) {
  std::vector<std::string> names;
  for (const CheckTarget& target : CheckTargets()) {
    if (name.empty() ? target.is_default_for && target.is_default_for(subject)
                     : target.name == Lowercase(name)) {
      return target;
    }
    names.push_back(target.name);
  }
  Require(!name.empty(), "expected a model or a folder of compiled artifacts");
  Fail("expected one of the targets {}, found '{}'", Join(names, ", "), name);
}

}  // namespace

std::string_view Name(Severity severity) {
  return std::array{"error", "warning", "note"}[static_cast<size_t>(severity)];
}

int CheckReport::Count(Severity severity) const {
  return static_cast<int>(std::count_if(findings.begin(), findings.end(),
                                        [&](const Finding& f) { return f.severity == severity; }));
}

const std::vector<CheckTarget>& CheckTargets() {
  static const std::vector<CheckTarget> kAll = [] {
    std::vector<CheckTarget> all;
    const auto add = [&](const std::vector<CheckTarget>& family) {
      all.insert(all.end(), family.begin(), family.end());
    };
    // A line for each family of targets.
    add({{"tflite", [](const CheckSubject&, const CheckOptions&, CheckReport&) {},
          [](const CheckSubject& subject) { return subject.tflite != nullptr; }}});
    return all;
  }();
  return kAll;
}

CheckReport Check(const Path& path, const CheckOptions& options) {
  return InFile(path.string(), [&] {
    const CheckSubject subject = Open(path);
    const CheckTarget& target = FindTarget(subject, options.target);
    CheckReport report{path.string(), target.name};
    target.check(subject, options, report);
    std::stable_sort(
        report.findings.begin(), report.findings.end(), [](const Finding& a, const Finding& b) {
          return std::tie(a.severity, a.graph, a.layer) < std::tie(b.severity, b.graph, b.layer);
        });
    return report;
  });
}

}  // namespace bittrue
