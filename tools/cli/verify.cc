#include "conformance/compare/verify.h"

#include "base/error.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {

namespace {

ComparisonReport VerifyFiles(const Arguments& arguments) {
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
  const auto compiled = Model::Load(arguments.compiled, {.tidl = arguments.tidl})->Compile(options);
  ProgressBar bar;
  ComparisonReport report = Verify(source, compiled, inputs, arguments.seed,
                                   {arguments.tolerances, arguments.require_all, bar.callback()});
  bar.Clear();
  return report;
}

bool MatchesAsMicro(Arguments arguments) {
  arguments.arithmetic = "tflm";
  try {
    return VerifyFiles(arguments).verdict() == Verdict::kMatch;
  } catch (const Error&) {
    return false;  // TFLite Micro cannot run the source. The mismatch stands.
  }
}

}  // namespace

ExitStatus VerifyCommand(const Arguments& arguments) {
  ComparisonReport report = VerifyFiles(arguments);
  if (report.verdict() == Verdict::kMismatch && report.program->arithmetic == "tflite" &&
      MatchesAsMicro(arguments)) {
    report.notes.emplace_back(
        "The source matches in TFLite Micro's arithmetic (--arithmetic tflm), so the runtimes "
        "differ and the compiler is not at fault");
  }
  return Conclude(report, arguments);
}

}  // namespace bittrue::cli
