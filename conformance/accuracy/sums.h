// What is added up over the frames, and how a part of it travels between machines.
#pragma once

#include <map>

#include "conformance/accuracy/predictions.h"

namespace bittrue::accuracy {

struct TensorSums {
  LossSums cumulative, isolated;
  bool isolable = true;
  std::shared_ptr<const DifferenceMap> cumulative_map, isolated_map;
};

struct Sums {
  std::map<TensorId, TensorSums> tensors;
  std::map<size_t, PredictionSums> outputs;
  std::string digest;

  void Merge(const Sums& other);
};

// Its chunks stay apart, since the order of additions decides the last bits.
struct Part {
  std::string fingerprint;
  int64_t first_frame = 0;
  std::vector<Sums> chunks;
  std::vector<size_t> watched_hazards;  // Positions in the program's list, of those that occurred.

  // Without the maps.
  std::string Pack() const;
  static Part Unpack(std::string_view packed);
};

}  // namespace bittrue::accuracy
