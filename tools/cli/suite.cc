#include "tools/cli/commands.h"

namespace bittrue::cli {

Command SuiteCommand() {
  Command suite{"suite", "Make, run and score conformance suites"};
  suite.subcommands = {
      SuiteMakeCommand(),   //
      SuiteRunCommand(),    //
      SuiteMergeCommand(),  //
      SuiteScoreCommand(),  //
  };
  return suite;
}

}  // namespace bittrue::cli
