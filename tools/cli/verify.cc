#include "conformance/compare/verify.h"

#include "tools/cli/commands.h"
#include "tools/cli/judging.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

struct VerifyArguments : JudgingArguments {
  std::string compiled;
  uint32_t seed = 1;
};

ExitStatus VerifyModels(const VerifyArguments& arguments, const Reports& reports) {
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
  reports.Spare(source->files);
  reports.Spare(compiled->files);
  ProgressBar bar;
  const ComparisonReport report = Verify(
      source, compiled, inputs, arguments.seed,
      {arguments.tolerances, arguments.require_all, bar.callback(), {}, reports.wants_maps()},
      arguments.no_diagnosis ? std::nullopt : std::optional(Recompiler(arguments, inputs)));
  bar.Clear();
  return Conclude(report, arguments, reports);
}

ExitStatus VerifyAndReport(const VerifyArguments& arguments) {
  const Reports reports(arguments.reports, "verify", Against(arguments.model, {arguments.compiled}),
                        FilesOf(arguments, {arguments.compiled}));
  return reports.During([&] { return VerifyModels(arguments, reports); });
}

}  // namespace

Command VerifyCommand() {
  const auto arguments = std::make_shared<VerifyArguments>();
  const Options own = {
      {"SOURCE", &arguments->model, "The model to hold the other to", true},
      {"COMPILED", &arguments->compiled, "The model to verify", true},
      {"--seed", &arguments->seed, "For the inputs that it makes when given none"}};
  return {"verify",
          "Compare a compiled model with its source, or two builds, with no device",
          {own, JudgingOptions(*arguments), SimulationOptions(*arguments), InputOptions(*arguments),
           ReportOptions(arguments->reports)},
          [arguments] { return VerifyAndReport(*arguments); }};
}

}  // namespace bittrue::cli
