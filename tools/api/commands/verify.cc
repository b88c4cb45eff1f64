#include "conformance/verify/verify.h"

#include "base/error.h"
#include "base/hash.h"
#include "conformance/narrow/extract.h"
#include "conformance/narrow/witness.h"
#include "conformance/noise/report.h"
#include "conformance/targets/table/table.h"
#include "sim/ends.h"
#include "sim/load/model_file.h"
#include "sim/load/program_source.h"
#include "tools/api/commands/judging.h"
#include "tools/api/commands/loading.h"

namespace bittrue::commands {
namespace {

// The options for firmware describe the compiled model. The source takes the choice of a model
// or a method only if it needs one.
api::VerifyRequest ForTheSource(api::VerifyRequest request) {
  request.stream = {};
  if (!request.method.empty() && !Lowercase(request.model).ends_with("pte")) request.method.clear();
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

// Returns what to tell the user. A layer that cannot be cut out leaves the verdict as it is.
std::string WriteWitness(const Verification& result, const Model& compiled,
                         const CompileOptions& options, const Path& folder,
                         const OutputGuard& guard) {
  if (!result.refuted) return "No case was written, since no layer differs when it runs alone";
  suite::Case test;
  try {
    test = CaseOfWitness(result, *compiled.MakeEditor(options));
  } catch (const Error& error) {
    return fmt::format("No case was written: {}. --json has the layer's input", error.cause());
  }
  WriteExtractedCase(test, folder, guard);
  return fmt::format("The case in {} shows the first wrong layer alone", folder.string());
}

// It runs in its own default arithmetic, unless only the source's has one of its layers.
std::shared_ptr<const Program> CompileSecond(const Model& model, const std::string& of_source,
                                             CompileOptions& options) {
  try {
    return model.Compile(options);
  } catch (const Error& error) {
    const bool alike = options.counterpart->target == model.Outline()->target;
    if (error.kind() != Error::Kind::kUnsupported || of_source.empty() || !alike) throw;
  }
  options.arithmetic = of_source;
  return model.Compile(options);
}

Result VerifyRequantized(const Requantizer& compiler, const api::VerifyRequest& given,
                         std::optional<int64_t> frames, const Reports& reports,
                         const Progress& progress) {
  Require(given.arithmetic.empty() && given.witness.empty(),
          "{} was quantised anew, so it is compared with its source in real numbers. --arithmetic "
          "and --witness do not apply",
          given.compiled);
  api::ModelOptions of_source = given;
  of_source.stream = {};
  const std::unique_ptr<Model> source_model = LoadModel(of_source);
  NoiseOptions options{.frames = frames,
                       .seed = given.seed,
                       .compare = CompareOptionsOf(given, reports, progress),
                       .diagnose = !given.no_diagnosis,
                       .namesakes = compiler.namesakes};
  if (HasInputs(given)) options.inputs = OpenInputs(*source_model, given);
  const std::shared_ptr<const Program> source = WithRuntimeWarnings(
      *source_model,
      source_model->Compile(options.inputs ? CompileOptionsOf(given, *options.inputs)
                                           : CompileOptionsOf(given)),
      options.inputs ? options.inputs->notes() : std::vector<std::string>());
  Require(TargetOf(*source).runs_source_models && source_model->stored_graph() != nullptr,
          "{}: expected the model that {} was compiled from, found a compiled one", given.model,
          given.compiled);
  const std::unique_ptr<Model> model = compiler.load(
      {.model = given.compiled, .tidl = given.tidl, .stream = given.stream}, given.model);
  const std::shared_ptr<const Program> compiled = model->Compile(CompileOptionsOf(given, true));
  reports.ProtectInputs(source->files);
  reports.ProtectInputs(compiled->files);
  options.facts = compiler.facts(*model, *compiled);
  const auto report =
      Shared(VerifyWithinNoise(source_model->stored_graph(), source, compiled, options));
  return Conclude(ResultOf(report), report->comparison, given, reports);
}

Result VerifyModels(api::VerifyRequest given, const Reports& reports, const Progress& progress) {
  // Without inputs, it counts the frames to make, for any kind of model.
  const std::optional<int64_t> frames =
      HasInputs(given) ? std::nullopt
                       : std::optional<int64_t>(std::exchange(given.tidl.frames, std::nullopt));
  // Two builds by such a compiler are compared to the bit, like any others.
  const Requantizer* compiler = RequantizerOf(given.compiled);
  if (compiler != nullptr && (!given.content.empty() || !compiler->made(given.model)))
    return VerifyRequantized(*compiler, given, frames, reports, progress);
  const api::VerifyRequest request = ForTheSource(given);
  const bool needs_choice =
      request.embedded.empty() || !EmbeddedModels(ReadFile(request.compiled)).empty();
  const std::string choice = needs_choice ? given.embedded : "";
  const auto load_compiled = [&] {
    std::unique_ptr<Model> loaded = LoadModel({.model = request.compiled,
                                               .tidl = given.tidl,
                                               .embedded = choice,
                                               .stream = given.stream,
                                               .method = given.method});
    if (const auto graph = loaded->stored_graph(); graph && !graph->other_entry_points.empty()) {
      Fail("{} has several methods ({}, {}); verify each with --method", request.compiled,
           Printable(graph->entry_point), Join(graph->other_entry_points, ", "));
    }
    return loaded;
  };
  // The TOSA sources of an ExecuTorch program are whole only within it.
  std::unique_ptr<Model> model = NamesTosaSources(request) ? load_compiled() : nullptr;
  Require(!model ||
              (request.input_shapes.empty() && request.source.empty() && request.debug_db.empty()),
          "--input-shape, --source and --debug-db are not for a TOSA model");
  if (model && !HasInputs(request) && model->Outline()->stops_at) {
    if (std::unique_ptr<Model> delegates = DelegatesOf(*model, request.compiled))
      model = std::move(delegates);
  }
  const std::unique_ptr<Model> source_model =
      LoadSource(request, model ? model->stored_graph() : nullptr);
  std::shared_ptr<const Program> source;
  std::optional<Inputs> inputs;
  CompileOptions options{.kernels = FindInstructionSet(request.kernels),
                         .all_intermediates = true,
                         .drops_lost_outputs = true};
  if (HasInputs(request)) {
    ObservedRun job = LoadJob(*source_model, request, request);
    source = job.program;
    options.first_frame = job.inputs.Read(0, 1);
    inputs = std::move(job.inputs);
  } else {
    source = source_model->Compile(CompileOptionsOf(request));
  }
  if (!model) model = load_compiled();
  options.counterpart = source;
  std::shared_ptr<const Program> compiled = CompileSecond(*model, request.arithmetic, options);
  if (!model->keeps_order_of_ends()) compiled = InSourceOrder(source, compiled);
  reports.ProtectInputs(source->files);
  reports.ProtectInputs(compiled->files);
  Verification result =
      Verify(source, compiled,
             {inputs, frames, request.seed, CompareOptionsOf(request, reports, progress),
              request.no_diagnosis ? std::nullopt : std::optional(Recompiler(request, inputs))});
  const auto name_known_faults = TargetOf(*compiled).name_known_faults;
  if (name_known_faults != nullptr && !request.no_diagnosis && result.other_weights.empty() &&
      result.comparison.verdict() == Verdict::kMismatch)
    name_known_faults(*source_model, *model, result);
  NoteChoice(request.model, request.embedded, result.comparison);
  NoteChoice(request.compiled, choice, result.comparison);
  if (request.witness.empty()) return Conclude(std::move(result), request, reports);
  const OutputGuard guard = GuardOf(
      "verify", request.force, FilesOf(request, request.inputs, {request.compiled}), *compiled);
  result.comparison.notes.push_back(WriteWitness(result, *model, options, request.witness, guard));
  return WithRemovals(Conclude(std::move(result), request, reports), guard);
}

}  // namespace

Result Execute(const api::VerifyRequest& request, const Progress& progress) {
  const Reports reports(request, "verify", Against(request.model, {request.compiled}),
                        FilesOf(request, request.inputs, {request.compiled}));
  return reports.During([&] { return VerifyModels(request, reports, progress); });
}

}  // namespace bittrue::commands
