#include <fmt/core.h>

#include "base/text.h"
#include "tools/api/commands/commands.h"
#include "tools/cli/commands.h"
#include "tools/cli/outline.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

std::string Roff(std::string_view text) {
  std::string escaped = "\\&";  // So that no line starts like a request.
  for (const char c : text)
    escaped += c == '\\' ? "\\e" : c == '-' ? "\\-" : c == '\'' ? "\\(aq" : std::string(1, c);
  return escaped;
}

std::string ManualEntry(const ListedOption& listed) {
  std::string tag = "\\fI" + Roff(listed.option->names) + "\\fR";
  if (!listed.flags.empty()) tag = "\\fB" + Roff(Join(listed.flags, ", ")) + "\\fR";
  if (!listed.flags.empty() && listed.takes_value()) {
    const std::string value = listed.choices().empty() ? "VALUE" : Join(listed.choices(), "|");
    const bool optional = std::holds_alternative<OptionalFile>(listed.option->target);
    const bool many = std::holds_alternative<Words>(listed.option->target);
    tag += fmt::format(" \\fI{}\\fR", optional ? "[FILE]" : many ? "FILE..." : Roff(value));
  }
  const std::string& group = listed.option->group;
  return fmt::format(".TP\n{}\n{}.{}\n", tag, Roff(listed.option->help),
                     listed.option->required ? " Required."
                     : group.empty()         ? ""
                                             : " (" + Roff(group) + ")");
}

std::string ManualPage(const Command& program) {
  const std::string version = commands::Version();
  std::string page = fmt::format(
      ".TH BITTRUE 1 \"\" \"{}\"\n.SH NAME\nbittrue \\- {}\n.SH SYNOPSIS\n"
      ".B bittrue\n.I COMMAND\n[\\fIOPTION\\fR]...\n.br\n.B bittrue\n\\-\\-help | \\-\\-version\n"
      ".SH COMMANDS\n",
      version.substr(0, version.find(" (")), program.help);
  for (const ListedCommand& listed : ListCommands(program)) {
    if (!listed.command->run) continue;
    std::string usage = listed.path, entries;
    for (const ListedOption& option : listed.options) {
      const bool many = std::holds_alternative<std::vector<std::string>*>(option.option->target);
      if (option.flags.empty()) usage += " " + option.option->names + (many ? "..." : "");
      entries += ManualEntry(option);
    }
    page += fmt::format(".SS {}\n{}.\n{}", Roff(usage), Roff(listed.command->help), entries);
  }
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
