#include <new>

#include "base/error.h"
#include "base/limits.h"
#include "tools/api/commands/commands.h"
#include "tools/cli/commands.h"
#include "tools/cli/heap.h"
#include "tools/cli/signals.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

void AddLimitOption(Command& command) {
  for (Command& subcommand : command.subcommands) AddLimitOption(subcommand);
  if (!command.run) return;
  command.options.push_back({{"--limit", Parsed{limits::Set, true},
                              "NAME=VALUE, such as memory=16G; a refusal gives the name"}});
}

ExitStatus Main(int argc, const char* const* argv) {
  Command program{"bittrue", "A bit-exact, layer-by-layer simulator of edge neural accelerators."};
  program.subcommands = {
      RunCommand(),       //
      CompareCommand(),   //
      ExplainCommand(),   //
      VerifyCommand(),    //
      AccuracyCommand(),  //
      CheckCommand(),     //
      InspectCommand(),   //
      ProbeCommand(),     //
      BisectCommand(),    //
      ExtractCommand(),   //
      SuiteCommand(),     //
      TimelineCommand(),  //
  };
  AddLimitOption(program);
  program.subcommands.push_back(CompletionCommand(program));
  program.subcommands.push_back(ManualCommand(program));
  limits::Set("");  // A malformed BITTRUE_LIMITS must not pass for a fault of the model.
  return Dispatch(program, commands::Version(), argc, argv);
}

}  // namespace
}  // namespace bittrue::cli

int main(int argc, char** argv) {
  using namespace bittrue::cli;
  try {
    TuneHeap();
    HoldClosedStreams();
    HandleSignals();
    return Main(argc, argv);
  } catch (const bittrue::Error& error) {
    PrintError(error.what());
    return error.kind() == bittrue::Error::Kind::kUnsupported ? kNoVerdict : kBadCall;
  } catch (const std::bad_alloc&) {
    PrintError("out of memory");
  } catch (const std::exception& error) {
    PrintError(error.what());
  }
  return kBadCall;
}
