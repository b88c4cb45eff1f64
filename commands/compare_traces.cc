#include "commands/compare_traces.h"

#include "commands/loading.h"
#include "conformance/c7x/traces.h"
#include "conformance/compare/against.h"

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
    if (auto outline = unsupported ? OutlineOf(options.model) : nullptr) return outline;
    throw;
  }
}

ComparisonReport AgainstSecondSet(const api::CompareRequest& request, MatchBy match,
                                  c7x::TraceSet& traces) {
  Require(request.tolerances.empty(), "--against compares exactly, and takes no --tolerance");
  const std::vector<Path> dumps = Paths(request.dumps), against = Paths(request.against);
  RequireSeparateSets(dumps, against);
  if (traces.empty()) return CompareAgainst(*LayersOf(request), dumps, against, match);
  c7x::TraceSet reference(against);
  const bool is_compiled = c7x::IsNetOrFolder(request.model);
  Require(std::filesystem::exists(request.model), "{}: there is no such file or folder",
          request.model);
  return c7x::CompareTraceSets(request.model,
                               ReadArtifacts(is_compiled ? request.model : request.artifacts),
                               traces, reference);
}

DiagnosedComparison JudgeTraces(const c7x::TracedRun& run, const api::CompareRequest& request,
                                const CompareOptions& options) {
  ComparisonReport report = Compare(run.program, run.inputs, run.evidence, options);
  report.notes.insert(report.notes.end(), run.notes.begin(), run.notes.end());
  Diagnosis diagnosis;
  if (!request.no_diagnosis)
    diagnosis = Diagnose(report, run.inputs, run.evidence, Recompiler(request, run.inputs));
  return {std::move(report), std::move(diagnosis)};
}

DiagnosedComparison AgainstSimulation(const api::CompareRequest& request, c7x::TraceSet& traces,
                                      const CompareOptions& options) {
  if (c7x::IsNetOrFolder(request.model)) {
    Require(request.artifacts.empty(),
            "--artifacts goes with a source model, and MODEL is compiled");
    const std::unique_ptr<Model> model = LoadModel(request);
    std::optional<Inputs> inputs;
    if (HasInputs(request)) inputs = OpenInputs(*model, request);
    return JudgeTraces(c7x::MatchToNet(dynamic_cast<const c7x::C7xModel&>(*model),
                                       CompileOptionsOf(request), inputs, traces),
                       request, options);
  }
  const Job job = LoadJob(request, request);
  const auto subgraphs =
      request.artifacts.empty() ? traces.ReadListings() : ReadArtifacts(request.artifacts);
  auto result = c7x::MatchToSource(job.program, job.inputs, subgraphs, traces, options);
  if (const auto* run = std::get_if<c7x::TracedRun>(&result))
    return JudgeTraces(*run, request, options);
  return {std::get<ComparisonReport>(std::move(result))};
}

}  // namespace

std::optional<DiagnosedComparison> CompareTraces(const api::CompareRequest& request, MatchBy match,
                                                 const CompareOptions& options) {
  c7x::TraceSet traces(Paths(request.dumps));
  Require(!traces.empty() || request.artifacts.empty(),
          "--artifacts is for C7x traces, and no dump is named like one");
  if (traces.empty() && request.against.empty()) return std::nullopt;
  Require(request.dump_arrays.empty(), "arrays cannot be mixed with C7x traces or --against");
  DiagnosedComparison report = request.against.empty()
                                   ? AgainstSimulation(request, traces, options)
                                   : DiagnosedComparison{AgainstSecondSet(request, match, traces)};
  report.comparison.require_all = request.require_all;
  return report;
}

}  // namespace bittrue::commands
