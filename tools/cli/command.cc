#include "tools/cli/command.h"

#include <CLI/CLI.hpp>
#include <span>
#include <sstream>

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

}  // namespace

ExitStatus Dispatch(const Command& program, const std::string& version, int argc,
                    const char* const* argv) {
  CLI::App app(program.help, program.name);
  app.set_version_flag("--version", version);
  app.footer(std::string("Exit status: ") + kExitStatuses);
  const Command* chosen = nullptr;
  Declare(app, program, {argv, argv + argc}, chosen);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::ostringstream help;
    const int status = app.exit(error, help);
    Print(help.str());
    return status == 0 ? kDone : kBadCall;
  }
  return chosen->run();
}

}  // namespace bittrue::cli
