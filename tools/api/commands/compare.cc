#include "conformance/targets/c7x/traces.h"
#include "conformance/targets/tidl/trace_evidence.h"
#include "sim/load/outline.h"
#include "tools/api/commands/arrays.h"
#include "tools/api/commands/judging.h"
#include "tools/api/commands/loading.h"

namespace bittrue::commands {
namespace {

std::vector<c7x::Subgraph> ReadArtifacts(const std::string& path) {
  if (path.empty()) return {};
  std::vector<c7x::Subgraph> subgraphs = c7x::ReadSubgraphs(path);
  InFile(path, [&] { Require(!subgraphs.empty(), "it holds no C7x net and no descriptor"); });
  return subgraphs;
}

std::shared_ptr<const Program> LayersOf(const api::ModelOptions& options) {
  try {
    return LoadProgram(options);
  } catch (const Error& error) {
    const bool unsupported = error.kind() == Error::Kind::kUnsupported;
    if (auto outline = unsupported ? OutlineOf(options.model, options.embedded) : nullptr)
      return outline;
    throw;
  }
}

ReadOptions ReadOptionsOf(const api::CompareRequest& request) {
  return {.match = Choose<MatchBy>(request.match, "--match",
                                   {{"auto", MatchBy::kAuto},
                                    {"op", MatchBy::kOperator},
                                    {"tensor", MatchBy::kTensor},
                                    {"name", MatchBy::kName}}),
          .heading = request.heading,
          .show_log = request.show_log,
          .inputs = Paths(request.inputs)};
}

// An option that would have no effect is refused.
void RequireOptionsFit(const api::CompareRequest& request, bool has_traces) {
  const bool against = !request.against.empty();
  Require(!request.dumps.empty() || !request.dump_arrays.empty() || !request.arena_dumps.empty() ||
              request.tidl.stored_ranges,
          "expected at least one DUMP after the model, and before -i");
  Require(has_traces || request.artifacts.empty(),
          "--artifacts is for C7x traces, and no dump is named like one");
  Require(request.dump_arrays.empty() || !(has_traces || against),
          "arrays cannot be mixed with C7x traces or --against");
  Require(!against || (request.arithmetic.empty() && !request.tidl.stored_ranges),
          "--against simulates nothing, so it takes no --arithmetic and no --stored-ranges");
  Require(!against || Lowercase(request.kernels) == "auto" || request.kernels.empty(),
          "--against simulates nothing, so it takes no --kernels");
  if (against) RequireInputsForImageOptions(request);
  Require(!has_traces ||
              (request.heading.empty() && !request.show_log && request.arena_dumps.empty() &&
               !request.tidl.stored_ranges && ReadOptionsOf(request).match == MatchBy::kAuto),
          "C7x traces go by their data ids, and take no --heading, --match, --show-log, "
          "--arena-dump or --stored-ranges");
  Require(!has_traces || !against || !HasInputs(request),
          "two sets of C7x traces hold their own inputs, and take no -i");
  Require(!request.partial || !request.require_all,
          "--partial and --require-all contradict each other");
}

TwoSets ReadBothSets(const api::CompareRequest& request, c7x::TraceSet& traces) {
  const std::vector<Path> dumps = Paths(request.dumps), against = Paths(request.against);
  RequireSeparateSets(dumps, against);
  RequireSeparateSets(Paths(request.arena_dumps), against);
  if (traces.empty()) {
    const auto frames = HasInputs(request)
                            ? std::optional(OpenInputs(*LoadModel(request), request).frames())
                            : std::nullopt;
    return ReadTwoSets(*LayersOf(request), dumps, against, frames, ReadOptionsOf(request));
  }
  c7x::TraceSet reference(against);
  Require(std::filesystem::exists(request.model), "{}: there is no such file or folder",
          request.model);
  return c7x::PairTraceSets(
      request.model,
      ReadArtifacts(c7x::IsNetOrFolder(request.model) ? request.model : request.artifacts), traces,
      reference);
}

ObservedRun ReadTraces(const api::CompareRequest& request, c7x::TraceSet& traces) {
  if (c7x::IsNetOrFolder(request.model)) {
    Require(request.artifacts.empty(),
            "--artifacts goes with a source model, and MODEL is compiled");
    const std::unique_ptr<Model> model = LoadModel(request);
    std::optional<Inputs> inputs;
    if (HasInputs(request)) inputs = OpenInputs(*model, request);
    return c7x::MatchToNet(dynamic_cast<const c7x::C7xModel&>(*model), CompileOptionsOf(request),
                           inputs, traces);
  }
  const Job job = LoadJob(request, request);
  const auto subgraphs =
      request.artifacts.empty() ? traces.ReadListings() : ReadArtifacts(request.artifacts);
  return c7x::MatchToSource(job.program, job.inputs, subgraphs, traces, request.tolerances.empty());
}

ObservedRun ReadDumps(const api::CompareRequest& request) {
  const std::vector<Path> dumps = Paths(request.dumps);
  std::optional<RuntimeFile> recorded = FindRuntimeFile(dumps);
  const std::unique_ptr<Model> model = LoadModel(request);
  Inputs inputs = recorded && recorded->inputs && !HasInputs(request) ? std::move(*recorded->inputs)
                                                                      : OpenInputs(*model, request);
  CompileOptions compile = CompileOptionsOf(request, inputs);
  std::shared_ptr<const Program> program = model->Compile(compile);
  const bool selects = recorded && request.arithmetic.empty() &&
                       program->arithmetic != recorded->arithmetic &&
                       std::ranges::count(program->arithmetics, recorded->arithmetic) > 0;
  if (selects) {
    compile.arithmetic = recorded->arithmetic;
    program = model->Compile(compile);
  }
  Evidence evidence = ReadEvidence(program, inputs, dumps, ReadOptionsOf(request));
  if (selects)
    evidence.notes.push_back(fmt::format(
        "Only one runtime writes this kind of file, so the arithmetic is {}", program->arithmetic));
  Evidence arrays{DumpsOf(request.dump_arrays, *program, inputs.frames())};
  ClearUnusedDetections(*program, arrays);
  for (const auto& [id, given] : arrays.dumps)
    evidence.dumps[id].insert(evidence.dumps[id].end(), given.begin(), given.end());
  evidence.stored_ranges = request.tidl.stored_ranges;
  return {program, std::move(inputs), std::move(evidence)};
}

Result CompareDumps(const api::CompareRequest& request, const Reports& reports,
                    const Progress& progress) {
  c7x::TraceSet traces(Paths(request.dumps));
  RequireOptionsFit(request, !traces.empty());
  CompareOptions options = CompareOptionsOf(request, reports, progress);
  // A program that passes arrays has chosen its layers.
  options.partial = request.partial || !request.dump_arrays.empty();
  const auto add_arenas = [&](Evidence& evidence) {
    evidence.arenas.insert(evidence.arenas.end(), request.arena_dumps.begin(),
                           request.arena_dumps.end());
  };
  if (!request.against.empty()) {
    TwoSets sets = ReadBothSets(request, traces);
    reports.ProtectInputs(sets.reference.program()->files);
    add_arenas(sets.device);
    return Conclude({Compare(sets.reference, sets.device, options)}, request, reports);
  }
  auto [program, inputs, evidence] =
      traces.empty() ? ReadDumps(request) : ReadTraces(request, traces);
  reports.ProtectInputs(program->files);
  add_arenas(evidence);
  DiagnosedComparison result{Compare(program, inputs, evidence, options)};
  // Faults are simulated on a tensor's own grid.
  const bool in_real_units = std::ranges::any_of(
      evidence.dumps, [](const auto& entry) { return entry.second[0].in_real_units; });
  if (!request.no_diagnosis && !in_real_units)
    result.diagnosis = Diagnose(result.comparison, inputs, evidence, Recompiler(request, inputs));
  return Conclude(std::move(result), request, reports);
}

}  // namespace

Result Execute(const api::CompareRequest& request, const Progress& progress) {
  std::vector<std::string> dumps = request.dumps;
  dumps.insert(dumps.end(), request.arena_dumps.begin(), request.arena_dumps.end());
  dumps.insert(dumps.end(), request.against.begin(), request.against.end());
  const Reports reports(request, "compare", Against(request.model, dumps),
                        FilesOf(request, request.inputs, dumps));
  reports.ProtectInputs({request.artifacts});
  return reports.During([&] { return CompareDumps(request, reports, progress); });
}

}  // namespace bittrue::commands
