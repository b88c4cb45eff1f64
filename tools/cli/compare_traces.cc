#include "tools/cli/compare_traces.h"

#include "conformance/c7x/traces.h"
#include "tools/cli/loading.h"

namespace bittrue::cli {
namespace {

std::vector<Path> Paths(const std::vector<std::string>& names) {
  return {names.begin(), names.end()};
}

std::vector<c7x::Subgraph> ReadArtifacts(const std::string& path) {
  if (path.empty()) return {};
  std::vector<c7x::Subgraph> subgraphs = c7x::ReadSubgraphs(path);
  InFile(path, [&] { Require(!subgraphs.empty(), "it holds no C7x net and no descriptor"); });
  return subgraphs;
}

std::shared_ptr<const Program> LayersOf(const Arguments& arguments) {
  try {
    return LoadProgram(arguments);
  } catch (const Error& error) {
    const bool unsupported = error.kind() == Error::Kind::kUnsupported;
    if (auto outline = unsupported ? OutlineOf(arguments.model) : nullptr) return outline;
    throw;
  }
}

ComparisonReport AgainstSecondSet(const TraceArguments& arguments, MatchBy match,
                                  c7x::TraceSet& traces) {
  Require(arguments.tolerances.empty(), "--against compares exactly, and takes no --tolerance");
  const std::vector<Path> dumps = Paths(arguments.dumps), against = Paths(arguments.against);
  RequireSeparateSets(dumps, against);
  if (traces.empty()) return CompareAgainst(*LayersOf(arguments), dumps, against, match);
  c7x::TraceSet reference(against);
  const bool is_compiled = c7x::IsNetOrFolder(arguments.model);
  Require(std::filesystem::exists(arguments.model), "{}: there is no such file or folder",
          arguments.model);
  return c7x::CompareTraceSets(arguments.model,
                               ReadArtifacts(is_compiled ? arguments.model : arguments.artifacts),
                               traces, reference);
}

ComparisonReport Judge(const c7x::TracedRun& run, const TraceArguments& arguments,
                       const CompareOptions& options) {
  ComparisonReport report = Compare(run.program, run.inputs, run.evidence, options);
  report.notes.insert(report.notes.end(), run.notes.begin(), run.notes.end());
  if (!arguments.no_diagnosis)
    report.diagnosis =
        Diagnose(report, run.inputs, run.evidence, Recompiler(arguments, run.inputs));
  return report;
}

ComparisonReport AgainstSimulation(const TraceArguments& arguments, c7x::TraceSet& traces,
                                   const CompareOptions& options) {
  if (c7x::IsNetOrFolder(arguments.model)) {
    Require(arguments.artifacts.empty(),
            "--artifacts goes with a source model, and MODEL is compiled");
    const std::unique_ptr<Model> model = LoadModel(arguments);
    std::optional<Inputs> inputs;
    if (!arguments.inputs.empty())
      inputs = model->OpenInputs(Paths(arguments.inputs), arguments.image);
    return Judge(c7x::MatchToNet(dynamic_cast<const c7x::C7xModel&>(*model), OptionsOf(arguments),
                                 inputs, traces),
                 arguments, options);
  }
  const Job job = LoadJob(arguments);
  const auto subgraphs =
      arguments.artifacts.empty() ? traces.ReadListings() : ReadArtifacts(arguments.artifacts);
  auto result = c7x::MatchToSource(job.program, job.inputs, subgraphs, traces, options);
  if (const auto* run = std::get_if<c7x::TracedRun>(&result))
    return Judge(*run, arguments, options);
  return std::get<ComparisonReport>(std::move(result));
}

}  // namespace

Options TraceOptions(TraceArguments& arguments) {
  return {{"--against", &arguments.against,
           "A second set of dumps, to compare exactly in place of the simulation"},
          {"--artifacts", &arguments.artifacts,
           "For C7x traces against their source model: the folder, a net, or layer_info.txt"}};
}

std::optional<ExitStatus> CompareTraces(const TraceArguments& arguments, MatchBy match,
                                        const Reports& reports) {
  c7x::TraceSet traces(Paths(arguments.dumps));
  Require(!traces.empty() || arguments.artifacts.empty(),
          "--artifacts is for C7x traces, and no dump is named like one");
  if (traces.empty() && arguments.against.empty()) return std::nullopt;
  ComparisonReport report = arguments.against.empty()
                                ? AgainstSimulation(arguments, traces,
                                                    {.tolerances = arguments.tolerances,
                                                     .require_all = arguments.require_all,
                                                     .map_differences = reports.wants_maps()})
                                : AgainstSecondSet(arguments, match, traces);
  report.require_all = arguments.require_all;
  reports.Spare(report.program->files);
  return Conclude(report, arguments, reports);
}

}  // namespace bittrue::cli
