// Each is defined in the file of its name.
#pragma once

#include "tools/cli/command.h"

namespace bittrue::cli {

Command AccuracyCommand();
Command CompareCommand();
Command ExplainCommand();
Command InspectCommand();
Command RunCommand();
Command SuiteCommand();
Command TimelineCommand();
Command VerifyCommand();

}  // namespace bittrue::cli
