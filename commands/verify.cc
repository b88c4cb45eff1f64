#include "conformance/verify/verify.h"

#include "commands/judging.h"
#include "commands/loading.h"

namespace bittrue::commands {
namespace {

Result VerifyModels(const api::VerifyRequest& request, const Reports& reports,
                    const Progress& progress) {
  RequireInputsForImageOptions(request);
  Require(!HasInputs(request) || request.seed == api::VerifyRequest().seed,
          "--seed is for the inputs that verify makes, and does not go with -i");
  std::shared_ptr<const Program> source;
  std::optional<Inputs> inputs;
  CompileOptions options{.kernels = FindInstructionSet(request.kernels), .all_intermediates = true};
  if (HasInputs(request)) {
    Job job = LoadJob(request, request);
    source = job.program;
    options.first_frame = job.inputs.Read(0, 1);
    inputs = std::move(job.inputs);
  } else {
    source = LoadProgram(request);
  }
  const auto compiled =
      Model::Load(request.compiled, {.tidl = LoadOptionsOf(request).tidl})->Compile(options);
  reports.Spare(source->files);
  reports.Spare(compiled->files);
  return Conclude(
      Verify(source, compiled, inputs, request.seed, CompareOptionsOf(request, reports, progress),
             request.no_diagnosis ? std::nullopt : std::optional(Recompiler(request, inputs))),
      request, reports);
}

}  // namespace

Result Execute(const api::VerifyRequest& request, const Progress& progress) {
  const Reports reports(request, "verify", Against(request.model, {request.compiled}),
                        FilesOf(request, request.inputs, {request.compiled}));
  return reports.During([&] { return VerifyModels(request, reports, progress); });
}

}  // namespace bittrue::commands
