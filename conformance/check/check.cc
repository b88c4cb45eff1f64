#include "conformance/check/check.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/error.h"
#include "base/lists.h"
#include "conformance/check/rules.h"
#include "sim/load/load.h"

namespace bittrue {

std::string_view Name(Severity severity) {
  return std::array{"error", "warning", "note"}[static_cast<size_t>(severity)];
}

int CheckReport::Count(Severity severity) const {
  return static_cast<int>(std::ranges::count(findings, severity, &Finding::severity));
}

void CheckReport::Sort() {
  std::ranges::stable_sort(findings, {},
                           [](const Finding& f) { return std::tie(f.severity, f.graph, f.layer); });
}

CheckSubject OpenSubject(const CheckRequest& request) {
  CheckSubject subject{request.model};
  if (std::filesystem::is_directory(subject.path)) {
    Require(request.embedded.empty() && request.method.empty() &&
                request.stream == api::StreamOptions(),
            "the options for firmware and for bare command streams do not apply to a folder");
    return subject;
  }
  const std::shared_ptr<const graph::Model> graph = ReadGraph(request, subject.defects);
  (graph && graph->extension == ".tflite" ? subject.tflite : subject.stream) = graph;
  return subject;
}

CheckReport Check(const CheckSubject& subject, const CheckRequest& request,
                  const std::string& target, const std::vector<CheckRules>& rules) {
  CheckReport report{subject.path.string(), target};
  const auto shapes = Mapped(request.input_shapes, [](auto& shape) { return CheckedShape(shape); });
  if (subject.tflite) checks::CheckForAnyTarget(subject, shapes, report);
  for (const CheckRules apply : rules) apply(subject, request, report);
  report.Sort();
  return report;
}

}  // namespace bittrue
