#include "conformance/targets/c7x/target.h"

#include "base/error.h"
#include "base/text.h"
#include "conformance/targets/c7x/check.h"
#include "conformance/targets/c7x/trace_set.h"

namespace bittrue {
namespace c7x {
namespace {

std::vector<Subgraph> ReadArtifacts(const std::string& path) {
  if (path.empty()) return {};
  std::vector<Subgraph> subgraphs = ReadSubgraphs(path);
  InFile(path, [&] { Require(!subgraphs.empty(), "it holds no C7x net and no descriptor"); });
  return subgraphs;
}

ObservedRun MatchToModel(const api::CompareRequest& request, const RequestLoader& load,
                         TraceSet& traces) {
  if (IsNetOrFolder(request.model)) {
    Require(request.artifacts.empty(),
            "--artifacts goes with a source model, and MODEL is compiled");
    const std::unique_ptr<C7xModel> model = C7xModel::Load(request);
    return MatchToNet(*model, load.compile, load.inputs(*model), traces);
  }
  const ObservedRun source = load.run();
  const auto subgraphs =
      request.artifacts.empty() ? traces.ReadListings() : ReadArtifacts(request.artifacts);
  return MatchToSource(source.program, source.inputs, subgraphs, traces,
                       request.tolerances.empty());
}

TwoSets MatchToSecondSet(const api::CompareRequest& request, TraceSet& traces) {
  Require(request.inputs.empty() && request.input_arrays.empty(),
          "two sets of C7x traces hold their own inputs, and take no -i");
  TraceSet reference({request.against.begin(), request.against.end()});
  Require(std::filesystem::exists(request.model), "{}: there is no such file or folder",
          request.model);
  return PairTraceSets(
      request.model,
      ReadArtifacts(IsNetOrFolder(request.model) ? request.model : request.artifacts), traces,
      reference);
}

std::optional<TargetTraces> OpenTraces(const api::CompareRequest& request) {
  const auto traces =
      std::make_shared<TraceSet>(std::vector<Path>(request.dumps.begin(), request.dumps.end()));
  if (traces->empty()) return std::nullopt;
  Require(request.dump_arrays.empty(), "arrays cannot be mixed with C7x traces");
  Require(request.heading.empty() && !request.show_log && request.arena_dumps.empty() &&
              !request.tidl.stored_ranges &&
              (request.match.empty() || Lowercase(request.match) == "auto"),
          "C7x traces go by their data ids, and take no --heading, --match, --show-log, "
          "--arena-dump or --stored-ranges");
  return TargetTraces{[&request, traces](const RequestLoader& load) {
                        return MatchToModel(request, load, *traces);
                      },
                      [&request, traces] { return MatchToSecondSet(request, *traces); }};
}

}  // namespace
}  // namespace c7x

Target C7xTarget() {
  std::vector<std::string> names = {std::string(c7x::kTarget)};
  for (const c7x::Soc& soc : c7x::Socs()) {
    names.emplace_back(soc.name);
    names.insert(names.end(), soc.aliases.begin(), soc.aliases.end());
  }
  return {
      .names = names,
      .options = {{checks::HasFolderOptions, checks::kForFolders},
                  {[](const CheckRequest& request) {
                     return !request.deny.empty() || request.max_subgraphs;
                   },
                   "--deny and --max-subgraphs are for a C7x target"},
                  {[](const api::CompareRequest& request) { return !request.artifacts.empty(); },
                   "--artifacts is for C7x traces, and no dump is named like one"}},
      .is_default_for = checks::IsC7xArtifact,
      .check = checks::CheckOnC7x,
      .inspect_path = c7x::InspectPath,
      .open_traces = c7x::OpenTraces};
}

}  // namespace bittrue
