// A program's commands and options, flattened for the manual page and for shells.
#pragma once

#include <sstream>

#include "tools/cli/command.h"

namespace bittrue::cli {

struct ListedOption {
  std::vector<std::string> flags;  // None for a positional argument.
  const Option* option;

  bool takes_value() const { return !std::holds_alternative<bool*>(option->target); }
  std::vector<std::string> choices() const {
    const auto* choice = std::get_if<Choice>(&option->target);
    return choice == nullptr ? std::vector<std::string>() : choice->words;
  }
};

struct ListedCommand {
  std::string path;  // "bittrue suite run"
  const Command* command;
  std::vector<ListedOption> options;
};

// The command, and then all below it.
inline std::vector<ListedCommand> ListCommands(const Command& command,
                                               const std::string& prefix = "") {
  std::vector<ListedCommand> all = {{prefix + command.name, &command}};
  for (const Options& options : command.options) {
    for (const Option& option : options) {
      ListedOption& listed = all[0].options.emplace_back(ListedOption{{}, &option});
      std::istringstream names(option.names);
      for (std::string name; std::getline(names, name, ',');) {
        if (name.starts_with('-')) listed.flags.push_back(name);
      }
    }
  }
  for (const Command& subcommand : command.subcommands) {
    const std::vector<ListedCommand> below = ListCommands(subcommand, all[0].path + " ");
    all.insert(all.end(), below.begin(), below.end());
  }
  return all;
}

}  // namespace bittrue::cli
