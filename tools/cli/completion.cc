// Each script finds the command so far in a table, and offers its words, or else files.
#include <fmt/core.h>

#include <memory>

#include "base/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/outline.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

// Bash and zsh read this alike. It sets `offers` from the earlier words, and the one being typed.
std::string OffersFunction(const Command& program) {
  std::vector<std::string> paths;
  std::string cases;
  for (const ListedCommand& listed : ListCommands(program)) {
    paths.push_back("'" + listed.path + "'");
    std::vector<std::string> flags = {"--help"}, words;
    if (listed.command == &program) flags.emplace_back("--version");
    for (const Command& below : listed.command->subcommands) words.push_back(below.name);
    for (const ListedOption& option : listed.options) {
      flags.insert(flags.end(), option.flags.begin(), option.flags.end());
      if (option.choices().empty()) continue;
      if (option.flags.empty()) words = option.choices();
      for (const std::string& flag : option.flags) {
        cases += fmt::format("    '{},{},'*) offers='{}' ;;\n", listed.path, flag,
                             Join(option.choices(), " "));
      }
    }
    cases += fmt::format("    '{},'*,-*) offers='{}' ;;\n", listed.path, Join(flags, " "));
    if (!words.empty())
      cases += fmt::format("    '{},'*) offers='{}' ;;\n", listed.path, Join(words, " "));
  }
  return fmt::format(R"(_bittrue_offers() {{
  local typed="$1" found=bittrue word previous=
  shift
  for word in "$@"; do
    case "$found $word" in
      {}) found="$found $word" ;;
    esac
    previous="$word"
  done
  case "$found,$previous,$typed" in
{}  esac
}}
)",
                     Join(paths, "|"), cases);
}

std::string CompletionScript(const Command& program, const std::string& shell) {
  if (shell == "bash") {
    return OffersFunction(program) + R"sh(
_bittrue() {
  local offers=
  _bittrue_offers "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[@]:1:COMP_CWORD-1}"
  mapfile -t COMPREPLY < <(compgen -W "$offers" -- "${COMP_WORDS[COMP_CWORD]}")
}
complete -o default -F _bittrue bittrue
)sh";
  }
  return "#compdef bittrue\n" + OffersFunction(program) + R"sh(
_bittrue() {
  local offers=
  _bittrue_offers "$PREFIX" "${(@)words[2,CURRENT-1]}"
  if [[ -n $offers ]]; then compadd -- ${=offers}; else _files; fi
}
if [[ $funcstack[1] = _bittrue ]]; then _bittrue; else compdef _bittrue bittrue; fi
)sh";
}

}  // namespace

Command CompletionCommand(const Command& program) {
  const auto shell = std::make_shared<std::string>();
  return {"completion",
          "Print a script that completes commands and options in a shell",
          {{{"SHELL", Choice{{"bash", "zsh"}, shell.get()}, "bash or zsh", true}}},
          [&program, shell] {
            Print(CompletionScript(program, *shell));
            return kDone;
          }};
}

}  // namespace bittrue::cli
