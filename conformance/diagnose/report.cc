#include "conformance/diagnose/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "conformance/compare/report.h"
#include "conformance/diagnose/diagnosis.h"
#include "conformance/report/json_parts.h"

namespace bittrue {
namespace {

using report::Document;
using report::Json;
using report::Status;

Json CausesJson(const Diagnosis& diagnosis) {
  Json list = Json::array();
  for (const Cause& cause : diagnosis.causes) {
    list.push_back({{"id", cause.id},
                    {"layers", cause.layers},
                    {"confirmed", cause.confirmed},
                    {"standing", Standing(cause)},
                    {"summary", cause.summary},
                    {"advice", cause.advice},
                    {"hints", cause.hints},
                    {"alternatives", cause.alternatives},
                    {"runtimes", cause.runtimes}});
  }
  return list;
}

Json EffectsJson(const Diagnosis& diagnosis) {
  constexpr std::array kSources = {"dumped", "simulated", "unknown"};
  Json list = Json::array();
  for (const OutputEffect& effect : diagnosis.effects) {
    Json& json = list.emplace_back(
        Json{{"output", effect.output}, {"source", kSources[static_cast<size_t>(effect.source)]}});
    if (effect.source == OutputEffect::Source::kUnknown) continue;
    json.update({{"elements", effect.elements},
                 {"errors", effect.errors},
                 {"max_abs", report::Magnitude(effect.max_abs)}});
    if (effect.top_changes)
      json.update({{"top_changes", *effect.top_changes},
                   {"expected_top", effect.expected_top},
                   {"actual_top", effect.actual_top}});
  }
  return list;
}

// Names the cause in the rows of its layers, and points its section at the first that is wrong.
void MarkRows(const Cause& cause, const std::multimap<int, size_t>& rows_by_layer,
              report::Section& section, Document& document) {
  const size_t column = document.FindColumn("cause").value_or(0);
  for (const int layer : cause.layers) {
    const std::string title = CauseTitle({cause.id, {layer}, cause.confirmed});
    for (auto [at, end] = rows_by_layer.equal_range(layer); at != end; ++at) {
      report::Row& row = document.rows[at->second];
      if (row.status >= Status::kInherited)
        section.row = std::min(section.row.value_or(at->second), at->second);
      row.details.insert(row.details.begin(), title);
      row.cells.resize(document.columns.size());
      const std::string earlier = report::Format(row.cells[column]);
      row.cells[column] = fmt::format("{}{}{}{}", earlier, earlier.empty() ? "" : ", ", cause.id,
                                      Standing(cause) == "possible" ? " (possible)" : "");
    }
  }
}

void AddDiagnosis(const Diagnosis& diagnosis, Document& document) {
  constexpr size_t kEffectsInSummary = 3;
  std::multimap<int, size_t> rows_by_layer;
  for (size_t i = 0; i < document.rows.size(); ++i) {
    if (const std::optional<int> layer = document.rows[i].layer) rows_by_layer.emplace(*layer, i);
  }
  for (const Cause& cause : diagnosis.causes) {
    const Status status = document.status == Status::kPass || cause.healthy ? Status::kNote
                          : cause.confirmed                                 ? Status::kFail
                                                                            : Status::kWarning;
    const std::vector<std::string> lines = CauseLines(cause);
    report::Section section{status, CauseTitle(cause), {lines.begin(), lines.end()}};
    section.urgency = 1;
    MarkRows(cause, rows_by_layer, section, document);
    document.sections.push_back(std::move(section));
  }
  for (size_t k = 0; k < diagnosis.effects.size(); ++k) {
    const std::string sentence = Describe(diagnosis.effects[k]) + ".";
    if (k < kEffectsInSummary) {
      document.summary += " " + sentence;
      document.AddDigest({sentence});
    } else {
      document.AddNote(sentence);
    }
  }
}

// For the layers that no cause blames.
std::map<int, std::string> Excuses(const Diagnosis& diagnosis) {
  std::map<int, std::string> excuses;
  std::set<int> blamed;
  for (const Cause& cause : diagnosis.causes) {
    if (cause.healthy) {
      for (const int layer : cause.layers) excuses.emplace(layer, "another runtime");
    } else if (cause.excuses.empty() || cause.id == "unknown") {
      for (const int layer : cause.layers) {
        if (!cause.excuses.contains(layer)) blamed.insert(layer);
      }
    }
    excuses.insert(cause.excuses.begin(), cause.excuses.end());
  }
  for (const int layer : blamed) excuses.erase(layer);
  return excuses;
}

Json SidesJson(const Diagnosis& diagnosis) {
  Json list = Json::array();
  for (const Side& side : diagnosis.sides)
    list.push_back({{"dumps", side.dumps}, {"arithmetics", side.arithmetics}});
  return list;
}

void AddSides(const std::vector<Side>& sides, Document& document) {
  report::Section section{Status::kNote, "The arithmetic of each side"};
  for (const Side& side : sides) {
    section.parts.emplace_back(fmt::format(
        "{}: {}", Join(side.dumps, ", "),
        side.arithmetics.empty()
            ? "no arithmetic is shown to fit. To learn why, compare it alone, without --against"
            : "fits " + Join(side.arithmetics, ", ")));
  }
  section.urgency = 1;
  if (!sides.empty()) document.sections.push_back(std::move(section));
}

// The arithmetics of a sound runtime that is all that sets the device apart, if there is one.
std::vector<std::string> HealthyRuntimes(const DiagnosedComparison& diagnosed) {
  const ComparisonReport& comparison = diagnosed.comparison;
  std::vector<Cause> causes = diagnosed.diagnosis.causes;
  std::erase_if(causes, [](const Cause& cause) { return cause.id == "dump-layout"; });
  const bool alone = causes.size() == 1 && causes[0].healthy && comparison.hazards.empty() &&
                     comparison.account.failures.empty() && comparison.arena.empty();
  return alone && std::ranges::count(comparison.account.items, Account::Use::kUnread,
                                     &Account::Item::use) == 0
             ? causes[0].runtimes
             : std::vector<std::string>();
}

void PutRuntimeFirst(const std::vector<std::string>& runtimes, const ComparisonReport& comparison,
                     Document& document) {
  report::Section section{
      Status::kNote,
      fmt::format("The {} computes as {} does",
                  comparison.judged == Judged::kSecondModel ? "compiled model" : "device",
                  runtimes[0]),
      {"Every value that was compared is that runtime's, so nothing shows a fault.",
       fmt::format("The verdict is a mismatch only because the simulation was of {}, which rounds "
                   "in another way.",
                   comparison.program->arithmetic),
       {"To compare with that runtime, add --arithmetic " + runtimes[0], Tone::kGood}}};
  if (runtimes.size() > 1) {
    section.parts.emplace_back(
        fmt::format("These fit too: {}. `bittrue arithmetics` says what each is.",
                    Join({runtimes.begin() + 1, runtimes.end()}, ", ")));
  }
  section.parts.emplace_back("");
  section.urgency = 3;
  document.sections.insert(document.sections.begin(), std::move(section));
}

constexpr size_t kListedTerms = 36;

std::string Place(const std::vector<int>& coordinates) {
  return fmt::format("[{}]", fmt::join(coordinates, ", "));
}

std::vector<report::Part> WorkingParts(const Working& working, bool all_terms) {
  Table terms({"input at", ">stored", ">less zero point", ">weight", ">product"});
  const size_t listed =
      all_terms ? working.terms.size() : std::min(working.terms.size(), kListedTerms);
  for (const Working::Term& term : std::span(working.terms).first(listed)) {
    terms.Add(
        {Place(term.coordinates), term.stored, term.value, term.weight, term.value * term.weight});
  }
  std::vector<report::Part> parts;
  if (!working.coordinates.empty()) parts.emplace_back(Place(working.coordinates) + ":");
  parts.emplace_back(std::move(terms));
  if (listed < working.terms.size())
    parts.emplace_back(
        fmt::format("  and {} more; --all lists them", working.terms.size() - listed));
  if (working.padded_terms > 0)
    parts.emplace_back(
        fmt::format("  The padding holds {} more, which add nothing", working.padded_terms));
  Table lines({"step", ">value", ""});
  for (Working::Line line : working.lines) {
    std::replace(line.key.begin(), line.key.end(), '_', ' ');
    lines.Add({line.key, line.value, line.how});
  }
  parts.insert(parts.end(), {"", std::move(lines)});
  std::vector<std::string> others;
  others.reserve(working.other_roundings.size());
  for (const auto& [name, value] : working.other_roundings)
    others.push_back(fmt::format("{} {}", name, value));
  if (!others.empty()) {
    parts.emplace_back(
        fmt::format("  The rounding is {}. Others give: {}", working.rounding, Join(others, ", ")));
  }
  parts.emplace_back("");
  return parts;
}

}  // namespace

std::string Standing(const Cause& cause) {
  return cause.confirmed ? "confirmed" : cause.id == "unknown" ? "unexplained" : "possible";
}

std::string Describe(const OutputEffect& effect) {
  using enum OutputEffect::Source;
  if (effect.source == kUnknown)
    return fmt::format("Output {} was not wholly seen, and cannot be worked out", effect.output);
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

std::string CauseTitle(const Cause& cause) {
  const std::string place =
      cause.layers.empty() ? "" : " in " + FormatRanges("layer", cause.layers);
  return cause.id == "unknown" ? "Cause: unexplained" + place
                               : fmt::format("Cause: {}{} ({})", cause.id, place, Standing(cause));
}

std::vector<std::string> CauseLines(const Cause& cause) {
  std::vector<std::string> lines = {fmt::format("What: {}.", cause.summary)};
  if (!cause.runtimes.empty() && cause.id != "runtime-arithmetic")
    lines.push_back(fmt::format("This is the arithmetic of {}.", Join(cause.runtimes, ", ")));
  if (!cause.alternatives.empty())
    lines.push_back(
        fmt::format("The same values would come from: {}.", Join(cause.alternatives, ", ")));
  for (const std::string& hint : cause.hints) lines.push_back(fmt::format("Hint: {}.", hint));
  lines.push_back(cause.advice);
  return lines;
}

Json ToJson(const DiagnosedComparison& diagnosed) {
  Json json = ToJson(diagnosed.comparison);
  json["runtimes"] = HealthyRuntimes(diagnosed);
  json["causes"] = CausesJson(diagnosed.diagnosis);
  json["effects"] = EffectsJson(diagnosed.diagnosis);
  json["sides"] = SidesJson(diagnosed.diagnosis);
  return json;
}

Document ToDocument(const DiagnosedComparison& diagnosed) {
  const std::vector<std::string> runtimes = HealthyRuntimes(diagnosed);
  const auto add_causes = [&](Document& document) {
    AddDiagnosis(diagnosed.diagnosis, document);
    AddSides(diagnosed.diagnosis.sides, document);
    if (!runtimes.empty()) PutRuntimeFirst(runtimes, diagnosed.comparison, document);
  };
  return ToDocument(
      diagnosed.comparison,
      {Excuses(diagnosed.diagnosis),
       runtimes.empty() ? "" : fmt::format(" All of them fit --arithmetic {}.", runtimes[0]),
       add_causes});
}

report::Document ToDocument(const ExplainedValue& value, bool all_terms) {
  report::Document document;
  document.AddDigest({fmt::format("{}, output {}, frame {}", Describe(*value.layer),
                                  Place(value.coordinates), value.frame),
                      ""});
  for (const Working& working : value.workings)
    document.AddDigest(WorkingParts(working, all_terms));
  document.AddDigest({fmt::format(
      "Result: {}{}{}", value.value, value.post_op.empty() ? "" : ", after " + value.post_op,
      value.layer->basis == Basis::kAssumed ? ". This rests on an assumed rule" : "")});
  return document;
}

Json ToJson(const ExplainedValue& value) {
  Json workings = Json::array();
  for (const Working& working : value.workings) {
    Json json = {
        {"coordinates", working.coordinates.empty() ? value.coordinates : working.coordinates},
        {"window", Json::array()},
        {"padded", working.padded_terms}};
    for (const Working::Term& term : working.terms) {
      json["window"].push_back({{"coordinates", term.coordinates},
                                {"stored", term.stored},
                                {"value", term.value},
                                {"weight", term.weight}});
    }
    for (const Working::Line& line : working.lines) json[line.key] = line.value;
    if (!working.rounding.empty()) json["rounding"] = working.rounding;
    for (const auto& [name, other] : working.other_roundings) json["other_roundings"][name] = other;
    workings.push_back(json);
  }
  return {{"schema", 1},           {"index", value.layer->index},
          {"op", value.layer->op}, {"basis", Name(value.layer->basis)},
          {"frame", value.frame},  {"coordinates", value.coordinates},
          {"workings", workings},  {"then", value.post_op.empty() ? Json() : Json(value.post_op)},
          {"value", value.value}};
}

}  // namespace bittrue
