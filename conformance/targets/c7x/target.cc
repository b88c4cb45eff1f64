#include "conformance/targets/c7x/target.h"

#include "base/error.h"
#include "base/text.h"
#include "conformance/targets/c7x/check.h"
#include "conformance/targets/c7x/requantized.h"
#include "conformance/targets/c7x/trace_set.h"
#include "sim/load/load.h"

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
    if (!request.source.empty()) {
      const OffloadedModel model(request, ReadSourceOfNets(request.source));
      return MatchToNets(model, load.compile, load.inputs(model), traces);
    }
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
  Require(request.source.empty(),
          "two sets of C7x traces need no simulation, and take no --source");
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
      .finding_ids =
          "c7x-allowed-nodes-invalid c7x-allowed-nodes-missing c7x-calibration-frames c7x-cores "
          "c7x-cpu-operator c7x-descriptor-invalid c7x-descriptor-mismatch "
          "c7x-descriptor-missing c7x-descriptor-size c7x-device c7x-doubtful c7x-erased-input "
          "c7x-estimate c7x-float-net c7x-graph-info c7x-known-good c7x-layer-info "
          "c7x-log-allowed-nodes c7x-log-checksum c7x-log-descriptor-size c7x-log-file-missing "
          "c7x-log-folder c7x-log-libraries c7x-log-memory c7x-log-no-memory-plan "
          "c7x-log-node-create c7x-log-nothing-offloaded c7x-log-offload c7x-log-other "
          "c7x-log-other-folder c7x-log-silent c7x-log-version c7x-mean-axes "
          "c7x-metadata-invalid c7x-metadata-missing c7x-mixed-nets c7x-net-invalid "
          "c7x-net-missing c7x-net-not-read c7x-net-truncated c7x-no-memory-plan "
          "c7x-not-calibrated c7x-not-simulated c7x-offload c7x-opset c7x-other-model "
          "c7x-pair-missing "
          "c7x-parent-folder "
          "c7x-partition-differs c7x-per-channel-fully-connected c7x-prequantized "
          "c7x-release-dependent c7x-scratch-differs c7x-several-subgraphs c7x-stale-pair "
          "c7x-sub-as-sum c7x-subgraph-limit c7x-tvm c7x-version",
      .inspect_path = c7x::InspectPath,
      .open_traces = c7x::OpenTraces,
      .requantizer = c7x::NetRequantizer()};
}

}  // namespace bittrue
