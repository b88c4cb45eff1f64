#include <span>

#include "conformance/report/writers.h"

namespace bittrue::report {
namespace {

std::string Painted(const Part& line, const TextStyle& style) {
  std::string text = Legible(line.text);
  const std::string stress = line.stress.empty() ? text : Legible(line.stress);
  const size_t start = text.find(stress);
  if (text.empty() || start == std::string::npos) return text;
  return text.replace(start, stress.size(), style.Paint(line.tone, stress));
}

}  // namespace

std::string Terminal(const Document& document, const TextStyle& style) {
  std::string text;
  for (const Section& section : document.sections) {
    std::span<const Part> parts = section.parts;
    const bool titled = !section.title.empty() && !section.bare;
    if (titled) {
      const bool run_in = section.run_in && !parts.empty();
      text += style.Paint(ToneOf(section.status), Legible(section.title) + (run_in ? ":" : ""));
      text += run_in ? " " + Painted(parts[0], style) + "\n" : "\n";
      parts = parts.subspan(run_in ? 1 : 0);
    }
    for (const Part& part : parts) {
      if (part.table) {
        text += part.table->Render(style);
      } else {
        text += (titled && !part.text.empty() ? "  " : "") + Painted(part, style) + "\n";
      }
    }
  }
  return text;
}

}  // namespace bittrue::report
