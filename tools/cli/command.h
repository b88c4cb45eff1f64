// The command line. It takes the program's words, fills a request by the table of options in
// tools/api/commands/, prints the result and gives the exit status. Only main.cc calls it, and only
// command.cc knows the parsing library.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/api/commands/option.h"

namespace bittrue::cli {

using commands::Option;

enum ExitStatus { kDone = 0, kFound = 1, kBadCall = 2, kNoVerdict = 3 };

inline constexpr char kExitStatuses[] =
    "0 done or a match, 1 a mismatch, hazard or error found, 2 a wrong call or file, 3 no verdict.";

struct Command {
  std::string name;
  std::string help;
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

// These two describe `program`, which must outlive them.
Command CompletionCommand(const Command& program);
Command ManualCommand(const Command& program);

}  // namespace bittrue::cli
