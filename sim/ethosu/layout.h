// Where a compiled model keeps its tensors, and what each ethos-u operator hands to the driver.
#pragma once

#include <map>

#include "formats/ethosu/containers.h"
#include "formats/graph/model.h"
#include "sim/ethosu/registers.h"

namespace bittrue::ethosu {

// A tensor or an operator: its subgraph, and its index there.
using Id = std::pair<int, int>;

struct Call {
  Payload payload;
  ByteSpan constants;
  Regions regions;
  std::vector<int> inputs;   // Without the driver's own operands.
  std::vector<int> outputs;  // Those that it lists and something reads.
};

struct Layout {
  std::map<Id, Call> calls;
  std::map<Id, Address> addresses;
  std::vector<int> model_inputs;  // Positions in the graph's list, where old files put scratch too.
  int64_t arena_bytes = 0;
  int64_t fast_scratch_bytes = 0;
  bool own_scratch =
      false;  // Each call has its slice of the arena, and a device has one at a time.
  int constants_region = 0;  // It and region 0 have each other's spaces.

  std::optional<Address> AddressOf(int subgraph, int tensor) const;
  // The space of a region, or the region of a space.
  int Counterpart(int number) const {
    return number == constants_region ? 0 : number == 0 ? constants_region : number;
  }
};

bool HasCalls(const graph::Model& model);
Layout ReadLayout(const graph::Model& model);

}  // namespace bittrue::ethosu
