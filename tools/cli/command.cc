#include "tools/cli/command.h"

#include <CLI/CLI.hpp>
#include <cctype>
#include <span>
#include <sstream>

#include "base/error.h"
#include "base/lines.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

struct OptionAdder {
  CLI::App& app;
  const std::string& names;
  const std::string& help;

  CLI::Option* operator()(bool* target) const { return app.add_flag(names, *target, help); }
  template <class Value>
  CLI::Option* operator()(Value* target) const {
    return app.add_option(names, *target, help);
  }
  template <class Value>
  CLI::Option* operator()(std::vector<Value>* target) const {
    CLI::Option* option = app.add_option(names, *target, help);
    if constexpr (std::is_arithmetic_v<Value>) option->delimiter(',');
    return option->get_positional() ? option : option->allow_extra_args(false);
  }
  CLI::Option* operator()(const Words& words) const {
    return app.add_option(names, *words.target, help);
  }
  CLI::Option* operator()(const OptionalFile& file) const {
    const auto store = [file](const std::string& name) { *file.target = name; };
    return app.add_option_function<std::string>(names, store, help)->expected(0, 1);
  }
  CLI::Option* operator()(const Parsed& parsed) const {
    if (!parsed.repeats) return app.add_option_function<std::string>(names, parsed.store, help);
    const auto store = [parsed](const std::vector<std::string>& words) {
      for (const std::string& word : words) parsed.store(word);
    };
    return app.add_option_function<std::vector<std::string>>(names, store, help)
        ->allow_extra_args(false);
  }
  CLI::Option* operator()(const Choice& choice) const {
    return app.add_option(names, *choice.target, help)
        ->transform(CLI::IsMember(choice.words, CLI::ignore_case));
  }
};

void Declare(CLI::App& app, const Command& command, std::span<const char* const> words,
             const Command*& chosen) {
  for (const Options& options : command.options) {
    for (const Option& option : options) {
      CLI::Option* added = std::visit(OptionAdder{app, option.names, option.help}, option.target);
      added->required(option.required);
      added->check([&app](const std::string& value) {
        // As in `--junit $UNSET --json`.
        const std::string name = value.substr(0, value.find('='));
        const bool is_option = name.starts_with("--") && app.get_option_no_throw(name) != nullptr;
        return is_option ? "expected a value, found the option " + name : "";
      });
      if (option.range) added->check(CLI::Range(option.range->first, option.range->second));
      if (!option.group.empty()) added->group(option.group);
    }
  }
  if (command.run) app.callback([&] { chosen = &command; });
  if (!command.subcommands.empty()) app.require_subcommand(1);
  for (const Command& subcommand : command.subcommands) {
    CLI::App& added = *app.add_subcommand(subcommand.name, subcommand.help);
    // Declaring every command's options would take milliseconds.
    if (std::find(words.begin(), words.end(), subcommand.name) != words.end())
      Declare(added, subcommand, words, chosen);
  }
}

// An empty value, as from an unset variable, would turn a check off. The library takes it for none,
// and gives `--baseline=` the next word.
void RequireValues(std::span<const char* const> words) {
  std::string_view option;
  for (const std::string_view word : words) {
    std::string_view value = word;
    if (word.starts_with('-')) {
      option = word.substr(0, word.find('='));
      if (option == word) continue;
      value.remove_prefix(option.size() + 1);
    }
    Require(!Trimmed(value, " \t\r\n,").empty(), "expected a value{}, found an empty one",
            option.empty() ? "" : fmt::format(" after {}", option));
  }
}

// The library would print the stray words, which may be a command's and hold a token.
void RefuseExtras(const CLI::App& app, std::span<const char* const> words) {
  Require(std::ranges::none_of(words,
                               [](std::string_view word) { return word.starts_with("--device"); }),
          "some words or options were not expected. Put the whole command of --device in quotes, "
          "and see --help");
  // What follows the first unknown option may be its value, whatever it looks like.
  for (const std::string& word : app.remaining(true)) {
    if (word.size() < 2 || word[0] != '-' || word == "--") continue;
    const auto end = std::ranges::find_if(
        word, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '_'; });
    const std::string name(word.begin(), end);
    Fail("the option {} was not expected; see --help",
         name.substr(0, word[1] == '-' ? name.size() : 2));
  }
  Fail("some words were not expected, since the command takes fewer; see --help");
}

}  // namespace

ExitStatus Dispatch(const Command& program, const std::string& version, int argc,
                    const char* const* argv) {
  CLI::App app(program.help, program.name);
  app.set_version_flag("--version", version);
  app.footer(std::string("Exit status: ") + kExitStatuses);
  const Command* chosen = nullptr;
  const std::span words = std::span(argv, argc).subspan(argc > 0 ? 1 : 0);
  RequireValues(words);
  Declare(app, program, words, chosen);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr) RefuseExtras(app, words);
    std::ostringstream help;
    const int status = app.exit(error, help);
    Print(help.str());
    return status == 0 ? kDone : kBadCall;
  }
  return chosen->run();
}

}  // namespace bittrue::cli
