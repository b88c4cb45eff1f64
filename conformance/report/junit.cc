#include <fmt/core.h>

#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "conformance/report/table.h"
#include "conformance/report/writers.h"

namespace bittrue::report {
namespace {

// JUnit has no warning, and one that passed would not be seen.
std::string ElementFor(Status status) {
  switch (status) {
    case Status::kPass:
    case Status::kNote:
      return "system-out";
    case Status::kSkipped:
    case Status::kWarning:
      return "skipped";
    case Status::kNoVerdict:
      return "error";
    case Status::kInherited:
    case Status::kFail:
      break;
  }
  return "failure";
}

void Set(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name) = Legible(value).c_str();
}

// The case that carries the verdict, so that a run fails even where none of its rows does.
Row VerdictCase(const Document& document) {
  Row row{"", "verdict", document.status, document.verdict, document.summary};
  const std::vector<const Section*> findings = document.With(Role::kFinding);
  if (document.status > Status::kNote && !findings.empty())
    row.message = fmt::format("{}. {}", findings[0]->title, document.summary);
  for (const Role role : {Role::kListing, Role::kFinding}) {
    for (const Section* section : document.With(role)) {
      row.details.push_back(section->title);
      for (const std::string& line : section->Lines()) row.details.push_back("  " + line);
    }
  }
  for (std::string& note : document.Notes()) row.details.push_back(std::move(note));
  return row;
}

void AddProperty(pugi::xml_node properties, std::string_view name, std::string_view value) {
  const pugi::xml_node property = properties.append_child("property");
  Set(property, "name", name);
  Set(property, "value", value);
}

void AddOutcome(const Document& document, const Row& row, pugi::xml_node test) {
  const std::string element = ElementFor(row.status);
  const std::string message = row.result + (row.message.empty() ? "" : ": " + row.message);
  pugi::xml_node outcome = test.append_child(element.c_str());
  if (element != "system-out") Set(outcome, "message", message);
  if (element == "failure" || element == "error") Set(outcome, "type", row.result);
  // GitLab shows the body and not the message, so the body repeats it.
  std::string text = Legible(message);
  for (const std::string& line : row.details) text += "\n" + Legible(line);
  for (const Difference& difference :
       row.views.empty() ? std::vector<Difference>() : row.views[0].first) {
    text += fmt::format("\n  {}: expected {}, actual {}", FormatPlace(document, difference),
                        bittrue::Format(difference.expected), bittrue::Format(difference.actual));
  }
  outcome.text() = text.c_str();
}

}  // namespace

std::string Junit(const Document& document) {
  pugi::xml_document xml;
  pugi::xml_node declaration = xml.append_child(pugi::node_declaration);
  Set(declaration, "version", "1.0");
  Set(declaration, "encoding", "UTF-8");
  const std::string name = fmt::format("{} {}", document.command, document.subject);
  pugi::xml_node root = xml.append_child("testsuites"), suite = root.append_child("testsuite");
  Set(root, "name", "bittrue");
  Set(suite, "name", name);
  const pugi::xml_node properties = suite.append_child("properties");
  AddProperty(properties, "schema", "1");
  for (const auto& [fact, value] : document.facts) AddProperty(properties, fact, value);

  std::vector<Row> cases = document.rows;
  cases.insert(cases.begin(), VerdictCase(document));
  std::map<std::string, int> name_uses, counts;
  double seconds = 0;
  for (const Row& row : cases) {
    const pugi::xml_node test = suite.append_child("testcase");
    // GitLab shows the class as the suite, and keeps only one case of each name.
    Set(test, "classname", name);
    const int uses = ++name_uses[Legible(row.name)];
    Set(test, "name", uses == 1 ? row.name : fmt::format("{} #{}", row.name, uses));
    Set(test, "time", fmt::format("{:.3f}", row.seconds));
    AddOutcome(document, row, test);
    seconds += row.seconds;
    ++counts[ElementFor(row.status)];
  }
  for (const pugi::xml_node& node : {root, suite}) {
    Set(node, "tests", std::to_string(cases.size()));
    Set(node, "failures", std::to_string(counts["failure"]));
    Set(node, "errors", std::to_string(counts["error"]));
    Set(node, "skipped", std::to_string(counts["skipped"]));
    Set(node, "time", fmt::format("{:.3f}", seconds));
  }
  std::ostringstream text;
  xml.save(text, "  ");
  return text.str();
}

}  // namespace bittrue::report
