#include <fmt/core.h>

#include "base/text.h"
#include "conformance/report/text.h"

namespace bittrue {

std::string CauseTitle(const Cause& cause) {
  const std::string place =
      cause.layers.empty() ? ""
                           : fmt::format(" in {} {}", cause.layers.size() == 1 ? "layer" : "layers",
                                         SpellRanges(cause.layers));
  return cause.id == "unknown" ? "Cause: unexplained" + place
                               : fmt::format("Cause: {}{} ({})", cause.id, place, Standing(cause));
}

std::vector<std::string> CauseLines(const Cause& cause) {
  std::vector<std::string> lines = {fmt::format("What: {}.", cause.summary)};
  if (!cause.runtimes.empty() && cause.id != "runtime-arithmetic")
    lines.push_back(fmt::format("This is the arithmetic of {}.", Join(cause.runtimes, " or ")));
  if (!cause.alternatives.empty())
    lines.push_back(
        fmt::format("The same evidence would come from: {}.", Join(cause.alternatives, ", ")));
  for (const std::string& hint : cause.hints) lines.push_back(fmt::format("Hint: {}.", hint));
  lines.push_back(cause.advice);
  return lines;
}

std::string DiagnosisText(const Diagnosis& diagnosis, const TextStyle& style) {
  std::string text;
  for (const Cause& cause : diagnosis.causes) {
    text += style.Paint(cause.confirmed ? Tone::kBad : Tone::kWarning, CauseTitle(cause)) + "\n";
    for (const std::string& line : CauseLines(cause)) text += "  " + Printable(line) + "\n";
  }
  for (const OutputEffect& effect : diagnosis.effects) text += Describe(effect) + ".\n";
  return text;
}

}  // namespace bittrue
