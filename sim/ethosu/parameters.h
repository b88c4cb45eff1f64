// Reading an operation's weights, scale records and table from memory as it is when it is issued.
#pragma once

#include <functional>
#include <map>

#include "sim/ethosu/operation.h"

namespace bittrue::ethosu {

class ParameterLoader {
 public:
  using Reader = std::function<Bytes(const Extent&)>;

  // Adds a hazard for a stream that does not fit the operation.
  void Load(Operation& op, const Npu& npu, const Reader& read, std::vector<Hazard>& hazards);

 private:
  // By content, since Vela moves weights about and reuses their addresses.
  std::map<std::pair<WeightLayout, std::vector<Bytes>>, std::shared_ptr<const Weights>> decoded_;
};

}  // namespace bittrue::ethosu
