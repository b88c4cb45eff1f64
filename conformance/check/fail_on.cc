#include "conformance/check/fail_on.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"

namespace bittrue {

FailOn::FailOn(const std::vector<std::string>& words, const std::set<std::string>& known_ids) {
  constexpr std::array kSeverities = {Severity::kError, Severity::kWarning, Severity::kNote};
  for (const std::string& word : words) {
    for (size_t first = 0; first <= word.size();) {
      const size_t end = std::min(word.find(',', first), word.size());
      const std::string_view given = Trimmed(std::string_view(word).substr(first, end - first));
      const std::string name = Lowercase(given);
      first = end + 1;
      const auto* severity =
          std::ranges::find(kSeverities, name, [](Severity s) { return Name(s); });
      if (severity != kSeverities.end()) {
        least_ = std::max(least_, *severity);
        continue;
      }
      Require(known_ids.contains(name),
              "expected error, warning, note or the id of a finding, such as cpu-fallback, for "
              "--fail-on, found {}",
              name.empty() ? "an empty value" : fmt::format("'{}'", Printable(given)));
      ids_.insert(name);
    }
  }
  // Compiled models and C7x have other ids for the same thing, and a gate must not miss those.
  if (ids_.contains("cpu-fallback")) ids_.insert({"cpu-operator", "c7x-cpu-operator"});
}

void FailOn::Apply(CheckReport& report) const {
  for (Finding& finding : report.findings) {
    if (finding.severity == Severity::kError) continue;
    if (finding.severity <= least_ || ids_.contains(finding.id))
      finding.raised_from = std::exchange(finding.severity, Severity::kError);
  }
  report.Sort();
}

}  // namespace bittrue
