#include "conformance/compare/verify.h"

#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {

ExitStatus VerifyCommand(const Arguments& arguments) {
  std::shared_ptr<const Program> source;
  std::optional<Inputs> inputs;
  CompileOptions options{.kernels = FindInstructionSet(arguments.kernels),
                         .all_intermediates = true};
  if (arguments.inputs.empty()) {
    source = LoadProgram(arguments);
  } else {
    Job job = LoadJob(arguments);
    source = job.program;
    options.first_frame = job.inputs.Read(0, 1);
    inputs = std::move(job.inputs);
  }
  const auto compiled = Model::Load(arguments.compiled)->Compile(options);
  ProgressBar bar;
  const ComparisonReport report =
      Verify(source, compiled, inputs, arguments.seed,
             {arguments.tolerances, arguments.require_all, bar.callback()});
  bar.Clear();
  return Conclude(report, arguments);
}

}  // namespace bittrue::cli
