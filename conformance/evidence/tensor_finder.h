// Which tensors a dump file's name can mean.
#pragma once

#include <map>
#include <set>

#include "conformance/evidence/evidence.h"
#include "formats/dumps/file_names.h"

namespace bittrue {

class TensorFinder {
 public:
  struct Result {
    std::vector<TensorId> candidates;
    std::string why_none;
    bool holds_no_data = false;
    bool ambiguous =
        false;  // The name is a tensor's, but does not lead to one that can be compared.
  };

  explicit TensorFinder(const Program& program);

  // `numbers` says what a number without a keyword counts.
  Result Find(const DumpName& name, const Path& relative, MatchBy match, MatchBy numbers) const;
  std::vector<TensorId> ByName(const DumpName& name, const Path& relative) const;

 private:
  Result ByIndex(const DumpName& name, MatchBy numbers) const;
  Result ByLayer(int64_t index, const DumpName& name) const;
  Result ByTensor(int64_t index) const;

  const Program& program_;
  std::multimap<std::string, TensorId> by_plain_name_;
  std::map<int64_t, TensorId> by_index_;
  std::multimap<int64_t, const Layer*> layers_;
  std::set<std::string> plain_ops_;
};

}  // namespace bittrue
