// The C7x traces among some dump files, and the layers to which they belong.
#pragma once

#include <set>

#include "conformance/compare/against.h"
#include "conformance/evidence/evidence.h"
#include "formats/c7x/subgraph.h"
#include "formats/c7x/traces.h"
#include "formats/dumps/file_names.h"
#include "sim/c7x/c7x_model.h"
#include "sim/offload/offloaded_model.h"

namespace bittrue::c7x {

// One tensor's file, or its file from each core.
struct TraceFiles {
  std::string base;
  int id = 0;
  bool floats = false;
  std::vector<Band> bands;  // In rising order of cores.

  bool banded() const { return bands[0].core > 0; }
  std::string source() const;
};

// Checks the size of the elements against `tensor`.
Trace ReadAs(const TraceFiles& files, const Tensor& tensor);

class TraceSet {
 public:
  // Holds no trace if the paths have none.
  explicit TraceSet(const std::vector<Path>& paths);

  bool empty() const { return traces_.empty(); }
  // From the nets and layer_info.txt files that lie among the traces.
  std::vector<Subgraph> ReadListings() const;
  // From the traces' names alone, in the order of data ids.
  std::vector<Subgraph> GuessListings() const;

  // Those of a layer of `subgraph`, one of `all`. With `any_bands`, the cores' files need not add
  // up to the layer's shape.
  std::vector<const TraceFiles*> Find(const std::vector<Subgraph>& all, const Subgraph& subgraph,
                                      const ListedLayer& layer, bool any_bands = false);
  // The same, with the files that a layer of another subgraph writes under the same name.
  std::vector<const TraceFiles*> Candidates(const std::vector<Subgraph>& all,
                                            const Subgraph& subgraph, const ListedLayer& layer,
                                            bool any_bands = false);
  void Use(const TraceFiles& files) { used_.insert(&files); }
  void Leave(const TraceFiles& files, std::string reason,
             Account::Use use = Account::Use::kUnread) {
    reasons_[&files] = {use, std::move(reason)};
  }
  // For a subgraph that is not the one being compared.
  void LeaveThoseOf(const Subgraph& other);
  // The files that are no traces but may hold tensors, such as output_0.bin. The caller then
  // accounts for them.
  std::vector<DumpFile> TakeOtherDumps();
  // Of every file but those in use.
  Account Rest() const;

 private:
  void AddOther(const DumpFile& file);
  void AddGroup(TraceFiles group);
  // Empty if traces of this base may be of `subgraph`.
  std::string WhyNotOf(const std::string& base, const std::vector<Subgraph>& all,
                       const Subgraph& subgraph) const;

  std::multimap<int, TraceFiles> traces_;  // By data id.
  std::set<std::string> bases_;
  std::vector<Path> listings_;
  Account others_;
  std::vector<DumpFile> other_dumps_;
  std::set<const TraceFiles*> used_;
  std::map<const TraceFiles*, std::pair<Account::Use, std::string>> reasons_;
};

// The three things that C7x traces can be compared with: their net, the source model, other traces.

// Layers that cannot be simulated are not compared, and the simulation goes on from their traces.
// Without `inputs`, the traces of the net's inputs stand in.
ObservedRun MatchToNet(const C7xModel& model, const CompileOptions& options,
                       std::optional<Inputs> inputs, TraceSet& traces);
// The same for all nets of a folder, with the CPU's operators between them. Other dumps, such as of
// the model's outputs, may lie among the traces.
ObservedRun MatchToNets(const OffloadedModel& model, const CompileOptions& options,
                        std::optional<Inputs> inputs, TraceSet& traces);

// Traces that hold the source's own integers are given as such, if `exactly`. Any others are given
// in real units.
ObservedRun MatchToSource(const std::shared_ptr<const Program>& source, const Inputs& inputs,
                          const std::vector<Subgraph>& subgraphs, TraceSet& traces, bool exactly);

// Where either set brings a layer_info.txt of its own, layers are paired by name. `subgraphs` may
// be empty.
TwoSets PairTraceSets(const std::string& model, std::vector<Subgraph> subgraphs, TraceSet& traces,
                      TraceSet& reference);

}  // namespace bittrue::c7x
