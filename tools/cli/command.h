// The command line. It takes the program's words, fills a request by the table of options in
// tools/api/commands/, prints the result and gives the exit status. Only main.cc calls it, and only
// command.cc knows the parsing library.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/api/commands/option.h"

namespace bittrue::cli {

using commands::Option;

enum ExitStatus { kDone = 0, kFound = 1, kBadCall = 2, kNoVerdict = 3 };

inline constexpr std::array<std::string_view, 4> kExitStatuses = {
    "Done, or a match", "A mismatch, or an error in the model",
    "A wrong call, or a file that cannot be read or written",
    "No verdict: something is unsupported or missing, and the message says what"};

// introductions.cc has the words that describe it.
struct Command {
  std::string name;
  commands::Options options;
  std::function<ExitStatus()> run;  // It owns what the options point to.
  std::vector<Command> subcommands;
};

// Runs the subcommand that the words name, or prints the help, the version or what is wrong.
ExitStatus Dispatch(const Command& program, const std::string& version, int argc,
                    const char* const* argv);

// Visits the command, and then all below it. A path is such as "bittrue suite run".
using CommandVisitor = std::function<void(const std::string& path, const Command& command)>;
void ForEachCommand(const Command& command, const CommandVisitor& visit,
                    const std::string& prefix = "");

std::string Help(const std::string& path, const Command& command);
// Such as "bittrue compare MODEL DUMP...".
std::string Usage(const std::string& path, const Command& command);
// Such as "PATH...". Empty for a switch.
std::string ValueName(const Option& option);

// These two describe `program`, which must outlive them.
Command CompletionCommand(const Command& program);
Command ManualCommand(const Command& program);

}  // namespace bittrue::cli
