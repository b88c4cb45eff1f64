#include "conformance/report/explanation.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "conformance/report/json_text.h"

namespace bittrue {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kListedTerms = 36;

std::string Place(const std::vector<int>& coordinates) {
  return fmt::format("[{}]", fmt::join(coordinates, ", "));
}

std::string WorkingText(const Working& working, bool all_terms, const TextStyle& style) {
  Table terms({"input at", ">stored", ">less zero point", ">weight", ">product"});
  const size_t listed =
      all_terms ? working.terms.size() : std::min(working.terms.size(), kListedTerms);
  for (const Working::Term& term : std::span(working.terms).first(listed)) {
    terms.Add({Place(term.coordinates), std::to_string(term.stored), std::to_string(term.value),
               std::to_string(term.weight), std::to_string(term.value * term.weight)});
  }
  std::string text = working.coordinates.empty() ? "" : Place(working.coordinates) + ":\n";
  text += terms.Render(style);
  if (listed < working.terms.size())
    text += fmt::format("  and {} more; --all lists them\n", working.terms.size() - listed);
  if (working.padded_terms > 0)
    text += fmt::format("  The padding holds {} more, which add nothing\n", working.padded_terms);
  Table lines({"step", ">value", ""});
  for (Working::Line line : working.lines) {
    std::replace(line.key.begin(), line.key.end(), '_', ' ');
    lines.Add({line.key, std::to_string(line.value), line.how});
  }
  text += "\n" + lines.Render(style);
  std::vector<std::string> others;
  others.reserve(working.other_roundings.size());
  for (const auto& [name, value] : working.other_roundings)
    others.push_back(fmt::format("{} {}", name, value));
  if (!others.empty())
    text += fmt::format("  The rounding is {}. Others give: {}\n", working.rounding,
                        Join(others, ", "));
  return text + "\n";
}

}  // namespace

std::string ExplanationText(const ExplainedValue& value, bool all_terms, const TextStyle& style) {
  std::string text = fmt::format("{}, output {}, frame {}\n\n", Printable(Describe(*value.layer)),
                                 Place(value.coordinates), value.frame);
  for (const Working& working : value.workings) text += WorkingText(working, all_terms, style);
  return text + fmt::format(
                    "Result: {}{}{}\n", value.value,
                    value.sequel.empty() ? "" : ", after " + value.sequel,
                    value.layer->basis == Basis::kAssumed ? ". This rests on an assumed rule" : "");
}

std::string ExplanationJson(const ExplainedValue& value) {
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
  const Json json = {
      {"schema", 1},           {"index", value.layer->index},
      {"op", value.layer->op}, {"basis", Name(value.layer->basis)},
      {"frame", value.frame},  {"coordinates", value.coordinates},
      {"workings", workings},  {"then", value.sequel.empty() ? Json() : Json(value.sequel)},
      {"value", value.value}};
  return JsonText(json);
}

}  // namespace bittrue
