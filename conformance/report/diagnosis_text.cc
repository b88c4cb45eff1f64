#include <fmt/core.h>

#include "base/text.h"
#include "conformance/report/text.h"

namespace bittrue {

std::string DiagnosisText(const Diagnosis& diagnosis, const TextStyle& style) {
  std::string text;
  for (const Cause& cause : diagnosis.causes) {
    const std::string place =
        cause.layers.empty()
            ? ""
            : fmt::format(" in {} {}", cause.layers.size() == 1 ? "layer" : "layers",
                          SpellRanges(cause.layers));
    const std::string title =
        cause.id == "unknown" ? "Cause: unexplained" + place
                              : fmt::format("Cause: {}{} ({})", cause.id, place, Standing(cause));
    text += fmt::format("{}\n  What: {}.\n",
                        style.Paint(cause.confirmed ? Tone::kBad : Tone::kWarning, title),
                        cause.summary);
    if (!cause.runtimes.empty() && cause.id != "runtime-arithmetic")
      text += fmt::format("  This is the arithmetic of {}.\n", Join(cause.runtimes, " or "));
    if (!cause.alternatives.empty())
      text += fmt::format("  The same evidence would come from: {}.\n",
                          Printable(Join(cause.alternatives, ", ")));
    for (const std::string& hint : cause.hints) text += fmt::format("  Hint: {}.\n", hint);
    text += fmt::format("  {}\n", cause.advice);
  }
  for (const OutputEffect& effect : diagnosis.effects) text += Describe(effect) + ".\n";
  return text;
}

}  // namespace bittrue
