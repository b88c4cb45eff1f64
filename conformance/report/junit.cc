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

class Suite {
 public:
  Suite(const Document& document, pugi::xml_node root)
      : document_(document),
        name_(fmt::format("{} {}", document.command, document.subject)),
        root_(root),
        node_(root.append_child("testsuite")) {
    Set(root_, "name", "bittrue");
    Set(node_, "name", name_);
    pugi::xml_node properties = node_.append_child("properties");
    const auto add = [&](std::string_view name, std::string_view value) {
      const pugi::xml_node property = properties.append_child("property");
      Set(property, "name", name);
      Set(property, "value", value);
    };
    add("schema", "1");
    for (const auto& [name, value] : document.facts) add(name, value);
  }

  void Add(const Row& row) {
    pugi::xml_node test = node_.append_child("testcase");
    // GitLab shows the class as the suite, and keeps only one case of each name.
    Set(test, "classname", name_);
    const int uses = ++name_uses_[Legible(row.name)];
    Set(test, "name", uses == 1 ? row.name : fmt::format("{} #{}", row.name, uses));
    Set(test, "time", fmt::format("{:.3f}", row.seconds));
    seconds_ += row.seconds;

    const std::string element = ElementFor(row.status);
    const std::string message = row.result + (row.message.empty() ? "" : ": " + row.message);
    pugi::xml_node outcome = test.append_child(element.c_str());
    if (element != "system-out") Set(outcome, "message", message);
    if (element == "failure" || element == "error") Set(outcome, "type", row.result);
    // GitLab shows the body and not the message, so the body repeats it.
    outcome.text() = (Legible(message) + Details(row)).c_str();
    ++counts_[element];
    ++tests_;
  }

  void Finish() {
    for (const pugi::xml_node& node : {root_, node_}) {
      Set(node, "tests", std::to_string(tests_));
      Set(node, "failures", std::to_string(counts_["failure"]));
      Set(node, "errors", std::to_string(counts_["error"]));
      Set(node, "skipped", std::to_string(counts_["skipped"]));
      Set(node, "time", fmt::format("{:.3f}", seconds_));
    }
  }

 private:
  std::string Details(const Row& row) const {
    std::string text;
    for (const std::string& line : row.details) text += "\n" + Legible(line);
    if (row.views.empty()) return text;
    for (const Difference& difference : row.views[0].first) {
      text += fmt::format("\n  {}: expected {}, actual {}", FormatPlace(document_, difference),
                          bittrue::Format(difference.expected), bittrue::Format(difference.actual));
    }
    return text;
  }

  const Document& document_;
  std::string name_;
  pugi::xml_node root_, node_;
  std::map<std::string, int> name_uses_, counts_;
  int tests_ = 0;
  double seconds_ = 0;
};

}  // namespace

std::string Junit(const Document& document) {
  pugi::xml_document xml;
  pugi::xml_node declaration = xml.append_child(pugi::node_declaration);
  Set(declaration, "version", "1.0");
  Set(declaration, "encoding", "UTF-8");
  Suite suite(document, xml.append_child("testsuites"));
  suite.Add(VerdictCase(document));
  for (const Row& row : document.rows) suite.Add(row);
  suite.Finish();
  std::ostringstream text;
  xml.save(text, "  ");
  return text.str();
}

}  // namespace bittrue::report
