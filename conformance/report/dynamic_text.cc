#include "conformance/report/dynamic_text.h"

#include <fmt/core.h>

#include "base/text.h"

namespace bittrue {
namespace {

using Subject = ScaleComparison::Subject;

std::string FrameRows(const ComparisonReport& report, const TextStyle& style) {
  if (report.frames == 1 || report.log.frames().empty()) return "";
  Table table({">frame", ">compared", ">errors", "first mismatch", "basis"});
  for (const FrameComparison& frame : report.log.frames()) {
    table.Add(
        {std::to_string(frame.frame), std::to_string(frame.compared), std::to_string(frame.errors),
         frame.first_mismatch == nullptr ? "-" : Describe(*frame.first_mismatch),
         std::string(Name(frame.basis))},
        frame.errors > 0 ? Tone::kBad : Tone::kPlain);
  }
  return table.Render(style) + "\n";
}

// A line of totals, and a row for each that is not equal.
std::string ScaleRows(const ComparisonReport& report, Subject subject, const TextStyle& style) {
  const bool stored = subject == Subject::kStoredRange;
  Table table({">layer", "operator", ">tensor", "simulated", stored ? "stored" : "device", ""});
  std::map<ScaleComparison::Outcome, int64_t> counts;
  int64_t total = 0;
  for (const ScaleComparison& row : report.log.scales()) {
    if (row.subject != subject) continue;
    ++total;
    ++counts[row.outcome];
    if (row.outcome == ScaleComparison::Outcome::kEqual) continue;
    table.Add(
        {std::to_string(row.layer->index), row.layer->op,
         std::to_string(report.program->tensors[row.tensor].index), Spell(subject, row.simulated),
         Spell(subject, row.reported), std::string(Name(row.outcome))},
        row.outcome == ScaleComparison::Outcome::kDifferent ? Tone::kBad : Tone::kPlain);
  }
  if (total == 0) return "";
  std::string text = fmt::format("Equal: {} of {}\n", counts[ScaleComparison::Outcome::kEqual],
                                 Counted(total, Name(subject)));
  if (counts[ScaleComparison::Outcome::kEqual] < total) text += table.Render(style);
  if (counts[ScaleComparison::Outcome::kPlausible] > 0) {
    text += "  plausible: it could be the device's running average, so it is not judged\n";
  }
  if (stored && counts[ScaleComparison::Outcome::kDifferent] > 0) {
    text += "  These can be equal only if the input is what the network was calibrated on.\n";
  }
  return text + "\n";
}

}  // namespace

std::string Spell(Subject subject, Range value) {
  return subject == Subject::kScale ? std::to_string(value.min)
                                    : fmt::format("{} to {}", value.min, value.max);
}

std::string WarningLines(const std::vector<std::string>& warnings, const TextStyle& style) {
  std::string text;
  for (const std::string& warning : warnings) {
    text += style.Paint(Tone::kWarning, "Warning: " + Printable(warning)) + "\n";
  }
  return text;
}

std::string FrameLogText(const ComparisonReport& report, const TextStyle& style) {
  std::string text = FrameRows(report, style);
  for (const Subject subject : {Subject::kScale, Subject::kRange, Subject::kStoredRange}) {
    text += ScaleRows(report, subject, style);
  }
  return text + WarningLines(report.log.doubts(), style);
}

}  // namespace bittrue
