#include "conformance/verify/verify.h"

#include "base/hash.h"
#include "conformance/targets/table/table.h"
#include "sim/ends.h"
#include "sim/load/model_file.h"
#include "tools/api/commands/judging.h"
#include "tools/api/commands/loading.h"

namespace bittrue::commands {
namespace {

// The options for firmware describe the compiled model. The source takes the choice of a model
// only if it needs one.
api::VerifyRequest ForTheSource(api::VerifyRequest request) {
  request.stream = {};
  const auto count = [&] { return EmbeddedModels(ContentOf(request)).size(); };
  if (!request.embedded.empty() && InFile(request.model, count) < 2) request.embedded.clear();
  return request;
}

void NoteChoice(const std::string& file, const std::string& choice, ComparisonReport& report) {
  if (choice.empty() || !std::filesystem::is_regular_file(file)) return;
  const std::vector<firmware::EmbeddedModel> models = EmbeddedModels(ReadFile(file));
  const firmware::EmbeddedModel& model = firmware::ChooseModel(models, choice);
  report.notes.push_back(fmt::format("Of {}, this is the {} {}, whose SHA-256 starts with {}", file,
                                     Name(model.kind), model.Place(),
                                     Sha256(model.content).substr(0, 16)));
}

Result VerifyModels(const api::VerifyRequest& given, const Reports& reports,
                    const Progress& progress) {
  const api::VerifyRequest request = ForTheSource(given);
  std::shared_ptr<const Program> source;
  std::optional<Inputs> inputs;
  CompileOptions options{.kernels = FindInstructionSet(request.kernels), .all_intermediates = true};
  if (HasInputs(request)) {
    ObservedRun job = LoadJob(request, request);
    source = job.program;
    options.first_frame = job.inputs.Read(0, 1);
    inputs = std::move(job.inputs);
  } else {
    source = LoadProgram(request);
  }
  const bool needs_choice =
      request.embedded.empty() || !EmbeddedModels(ReadFile(request.compiled)).empty();
  const std::string choice = needs_choice ? given.embedded : "";
  const std::unique_ptr<Model> model = LoadModel(
      {.model = request.compiled, .tidl = given.tidl, .embedded = choice, .stream = given.stream});
  options.counterpart = source;
  std::shared_ptr<const Program> compiled = model->Compile(options);
  if (!model->keeps_order_of_ends()) compiled = InSourceOrder(source, compiled);
  reports.ProtectInputs(source->files);
  reports.ProtectInputs(compiled->files);
  DiagnosedComparison result =
      Verify(source, compiled, inputs, request.seed, CompareOptionsOf(request, reports, progress),
             request.no_diagnosis ? std::nullopt : std::optional(Recompiler(request, inputs)));
  const auto name_known_faults = TargetOf(*compiled).name_known_faults;
  if (name_known_faults != nullptr && !request.no_diagnosis &&
      result.comparison.verdict() == Verdict::kMismatch)
    name_known_faults(*LoadModel(request), *model, result);
  NoteChoice(request.model, request.embedded, result.comparison);
  NoteChoice(request.compiled, choice, result.comparison);
  return Conclude(std::move(result), request, reports);
}

}  // namespace

Result Execute(const api::VerifyRequest& request, const Progress& progress) {
  const Reports reports(request, "verify", Against(request.model, {request.compiled}),
                        FilesOf(request, request.inputs, {request.compiled}));
  return reports.During([&] { return VerifyModels(request, reports, progress); });
}

}  // namespace bittrue::commands
