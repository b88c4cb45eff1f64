#include "conformance/check/check.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/error.h"
#include "base/text.h"
#include "conformance/check/rules.h"
#include "formats/tflite/reader.h"
#include "sim/load/model_file.h"

namespace bittrue {
namespace {

CheckSubject Open(const Path& path, const LoadOptions& options) {
  CheckSubject subject{path};
  if (std::filesystem::is_directory(path)) {
    Require(options.embedded.empty() && options.stream == api::StreamOptions(),
            "the options for firmware and for bare command streams do not apply to a folder");
    return subject;
  }
  auto [stream, bytes] = OpenModelFile(ReadFile(path), options.embedded, options.stream);
  subject.stream = stream;
  if (tflite::HasIdentifier(bytes))
    subject.tflite = tflite::ReadModel(std::move(bytes), &subject.defects);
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
  Require(
      !name.empty(),
      "expected a TFLite, Ethos-U or TIDL model or a folder of artifacts, found something else");
  Fail("expected one of the targets {}, found '{}'", Join(names, ", "), name);
}

// An option that the target would ignore must not seem to have been checked.
void RequireOptionsApply(const CheckSubject& subject, const CheckOptions& options,
                         const std::string& target) {
  const bool is_ethosu = target.starts_with("ethos-u");
  const bool is_am57 = checks::IsOneOf(target, "tidl tidl-eve tidl-dsp");
  Require(is_ethosu || (!options.arena && !options.sram),
          "--arena and --sram are for a compiled Ethos-U model");
  Require(is_am57 || (!options.parameter_heap && !options.network_heap &&
                      options.load.tidl == api::TidlOptions()),
          "the options for TIDL networks do not apply to the target {}", target);
  Require(subject.tflite || (options.runtime.empty() && options.load.input_shapes.empty()),
          "--runtime and --input-shape are for a TFLite model");
  Require(!(subject.tflite || is_ethosu || is_am57) ||
              (!options.log && !options.known_good && !options.model),
          "--log, --known-good and --model are for a folder of C7x artifacts");
  Require(!(is_ethosu || is_am57 || checks::IsOneOf(target, "tflite tflm")) ||
              (options.deny.empty() && !options.max_subgraphs),
          "--deny and --max-subgraphs are for a C7x target");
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
    add(checks::C7xTargets());
    add(checks::EthosuTargets());
    add(checks::TfliteTargets());
    add(checks::TidlTargets());
    return all;
  }();
  return kAll;
}

CheckReport Check(const Path& path, const CheckOptions& options) {
  return InFile(path.string(), [&] {
    const CheckSubject subject = Open(path, options.load);
    const CheckTarget& target = FindTarget(subject, options.target);
    RequireOptionsApply(subject, options, target.name);
    CheckReport report{path.string(), target.name};
    if (subject.tflite) checks::CheckForAnyTarget(subject, options, report);
    target.check(subject, options, report);
    std::stable_sort(
        report.findings.begin(), report.findings.end(), [](const Finding& a, const Finding& b) {
          return std::tie(a.severity, a.graph, a.layer) < std::tie(b.severity, b.graph, b.layer);
        });
    return report;
  });
}

}  // namespace bittrue
