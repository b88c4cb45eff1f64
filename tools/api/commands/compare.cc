#include "base/lists.h"
#include "conformance/compare/resumption.h"
#include "conformance/diagnose/other_arithmetics.h"
#include "conformance/diagnose/overwritten_dumps.h"
#include "conformance/diagnose/overwritten_input.h"
#include "conformance/evidence/files/read.h"
#include "conformance/targets/table/table.h"
#include "tools/api/commands/arrays.h"
#include "tools/api/commands/judging.h"
#include "tools/api/commands/loading.h"

namespace bittrue::commands {
namespace {

CompileOptions Marking(CompileOptions options) {
  options.marks_unsupported = true;
  return options;
}

std::shared_ptr<const Program> LayersOf(const Model& model, const api::ModelOptions& options) {
  try {
    return model.Compile(CompileOptionsOf(options));
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kUnsupported) throw;
    // An outline has the stored shapes.
    return options.input_shapes.empty() ? model.Outline()
                                        : model.Compile(Marking(CompileOptionsOf(options)));
  }
}

ReadOptions ReadOptionsOf(const api::CompareRequest& request) {
  const std::string match = Lowercase(request.match);  // The table of options has checked it.
  return {.match = match == "op"       ? MatchBy::kOperator
                   : match == "tensor" ? MatchBy::kTensor
                   : match == "name"   ? MatchBy::kName
                                       : MatchBy::kAuto,
          .heading = request.heading,
          .show_log = request.show_log,
          .inputs = Paths(request.inputs),
          .target_files = ReadTargetFile};
}

void RequireDumps(const api::CompareRequest& request) {
  Require(!request.dumps.empty() || !request.dump_arrays.empty() || !request.arena_dumps.empty() ||
              request.tidl.stored_ranges,
          "expected at least one DUMP after the model, and before -i");
  Require(request.dump_arrays.empty() || request.against.empty(),
          "arrays cannot be mixed with --against");
}

// Null unless some dumps are a target's own traces.
std::optional<TargetTraces> OpenTraces(const api::CompareRequest& request) {
  for (const Target& target : Targets()) {
    auto traces = target.open_traces != nullptr ? target.open_traces(request) : std::nullopt;
    if (!traces) continue;
    RefuseOptionsOfOthers(&target, request);
    return traces;
  }
  RefuseOptionsOfOthers(nullptr, request);
  return std::nullopt;
}

RequestLoader LoaderOf(const api::CompareRequest& request) {
  const auto inputs = [&](const Model& model) {
    return HasInputs(request) ? std::optional(OpenInputs(model, request)) : std::nullopt;
  };
  const auto run = [&] { return LoadJob(request, request); };
  return {inputs, run, CompileOptionsOf(request, true)};
}

// What lies inside a folded layer is opaque, and no layer's input or output.
bool FoldsOperators(const Program& program) {
  std::set<TensorId> used(program.inputs.begin(), program.inputs.end());
  for (const Layer& layer : program.layers) used.insert(layer.outputs.begin(), layer.outputs.end());
  for (TensorId id = 0; id < std::ssize(program.tensors); ++id) {
    if (program.tensors[id].storage == Storage::kOpaque && !used.contains(id)) return true;
  }
  return false;
}

ObservedRun ReadDumps(const api::CompareRequest& request, ReadOptions how) {
  const std::vector<Path> dumps = Paths(request.dumps);
  std::optional<RuntimeFile> recorded = FindRuntimeFile(dumps);
  how.may_be_recordings = recorded.has_value();
  const std::unique_ptr<Model> model = LoadModel(request);
  Inputs inputs = recorded && recorded->inputs && !HasInputs(request) ? std::move(*recorded->inputs)
                                                                      : OpenInputs(*model, request);
  CompileOptions compile = CompileOptionsOf(request, inputs, true);
  std::shared_ptr<const Program> program = model->Compile(compile);
  const bool selects = recorded && request.arithmetic.empty() &&
                       program->arithmetic != recorded->arithmetic &&
                       std::ranges::count(program->arithmetics, recorded->arithmetic) > 0;
  if (selects) {
    compile.arithmetic = recorded->arithmetic;
    program = model->Compile(compile);
  }
  program = WithRuntimeWarnings(*model, program);
  const auto read = [&](const std::shared_ptr<const Program>& runnable, const Inputs& frames) {
    Evidence evidence = ReadEvidence(runnable, frames, dumps, how);
    if (selects)
      evidence.notes.push_back(
          fmt::format("Only one runtime writes this kind of file, so the arithmetic is {}",
                      program->arithmetic));
    Evidence arrays{DumpsOf(request.dump_arrays, *runnable, frames.frames())};
    ClearUnusedDetections(*runnable, arrays);
    for (const auto& [id, given] : arrays.dumps) Append(evidence.dumps[id], given);
    evidence.stored_ranges = request.tidl.stored_ranges;
    return evidence;
  };
  if (!FoldsOperators(*program)) return ReadPastUnsupported(program, std::move(inputs), read);
  // Folded layers are what a device runs, and can be diagnosed. But some dumps may be of the
  // tensors inside them.
  const auto unread = [](const ObservedRun& run) {
    return run.evidence.account.With(Account::Use::kUnread).size();
  };
  std::optional<ObservedRun> best;
  std::exception_ptr failure;
  try {
    best = ReadPastUnsupported(program, inputs, read);
  } catch (const Error&) {
    failure = std::current_exception();
  }
  // A runtime that fuses those never has their values, so they can show which one it was.
  compile.unfolded = true;
  std::vector<std::string> names = {program->arithmetic};
  if (request.arithmetic.empty()) {
    std::ranges::remove_copy(program->arithmetics, std::back_inserter(names), program->arithmetic);
  }
  for (const std::string& name : names) {
    if (best && unread(*best) == 0) break;
    if (name != names[0]) compile.arithmetic = name;
    try {
      ObservedRun unfolded = ReadPastUnsupported(model->Compile(compile), inputs, read);
      if (best && unread(unfolded) >= unread(*best)) continue;
      if (name != names[0])
        unfolded.evidence.notes.push_back(
            fmt::format("Some dumps are of tensors that {} fuses away, so the arithmetic is {}",
                        names[0], name));
      best = std::move(unfolded);
    } catch (const Error&) {
      continue;
    }
  }
  if (!best) std::rethrow_exception(failure);
  return std::move(*best);
}

// Both must outlive it.
Recompile RecompilerOf(const api::CompareRequest& request, const ObservedRun& run) {
  return [&request, &run](const std::string& arithmetic) {
    CompileOptions compile = CompileOptionsOf(request, run.inputs, true);
    compile.arithmetic = arithmetic;
    return ResumeAs(LoadModel(request)->Compile(compile), run);
  };
}

Side SideOf(api::CompareRequest request, bool is_second) {
  if (is_second) request.dumps = request.against;
  ReadOptions how = ReadOptionsOf(request);
  how.takes_expected_values = is_second;
  try {
    const ObservedRun run = ReadDumps(request, how);
    return {request.dumps, FittingArithmetics(run, RecompilerOf(request, run))};
  } catch (const Error&) {
    return {request.dumps};  // Two sets can be compared though the model cannot be simulated.
  }
}

DiagnosedComparison CompareSets(const api::CompareRequest& request,
                                const std::optional<TargetTraces>& traces,
                                const CompareOptions& options, const Reports& reports) {
  const std::vector<Path> dumps = Paths(request.dumps), against = Paths(request.against);
  RequireSeparateSets(dumps, against);
  RequireSeparateSets(Paths(request.arena_dumps), against);
  const auto read = [&] {
    const std::unique_ptr<Model> model = LoadModel(request);
    const auto frames =
        HasInputs(request) ? std::optional(OpenInputs(*model, request).frames()) : std::nullopt;
    return ReadTwoSets(*LayersOf(*model, request), dumps, against, frames, ReadOptionsOf(request));
  };
  TwoSets sets = traces ? traces->match_to_second_set() : read();
  reports.ProtectInputs(sets.reference.program()->files);
  Append(sets.device.arenas, request.arena_dumps);
  DiagnosedComparison result{Compare(sets.reference, sets.device, options)};
  if (request.no_diagnosis || traces || dumps.empty()) return result;
  if (HasInputs(request)) {
    result.diagnosis.sides = {SideOf(request, false), SideOf(request, true)};
  } else if (result.comparison.verdict() == Verdict::kMismatch) {
    result.comparison.notes.emplace_back("Give the input with -i to learn each side's arithmetic.");
  }
  return result;
}

// Null unless the dumps are those of inferences on an input that was set only once.
std::optional<OverwrittenInput> TryOverwrittenInput(const api::CompareRequest& request,
                                                    const ObservedRun& run) {
  const auto input_reuse = TargetOf(*run.program).input_reuse;
  // Only files can be read again.
  const bool is_mixed = !request.dump_arrays.empty() && !request.dumps.empty();
  if (input_reuse == nullptr || is_mixed) return std::nullopt;
  std::unique_ptr<Model> model;
  const auto reuse = [&](const Program& program) {
    if (!model) model = LoadModel(request);
    return input_reuse(*model, program);
  };
  const auto read = [&](const std::shared_ptr<const Program>& program, const Inputs& inputs) {
    return ReadEvidence(program, inputs, Paths(request.dumps), ReadOptionsOf(request));
  };
  return FindOverwrittenInput(run, reuse, read, RecompilerOf(request, run));
}

// Differences within the bound of an inexact rule have no cause to find, but may be another
// runtime's.
void NoteExactArithmetics(const ObservedRun& run, const Recompile& recompile,
                          ComparisonReport& report) {
  const auto is_excused = [](const TensorComparison& row) { return row.cumulative.unmodelled > 0; };
  if (report.verdict() != Verdict::kInconclusive || std::ranges::none_of(report.layers, is_excused))
    return;
  const std::vector<std::string> names = FittingArithmetics(run, recompile);
  if (names.empty()) return;
  report.notes.push_back(
      fmt::format("The arithmetic {} gives exactly these values. If that is what the device runs, "
                  "add --arithmetic {}",
                  Join(names, " or "), names[0]));
}

DiagnosedComparison CompareWithSimulation(const api::CompareRequest& request,
                                          const std::optional<TargetTraces>& traces,
                                          const CompareOptions& options, const Reports& reports) {
  ObservedRun run = traces ? traces->match_to_model(LoaderOf(request))
                           : ReadDumps(request, ReadOptionsOf(request));
  auto& [program, inputs, evidence] = run;
  reports.ProtectInputs(program->files);
  Append(evidence.arenas, request.arena_dumps);
  DiagnosedComparison result{Compare(program, inputs, evidence, options)};
  std::optional<OverwrittenInput> overwritten;
  if (!traces && result.comparison.verdict() != Verdict::kMatch)
    overwritten = TryOverwrittenInput(request, run);
  // It settles which input each inference was meant to have, so it is no mere diagnosis.
  if (overwritten && overwritten->cause.confirmed) {
    run = std::move(overwritten->run);
    result.comparison = Compare(program, inputs, evidence, options);
  } else if (overwritten && result.comparison.verdict() == Verdict::kInconclusive) {
    result.comparison.notes.emplace_back(
        "An input that was set once and then overwritten gives exactly these values, but they are "
        "too few to rule out chance. Print an inner layer too.");
  }
  const auto point_to_findings = TargetOf(*program).point_to_findings;
  if (point_to_findings != nullptr && result.comparison.verdict() != Verdict::kMatch)
    point_to_findings(*LoadModel(request), result.comparison);
  // Faults are simulated on a tensor's own grid.
  const bool in_real_units = std::ranges::any_of(
      evidence.dumps, [](const auto& entry) { return entry.second[0].in_real_units; });
  if (request.no_diagnosis || in_real_units) return result;
  NoteExactArithmetics(run, RecompilerOf(request, run), result.comparison);
  result.diagnosis =
      DiagnosePastOverwrittenDumps(result.comparison, run, options, RecompilerOf(request, run));
  if (overwritten && result.comparison.verdict() == Verdict::kMismatch)
    AddOverwrittenInput(std::move(overwritten->cause), result.diagnosis);
  return result;
}

Result CompareDumps(const api::CompareRequest& request, const Reports& reports,
                    const Progress& progress) {
  RequireDumps(request);
  const std::optional<TargetTraces> traces = OpenTraces(request);
  CompareOptions options = CompareOptionsOf(request, reports, progress);
  // A program that passes arrays has chosen its layers.
  options.partial = request.partial || !request.dump_arrays.empty();
  const auto compare = request.against.empty() ? CompareWithSimulation : CompareSets;
  return Conclude(compare(request, traces, options, reports), request, reports);
}

}  // namespace

Result Execute(const api::CompareRequest& request, const Progress& progress) {
  std::vector<std::string> dumps = request.dumps;
  Append(dumps, request.arena_dumps);
  Append(dumps, request.against);
  const Reports reports(request, "compare", Against(request.model, dumps),
                        FilesOf(request, request.inputs, dumps));
  reports.ProtectInputs({request.artifacts});
  return reports.During([&] { return CompareDumps(request, reports, progress); });
}

}  // namespace bittrue::commands
