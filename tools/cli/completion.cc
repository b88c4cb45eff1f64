// Each script finds the command so far in a table, and offers its words, or else files.
#include <fmt/core.h>

#include <memory>

#include "base/text.h"
#include "tools/cli/command.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

// Bash and zsh read this alike. It sets `offers` from the earlier words, and the one being typed.
std::string OffersFunction(const Command& program) {
  std::vector<std::string> paths;
  std::string cases;
  ForEachCommand(program, [&](const std::string& path, const Command& command) {
    paths.push_back("'" + path + "'");
    std::vector<std::string> flags = {"--help"}, words;
    if (&command == &program) flags.emplace_back("--version");
    for (const Command& below : command.subcommands) words.push_back(below.name);
    for (const Option& option : command.options) {
      const std::vector<std::string> own = option.flags();
      flags.insert(flags.end(), own.begin(), own.end());
      if (option.choices().empty()) continue;
      if (own.empty()) words = option.choices();
      for (const std::string& flag : own) {
        cases +=
            fmt::format("    '{},{},'*) offers='{}' ;;\n", path, flag, Join(option.choices(), " "));
      }
    }
    cases += fmt::format("    '{},'*,-*) offers='{}' ;;\n", path, Join(flags, " "));
    if (!words.empty())
      cases += fmt::format("    '{},'*) offers='{}' ;;\n", path, Join(words, " "));
  });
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
  const commands::Options options = {
      Option{"SHELL", "", shell.get(), "bash or zsh", commands::kRequired}.OneOf("bash,zsh")};
  return {"completion", options, [&program, shell, options] {
            RequireValid(options, options);
            Print(CompletionScript(program, Lowercase(*shell)));
            return kDone;
          }};
}

}  // namespace bittrue::cli
