#include "tools/cli/command.h"

#include <CLI/CLI.hpp>
#include <cctype>
#include <span>

#include "base/error.h"
#include "base/lines.h"
#include "base/lists.h"
#include "base/text.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

using commands::ValueType;

// The library only sorts the words. Its templates for converting them are slow to compile.
CLI::Option* AddOption(CLI::App& app, const Option& option) {
  const std::string names(option.names);
  if (option.type() == ValueType::kSwitch)
    return app.add_flag(names, *std::get<bool*>(option.field));
  CLI::callback_t store = [&option](const std::vector<std::string>& words) {
    for (const std::string& word : words) option.Store(word);
    return true;
  };
  CLI::Option* added = app.add_option(names, std::move(store));
  if (option.has(commands::kOptionalValue)) added->expected(0, 1);
  if (!option.is_list()) return added;
  const ValueType type = option.type();
  if (type == ValueType::kInteger || type == ValueType::kReal) added->delimiter(',');
  return added->expected(1, -1)->allow_extra_args(added->get_positional() ||
                                                  option.has(commands::kManyWords));
}

void Declare(CLI::App& app, const Command& command, std::span<const char* const> words) {
  for (const Option& option : command.options) {
    CLI::Option* added = AddOption(app, option);
    added->required(option.has(commands::kRequired));
    added->check([&app](const std::string& value) {
      // As in `--junit $UNSET --json`.
      const std::string name = value.substr(0, value.find('='));
      const bool is_option = name.starts_with("--") && app.get_option_no_throw(name) != nullptr;
      return is_option ? "expected a value, found the option " + name : "";
    });
  }
  if (!command.subcommands.empty()) app.require_subcommand(1);
  for (const Command& subcommand : command.subcommands) {
    CLI::App& added = *app.add_subcommand(subcommand.name);
    // Declaring every command's options would take milliseconds.
    if (std::find(words.begin(), words.end(), subcommand.name) != words.end())
      Declare(added, subcommand, words);
  }
}

// The command that the words have named so far, and its path.
std::pair<std::string, const Command*> Chosen(const CLI::App& root, const Command& program) {
  std::string path = program.name;
  const Command* command = &program;
  for (const CLI::App* app = &root; !app->get_subcommands().empty();) {
    app = app->get_subcommands()[0];
    command = &*std::ranges::find(command->subcommands, app->get_name(), &Command::name);
    path += " " + command->name;
  }
  return {path, command};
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
[[noreturn]] void RefuseExtras(const CLI::App& app, std::span<const char* const> words) {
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
  CLI::App app("", program.name);
  app.set_version_flag("--version", version);
  std::vector<const char*> call(argv, argv + argc);
  if (argc > 1 && call[1] == std::string_view("help")) {
    call.erase(call.begin() + 1);
    call.push_back("--help");
  }
  const std::span words = std::span(call).subspan(argc > 0 ? 1 : 0);
  RequireValues(words);
  Declare(app, program, words);
  try {
    app.parse(argc, call.data());
  } catch (const CLI::CallForVersion&) {
    Print(version + "\n");
    return kDone;
  } catch (const CLI::ParseError& error) {
    const auto [path, command] = Chosen(app, program);
    if (error.get_exit_code() == 0) {
      Print(Help(path, *command));
      return kDone;
    }
    Require(command->subcommands.empty(), "expected one of the commands {}; see `{} --help`",
            Join(Mapped(command->subcommands, &Command::name), ", "), path);
    if (dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr) RefuseExtras(app, words);
    Fail("{}; `{} --help` has examples", error.what(), path);
  }
  return Chosen(app, program).second->run();
}

void ForEachCommand(const Command& command, const CommandVisitor& visit,
                    const std::string& prefix) {
  const std::string path = prefix + command.name;
  visit(path, command);
  for (const Command& below : command.subcommands) ForEachCommand(below, visit, path + " ");
}

}  // namespace bittrue::cli
