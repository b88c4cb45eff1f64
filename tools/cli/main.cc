#include <new>

#include "base/error.h"
#include "layers/instruction_set.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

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
  const std::string version =
      fmt::format("bittrue {} ({})", BITTRUE_VERSION, Name(FindInstructionSet("auto")));
  return Dispatch(program, version, argc, argv);
}

}  // namespace
}  // namespace bittrue::cli

int main(int argc, char** argv) {
  using namespace bittrue::cli;
  try {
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
