// Prints tools/python/bittrue/options.py from the table of options.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "tools/api/commands/option_table.h"

namespace bittrue::commands {
namespace {

std::string Literal(const std::vector<std::string>& words) {
  return "Literal[\"" + Join(words, "\", \"") + "\"]";
}

// One item stands for a list of it.
std::string PythonType(const Option& option) {
  if (!option.python_type.empty()) return std::string(option.python_type);
  if (!option.words.empty()) return Literal(option.choices());
  const bool list = option.is_list();
  switch (option.type()) {
    case ValueType::kSwitch:
      return "bool";
    case ValueType::kInteger:
    case ValueType::kUnsigned:
      return list ? "int | Sequence[int]" : "int";
    case ValueType::kReal:
      return list ? "float | Sequence[float]" : "float";
    case ValueType::kText:
      return option.has(kPath) ? (list ? "Files" : "File") : (list ? "Texts" : "str");
    case ValueType::kSize:
      return "int | str";
    case ValueType::kShape:
      return "Sequence[Sequence[int]]";
    case ValueType::kFileByFormat:
      return "dict[Format, File]";
    case ValueType::kArray:
      break;
  }
  return "object";
}

struct TypedDict {
  std::string name;
  std::set<std::string> fields;  // With those of its bases.
};

struct PythonModule {
  // It derives from the earlier classes whose fields it has.
  template <class Request>
  void PrintClass(const std::string& name) {
    Request request;
    TypedDict own{name};
    std::vector<std::pair<std::string, Option>> rows;
    for (const Option& option : OptionsOf(request)) {
      if (option.keyword.empty()) continue;
      if (option.has(kPath)) path_keywords.emplace(option.keyword);
      if (option.has(kUnlisted)) continue;
      rows.emplace_back(fmt::format("{}: {}", option.keyword, PythonType(option)), option);
      own.fields.insert(rows.back().first);
    }
    std::vector<std::string> bases;
    std::set<std::string> inherited;
    for (auto base = classes.rbegin(); base != classes.rend(); ++base) {
      if (!std::ranges::includes(own.fields, base->fields) ||
          std::ranges::includes(inherited, base->fields))
        continue;
      bases.insert(bases.begin(), base->name);
      inherited.insert(base->fields.begin(), base->fields.end());
    }
    fmt::print("\n\nclass {}({}, total=False):\n", name,
               bases.empty() ? "TypedDict" : Join(bases, ", "));
    for (const auto& [field, option] : rows) {
      if (inherited.contains(field)) continue;
      fmt::print("    # {}.\n    {}{}\n", option.help, field,
                 option.names.empty() ? "" : "  # " + option.name());
    }
    classes.push_back(std::move(own));
  }

  std::vector<TypedDict> classes;
  std::set<std::string> path_keywords;
};

void PrintModule() {
  std::vector<std::string> formats;
  for (api::ReportOptions reports; const Option& option : OptionsOf(reports)) {
    if (option.keyword.empty()) formats.push_back(option.name().substr(2));
  }
  fmt::print(
      R"("""Keyword options. `make docs` writes this from tools/api/commands/option_table.cc."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Literal, TypeAlias, TypedDict

File: TypeAlias = str | PathLike[str]
Files: TypeAlias = File | Sequence[File]
Texts: TypeAlias = str | Sequence[str]
Progress: TypeAlias = Callable[[int, int], object]
Format: TypeAlias = {}
)",
      Literal(formats));
  PythonModule file;
  file.PrintClass<api::ModelOptions>("ModelOptions");
  file.PrintClass<api::InputOptions>("ImageOptions");
  file.PrintClass<api::ReportOptions>("ReportOptions");
  file.PrintClass<api::JudgingOptions>("JudgingOptions");
  file.PrintClass<api::CompareRequest>("CompareOptions");
  file.PrintClass<api::VerifyRequest>("VerifyOptions");
  file.PrintClass<api::CheckRequest>("CheckOptions");
  file.PrintClass<api::AccuracyRequest>("AccuracyOptions");
  file.PrintClass<api::SuiteRequest>("SuiteOptions");
  fmt::print("\n\n# Those that name files or folders.\nPATH_KEYWORDS = (\n");
  for (const std::string& keyword : file.path_keywords) fmt::print("    \"{}\",\n", keyword);
  fmt::print(")\n");
}

}  // namespace
}  // namespace bittrue::commands

int main() { bittrue::commands::PrintModule(); }
