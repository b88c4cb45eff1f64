#include <fmt/core.h>

#include "base/text.h"
#include "tools/api/commands/commands.h"
#include "tools/cli/command.h"
#include "tools/cli/introductions.h"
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
  if (const std::string value = ValueName(option); !flags.empty() && !value.empty())
    tag += fmt::format(" \\fI{}\\fR", Roff(value));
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
      version.substr(0, version.find(" (")), IntroductionOf(program.name).summary);
  ForEachCommand(program, [&](const std::string& path, const Command& command) {
    if (!command.run) return;
    const Introduction& introduction = IntroductionOf(path);
    page += fmt::format(".SS {}\n{}.\n{}\n", Roff(Usage(path, command)), Roff(introduction.summary),
                        Roff(introduction.details));
    for (const auto& [purpose, words] : introduction.examples)
      page += fmt::format(".PP\n{}:\n.br\n\\fBbittrue {}\\fR\n", Roff(purpose), Roff(words));
    for (const Option& option : command.options) page += ManualEntry(option);
  });
  page += ".SH EXIT STATUS\n";
  for (size_t status = 0; status < kExitStatuses.size(); ++status)
    page += fmt::format(".TP\n.B {}\n{}.\n", status, kExitStatuses[status]);
  return page +
         ".SH ENVIRONMENT\n.TP\n.B NO_COLOR\nTurns colour off.\n"
         ".TP\n.B BITTRUE_LIMITS\nAs \\-\\-limit, with commas between the limits.\n"
         ".SH SEE ALSO\nThe full manual, in\n.IR /usr/share/doc/bittrue .\n";
}

}  // namespace

Command ManualCommand(const Command& program) {
  return {"manual", {}, [&program] {
            Print(ManualPage(program));
            return kDone;
          }};
}

}  // namespace bittrue::cli
