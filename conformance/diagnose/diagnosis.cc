#include "conformance/diagnose/diagnosis.h"

#include "base/error.h"
#include "base/text.h"

namespace bittrue {

std::string Standing(const Cause& cause) {
  return cause.confirmed ? "confirmed" : cause.id == "unknown" ? "unexplained" : "possible";
}

std::string Describe(const OutputEffect& effect) {
  using enum OutputEffect::Source;
  if (effect.source == kUnknown)
    return fmt::format("Output {} was not wholly dumped, and cannot be worked out", effect.output);
  std::string text =
      fmt::format("Output {}{} ", effect.output, effect.source == kSimulated ? " (simulated)" : "");
  if (effect.errors == 0) return text + "is unchanged";
  text += fmt::format("differs in {} of {}, by up to {:g}", effect.errors,
                      Counted(effect.elements, "value"), effect.max_abs);
  if (!effect.top_changes) return text;
  if (*effect.top_changes == 0) return text + "; the top class stays";
  text +=
      fmt::format("; the top class moves from {} to {}", effect.expected_top, effect.actual_top);
  if (*effect.top_changes > 1)
    text += fmt::format(", and in {}", Counted(*effect.top_changes - 1, "more frame"));
  return text;
}

}  // namespace bittrue
