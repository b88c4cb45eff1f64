// What is known of a layer beyond the frames that were run. verify/ fills it in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conformance/differences/differences.h"
#include "sim/program.h"

namespace bittrue {

// Values on which a layer of the second model gives another result than the source's.
struct Witness {
  // Of the source: the tensors that the layer, and any that were fused into it, read.
  std::vector<TensorId> inputs;
  std::vector<Bytes> values;
  Bytes expected, actual;
  Differences found;
  // "the bias of channel 7 is 1203 and should be 1075". Empty if none is known.
  std::string parameter;
  int layer = 0;  // The index of the layer that has that parameter.
};

struct Proof {
  enum class Standing { kWrong, kTested, kProved };

  Standing standing = Standing::kTested;
  std::string how;                 // "for all 256 values"
  std::optional<int> judged_with;  // The index of the layer that it was fused into.
  double bound = 0;                // In stored steps, where it is proved equal only that nearly.
  std::optional<Witness> witness;
};

std::string_view Name(Proof::Standing standing);

}  // namespace bittrue
