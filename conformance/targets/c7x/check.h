// The checks for TIDL on C7x: of a source model before compiling, and of the artifacts after.
#pragma once

#include "conformance/check/check.h"
#include "conformance/check/node.h"
#include "formats/c7x/releases.h"
#include "formats/c7x/subgraph.h"

namespace bittrue::checks {

inline constexpr const char* kCompileAgain =
    "Compile again into an empty folder, and copy all of it";

inline constexpr const char* kAvoidSubtraction =
    "Write a - b as a + b * -1, put SUB on the deny list, or compile with release 11.2";

inline constexpr const char* kForFolders =
    "--log, --known-good and --model are for a folder of C7x artifacts";
inline bool HasFolderOptions(const CheckRequest& request) {
  return !request.log.empty() || !request.known_good.empty() || !request.source.empty();
}

// Whether it is a folder or a net, and no source model.
bool IsC7xArtifact(const CheckSubject& subject);
void CheckOnC7x(const CheckSubject& subject, const CheckRequest& options, CheckReport& report);

// For each operator of the main graph, why TIDL leaves it to the CPU; empty if it does not. `soc`
// may be null. Doubts about accepted operators go into the report.
std::vector<std::string> C7xRejections(const graph::Model& model, const c7x::Soc* soc,
                                       bool prequantized, const CheckRequest& options,
                                       CheckReport& report);
// The accepted operators, grouped as TensorFlow Lite groups them for any delegate. That
// stands in for the grouping of ONNX nodes, which depends on how the runtime has rewritten them.
c7x::NodeGroups GroupForDelegate(const graph::Subgraph& graph,
                                 const std::vector<std::string>& rejections);
// Whether TIDL's detection path may absorb operators that it would otherwise reject.
bool TakesDetectionPath(const graph::Model& model);
bool IsPrequantized(const graph::Model& model);

// Those of `nodes` that are a SUB of two variable tensors, which release 10.0 compiles as their
// sum.
std::vector<int> SubtractionsOfVariables(const graph::Subgraph& graph,
                                         const std::vector<int>& nodes);
// Reports each of those that has become a sum in this net.
void CheckC7xSubtractions(const graph::Subgraph& graph, const std::vector<int>& nodes,
                          const c7x::SubgraphFiles& files, CheckReport& report);
// For a net that no allowedNode.txt describes: that `graph` has its outputs, and its subtractions.
void CheckStandaloneNet(const graph::Subgraph& graph, const c7x::SubgraphFiles& files,
                        CheckReport& report);
// What these checks take for a source model. An ONNX model, which must be surveyed, keeps only the
// nodes that depend on its inputs, under the names that the file has for their operators.
std::shared_ptr<const graph::Model> ForC7xChecks(const std::shared_ptr<const graph::Model>& source);

struct SourceNode {
  std::string op, reason;
  bool is_gap = false;  // It runs nowhere, as a constant does.
};
// Fills in the report's placement, with a finding for each node that stays on the CPU.
void PlaceOnC7x(const std::vector<SourceNode>& nodes, const c7x::NodeGroups& groups,
                CheckReport& report);

void EstimateC7xPartition(const CheckSubject& subject, const c7x::Soc* soc,
                          const CheckRequest& options, CheckReport& report);

// What the runtime's and the firmware's messages say, and how it fits the folder.
struct C7xFolderFacts {
  std::optional<c7x::NodeGroups> allowed;
  bool has_allowed_file = false;
  std::vector<uint32_t> versions;
  int64_t net_bytes = 0;
};
void CheckC7xLog(const Path& log, const C7xFolderFacts& folder, CheckReport& report);

// One subgraph's net and descriptor, as far as they can be read.
struct C7xPair {
  c7x::SubgraphFiles files;
  std::optional<c7x::NetHeader> header;
  std::optional<c7x::Descriptor> descriptor;
  int64_t net_bytes = 0, descriptor_bytes = 0;
};
C7xPair CheckC7xPair(const c7x::SubgraphFiles& files, const c7x::Soc* soc, CheckReport& report);
// Gives each node the likely reason, should it be on the CPU. Notes if `groups`, the real ones,
// differ from the estimate.
std::vector<SourceNode> CompareWithEstimate(const graph::Model& model,
                                            const c7x::NodeGroups& groups,
                                            const std::vector<C7xPair>& pairs, const c7x::Soc* soc,
                                            const CheckRequest& options, CheckReport& report);
// That they come from one release and are for one device, as is the net or folder that works,
// if that is given.
void CheckC7xOrigins(const std::vector<C7xPair>& pairs, const Path& known_good,
                     CheckReport& report);

}  // namespace bittrue::checks
