// The text of --help: what a command is for and its examples, and then its options by use.
#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "tools/cli/command.h"
#include "tools/cli/introductions.h"

namespace bittrue::cli {
namespace {

constexpr size_t kLineWidth = 100, kTextColumn = 28;

// Appends the words to `line`. Further lines are indented as far as it was long.
std::string Wrapped(std::string line, std::string_view words) {
  const size_t indent = line.size();
  std::string text;
  for (const std::string_view word : SplitAt(words, " ")) {
    if (line.size() > indent && line.size() + 1 + word.size() > kLineWidth)
      text += std::exchange(line, std::string(indent, ' ')) + "\n";
    if (line.size() > indent) line += ' ';
    line += word;
  }
  return text + line + "\n";
}

std::string Entry(const std::string& name, std::string_view help) {
  const std::string head = "  " + name;
  return head.size() + 2 > kTextColumn ? head + "\n" + Wrapped(std::string(kTextColumn, ' '), help)
                                       : Wrapped(fmt::format("{:<{}}", head, kTextColumn), help);
}

std::string Entry(const Option& option) {
  const std::vector<std::string> flags = option.flags();
  if (flags.empty()) return Entry(option.name(), option.help);
  const std::string value = ValueName(option);
  return Entry(
      Join(flags, ", ") + (value.empty() ? "" : " " + value),
      fmt::format("{}{}", option.help, option.has(commands::kRequired) ? " (required)" : ""));
}

std::string OptionSections(const commands::Options& options, std::string_view common) {
  std::vector<std::pair<std::string_view, std::string>> sections = {
      {"Arguments", ""}, {"Common options", ""}, {common.empty() ? "Options" : "More options", ""}};
  std::vector<const Option*> listed;
  for (const std::string_view flag : SplitAt(common, " ")) {
    const auto option = std::ranges::find_if(
        options, [&](const Option& one) { return std::ranges::count(one.flags(), flag) > 0; });
    Require(option != options.end(), "the help lists {}, which is no option", flag);
    sections[1].second += Entry(*listed.emplace_back(&*option));
  }
  for (const Option& option : options) {
    if (std::ranges::count(listed, &option) > 0) continue;
    const std::string_view title = option.flags().empty() ? sections[0].first
                                   : option.group.empty() ? sections[2].first
                                                          : option.group;
    auto section = std::ranges::find(sections, title, [](const auto& one) { return one.first; });
    if (section == sections.end()) section = sections.insert(section, {title, ""});
    section->second += Entry(option);
  }
  std::string text;
  for (const auto& [title, entries] : sections) {
    if (!entries.empty()) text += fmt::format("\n{}:\n{}", title, entries);
  }
  return text;
}

}  // namespace

std::string ValueName(const Option& option) {
  using enum commands::ValueType;
  const commands::ValueType type = option.type();
  if (type == kSwitch) return "";
  if (!option.words.empty()) return Join(option.choices(), "|");
  const std::string name = option.has(commands::kPath) || type == kFileByFormat ? "PATH"
                           : type == kText                                      ? "TEXT"
                           : type == kSize                                      ? "SIZE"
                           : type == kShape                                     ? "SHAPE"
                           : type == kReal                                      ? "NUMBER"
                                                                                : "N";
  return option.has(commands::kOptionalValue) ? "[" + name + "]"
         : option.has(commands::kManyWords)   ? name + "..."
                                              : name;
}

std::string Usage(const std::string& path, const Command& command) {
  std::string usage = path + (command.subcommands.empty() ? "" : " COMMAND");
  for (const Option& option : command.options) {
    if (option.flags().empty()) usage += " " + option.name() + (option.is_list() ? "..." : "");
  }
  return usage;
}

std::string Help(const std::string& path, const Command& command) {
  const Introduction& introduction = IntroductionOf(path);
  std::string text = fmt::format("{}.\n", introduction.summary);
  if (!introduction.details.empty()) text += Wrapped("", introduction.details);
  text += fmt::format("\nUsage: {} [OPTIONS]\n", Usage(path, command));
  if (!introduction.examples.empty()) text += "\nExamples:\n";
  for (const auto& [purpose, words] : introduction.examples)
    text += fmt::format("  # {}\n  bittrue {}\n", purpose, words);
  if (!command.subcommands.empty()) text += "\nCommands:\n";
  for (const Command& below : command.subcommands)
    text +=
        fmt::format("  {:<13}{}\n", below.name, IntroductionOf(path + " " + below.name).summary);
  text += OptionSections(command.options, introduction.common_options);
  if (path == "bittrue") text += "\nOptions:\n" + Entry("--version", "Print the release");
  text += "\nExit status:\n";
  for (size_t status = 0; status < kExitStatuses.size(); ++status)
    text += fmt::format("  {}  {}\n", status, kExitStatuses[status]);
  return text;
}

}  // namespace bittrue::cli
