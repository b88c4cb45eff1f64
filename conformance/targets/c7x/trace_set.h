// The C7x traces among some dump files, and the layers to which they belong.
#pragma once

#include <set>

#include "conformance/evidence/evidence.h"
#include "formats/c7x/subgraph.h"
#include "formats/c7x/traces.h"
#include "formats/dumps/file_names.h"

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
  void Use(const TraceFiles& files) { used_.insert(&files); }
  void Leave(const TraceFiles& files, std::string reason,
             Account::Use use = Account::Use::kUnread) {
    reasons_[&files] = {use, std::move(reason)};
  }
  // For a subgraph that is not the one being compared.
  void LeaveThoseOf(const Subgraph& other);
  // Of every file but those in use.
  Account Rest() const;

 private:
  void AddOther(const DumpFile& file);
  void AddGroup(TraceFiles group);
  // Empty if traces of this base may be of `subgraph`.
  std::string WhyNotOf(const std::string& base, const std::vector<Subgraph>& all,
                       const Subgraph& subgraph, const ListedLayer& layer) const;

  std::multimap<int, TraceFiles> traces_;  // By data id.
  std::set<std::string> bases_;
  std::vector<Path> listings_;
  Account others_;
  std::set<const TraceFiles*> used_;
  std::map<const TraceFiles*, std::pair<Account::Use, std::string>> reasons_;
};

}  // namespace bittrue::c7x
