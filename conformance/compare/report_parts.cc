// The parts of a comparison's document that are not about its tensors.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "conformance/compare/report.h"
#include "conformance/report/document_parts.h"

namespace bittrue {
namespace {

using report::Document;
using report::Status;

// A line for each of the first few entries, and one that counts the rest.
template <class Entry, class FormatEntry>
std::vector<std::string> FirstFew(const std::vector<Entry>& entries, std::string_view noun,
                                  const FormatEntry& spell) {
  std::vector<std::string> lines;
  for (const Entry& entry : entries) {
    if (lines.size() == report::kMostListed) break;
    lines.push_back(spell(entry));
  }
  if (const int64_t rest = std::ssize(entries) - std::ssize(lines); rest > 0)
    lines.push_back(fmt::format("... and {}, which --json lists", Counted(rest, noun)));
  return lines;
}

// As rows too, since CSV shows nothing else.
void AddLines(const std::vector<std::string>& lines, report::Row row, report::Section section,
              Document& document) {
  if (lines.empty()) return;
  for (const std::string& line : lines) {
    section.parts.emplace_back(line, Tone::kWarning);
    row.message = line;
    document.rows.push_back(row);
  }
  document.sections.push_back(std::move(section));
}

void AddNoise(const Account& account, Document& document) {
  int64_t files = 0, blocks = 0;
  for (const Account::Item* item : account.With(Account::Use::kNoise))
    ++(item->location.line == 0 ? files : blocks);
  std::vector<std::string> counts;
  if (files > 0) counts.push_back(Counted(files, "file"));
  if (blocks > 0) counts.push_back(Counted(blocks, "log block"));
  if (account.noise_lines > 0) counts.push_back(Counted(account.noise_lines, "log line"));
  if (!counts.empty()) document.AddNote({"Skipped as noise: " + Join(counts, ", "), Tone::kFaint});
}

std::string FormatScale(const ScaleComparison& scale, Range value) {
  return scale.subject == ScaleComparison::Subject::kScale
             ? std::to_string(value.min)
             : fmt::format("{} to {}", value.min, value.max);
}

void AddFrameDigest(const FrameLog& log, Document& document) {
  Table table({">frame", ">compared", ">errors", "first mismatch", "basis"});
  for (const FrameComparison& frame : log.frames()) {
    table.Add({frame.frame, frame.compared, frame.errors,
               frame.first_mismatch == nullptr ? "-" : Describe(*frame.first_mismatch),
               Name(frame.basis)},
              frame.errors > 0 ? Tone::kBad : Tone::kPlain);
  }
  document.AddDigest({std::move(table), ""});
}

// A line of totals, and a row for each that is not equal.
void AddScaleDigest(const ComparisonReport& comparison, ScaleComparison::Subject subject,
                    Document& document) {
  using enum ScaleComparison::Outcome;
  const bool stored = subject == ScaleComparison::Subject::kStoredRange;
  Table table({">layer", "operator", ">tensor", "simulated", stored ? "stored" : "device", ""});
  std::map<ScaleComparison::Outcome, int64_t> counts;
  int64_t total = 0;
  for (const ScaleComparison& scale : comparison.log.scales()) {
    if (scale.subject != subject) continue;
    ++total;
    ++counts[scale.outcome];
    if (scale.outcome == kEqual) continue;
    table.Add({scale.layer->index, scale.layer->op, comparison.program->tensors[scale.tensor].index,
               FormatScale(scale, scale.simulated), FormatScale(scale, scale.reported),
               Name(scale.outcome)},
              scale.outcome == kDifferent ? Tone::kBad : Tone::kPlain);
  }
  if (total == 0) return;
  document.AddDigest(
      {fmt::format("Equal: {} of {}", counts[kEqual], Counted(total, Name(subject)))});
  if (counts[kEqual] < total) document.AddDigest({std::move(table)});
  if (counts[kPlausible] > 0)
    document.AddNote("  plausible: it could be the device's running average, so it is not judged");
  if (stored && counts[kDifferent] > 0)
    document.AddNote(
        "  These can be equal only if the input is what the network was calibrated on.");
  document.AddDigest({""});
}

void AddScaleRows(const FrameLog& log, Document& document) {
  using enum ScaleComparison::Outcome;
  const ScaleComparison* first_wrong = log.first_wrong_scale();
  for (const ScaleComparison& scale : log.scales()) {
    report::Row row{"scale", fmt::format("{} of {}", Name(scale.subject), Describe(*scale.layer))};
    row.status = scale.outcome == kEqual       ? Status::kPass
                 : scale.outcome == kPlausible ? Status::kWarning
                                               : Status::kFail;
    row.result = Name(scale.outcome);
    row.message = fmt::format("Simulated {}, reported {}", FormatScale(scale, scale.simulated),
                              FormatScale(scale, scale.reported));
    row.layer = scale.layer->index;
    row.cells = {int64_t{scale.layer->index}, scale.layer->op};
    if (&scale == first_wrong) {
      document.sections.push_back(
          {row.status, "First wrong " + row.name, {row.message, ""}, document.rows.size()});
    }
    document.rows.push_back(std::move(row));
  }
}

}  // namespace

void AddTranscripts(const Account& account, Document& document) {
  constexpr size_t kWidestReading = 40;  // A longer one does not widen the other lines.
  for (const Account::Transcript& transcript : account.transcripts) {
    size_t digits = 0, width = 0;
    for (const Account::Transcript::Line& line : transcript.lines) {
      digits = std::max(digits, std::to_string(line.number).size());
      width = std::max(width, std::min(line.reading.size(), kWidestReading));
    }
    report::Section section{.title = fmt::format("How {} was read", transcript.file),
                            .role = report::Role::kListing};
    for (const Account::Transcript::Line& line : transcript.lines) {
      section.parts.emplace_back(
          fmt::format("{:>{}}  {:<{}} | {}", line.number, digits, line.reading, width, line.text));
    }
    section.parts.emplace_back("");
    document.sections.push_back(std::move(section));
  }
}

void AddAccount(const Program& program, const Account& account, Document& document) {
  const auto failure = [](const Account::Failure& entry) {
    return fmt::format("{}: {}", entry.location.ToString(), entry.text);
  };
  const auto unread = [](const Account::Item* item) {
    return fmt::format("Not used: {}: {}", item->location.ToString(), item->reason);
  };
  const auto gap = [&](const Gap& entry) {
    return fmt::format(
        "Gap at {}:{}: elements {} to {} of tensor {}{} are missing, and were not compared",
        entry.file, entry.line, entry.first_element, entry.first_element + entry.elements - 1,
        program.tensors[entry.tensor].index,
        document.several_frames ? fmt::format(" in frame {}", entry.frame) : "");
  };
  const report::Section notes{.role = report::Role::kNote};
  AddNoise(account, document);
  AddLines(FirstFew(account.gaps, "more gap", gap),
           {"gap", "gap in a log", Status::kWarning, "gap"}, notes, document);
  AddLines(FirstFew(account.With(Account::Use::kUnread), "more unread item", unread),
           {"unread", "unread evidence", Status::kNoVerdict, "unread"}, notes, document);
  AddLines(FirstFew(account.failures, "more line", failure),
           {"failure", "failure of the device", Status::kNoVerdict, "device failed"},
           {Status::kNoVerdict, "The device reported a failure"}, document);
}

void AddFrameLog(const ComparisonReport& comparison, Document& document) {
  using enum ScaleComparison::Subject;
  const FrameLog& log = comparison.log;
  if (comparison.frames > 1 && !log.frames().empty()) AddFrameDigest(log, document);
  for (const auto subject : {kScale, kRange, kStoredRange})
    AddScaleDigest(comparison, subject, document);
  AddScaleRows(log, document);
  AddWarnings(log.doubts(), document);
}

}  // namespace bittrue
