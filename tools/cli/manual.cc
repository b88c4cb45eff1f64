#include <fmt/core.h>

#include "base/text.h"
#include "tools/api/commands/commands.h"
#include "tools/cli/command.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

std::string Roff(std::string_view text) {
  std::string escaped = "\\&";  // So that no line starts like a request.
  for (const char c : text)
    escaped += c == '\\' ? "\\e" : c == '-' ? "\\-" : c == '\'' ? "\\(aq" : std::string(1, c);
  return escaped;
}

std::string ManualEntry(const Option& option) {
  const std::vector<std::string> flags = option.flags();
  std::string tag = "\\fI" + Roff(option.names) + "\\fR";
  if (!flags.empty()) tag = "\\fB" + Roff(Join(flags, ", ")) + "\\fR";
  if (!flags.empty() && option.type() != commands::ValueType::kSwitch) {
    const std::string value = option.words.empty() ? "VALUE" : Join(option.choices(), "|");
    tag += fmt::format(" \\fI{}\\fR", option.has(commands::kOptionalValue) ? "[FILE]"
                                      : option.has(commands::kManyWords)   ? "FILE..."
                                                                           : Roff(value));
  }
  return fmt::format(".TP\n{}\n{}.{}\n", tag, Roff(option.help),
                     option.has(commands::kRequired) ? " Required."
                     : option.group.empty()          ? ""
                                                     : " (" + Roff(option.group) + ")");
}

std::string ManualPage(const Command& program) {
  const std::string version = commands::Version();
  std::string page = fmt::format(
      ".TH BITTRUE 1 \"\" \"{}\"\n.SH NAME\nbittrue \\- {}\n.SH SYNOPSIS\n"
      ".B bittrue\n.I COMMAND\n[\\fIOPTION\\fR]...\n.br\n.B bittrue\n\\-\\-help | \\-\\-version\n"
      ".SH COMMANDS\n",
      version.substr(0, version.find(" (")), program.help);
  ForEachCommand(program, [&](std::string usage, const Command& command) {
    if (!command.run) return;
    std::string entries;
    for (const Option& option : command.options) {
      if (option.flags().empty()) usage += " " + option.name() + (option.is_list() ? "..." : "");
      entries += ManualEntry(option);
    }
    page += fmt::format(".SS {}\n{}.\n{}", Roff(usage), Roff(command.help), entries);
  });
  return page + fmt::format(
                    ".SH EXIT STATUS\n{}\n.SH ENVIRONMENT\n.TP\n.B NO_COLOR\nTurns colour off.\n"
                    ".TP\n.B BITTRUE_LIMITS\nAs \\-\\-limit, with commas between the limits.\n"
                    ".SH SEE ALSO\nThe full manual, in\n.IR /usr/share/doc/bittrue .\n",
                    kExitStatuses);
}

}  // namespace

Command ManualCommand(const Command& program) {
  return {"manual", "Print the manual page, for `man -l -`", {}, [&program] {
            Print(ManualPage(program));
            return kDone;
          }};
}

}  // namespace bittrue::cli
