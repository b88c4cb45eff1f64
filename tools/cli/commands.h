// Each is defined in the file of its name.
#pragma once

#include "tools/cli/command.h"

namespace bittrue::cli {

Command AccuracyCommand();
Command CheckCommand();
Command CompareCommand();
Command ExplainCommand();
Command InspectCommand();
Command RunCommand();
Command SuiteCommand();
Command TimelineCommand();
Command VerifyCommand();

// These two describe `program`, which must outlive them.
Command CompletionCommand(const Command& program);
Command ManualCommand(const Command& program);

// These three are in narrowing.cc.
Command BisectCommand();
Command ExtractCommand();
Command ProbeCommand();

// These two are in suite_make.cc.
Command SuiteMakeCommand();
Command SuiteScoreCommand();

// These two are in suite_run.cc.
Command SuiteMergeCommand();
Command SuiteRunCommand();

}  // namespace bittrue::cli
