#include "tools/cli/commands.h"

namespace bittrue::cli {

Command SuiteCommand() {
  Command suite{"suite", "Make, run and score conformance suites"};
  // Each is defined in suite_<name>.cc.
  suite.subcommands = {
      SuiteRunCommand(),    //
      SuiteMergeCommand(),  //
                            //
  };
  return suite;
}

}  // namespace bittrue::cli
