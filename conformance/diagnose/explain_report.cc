#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "conformance/diagnose/report.h"
#include "conformance/report/json_parts.h"

namespace bittrue {
namespace {

using report::Json;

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
