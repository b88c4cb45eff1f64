// What `verify` and `accuracy` need to know of a net, to compare it with the model that TI's
// compiler quantised it from.
#pragma once

#include "conformance/targets/target.h"
#include "formats/c7x/subgraph.h"

namespace bittrue::c7x {

// The source's inputs and layer outputs, by the names that a net's tensors have for them.
class SourceNames {
 public:
  // Ends the name of a tensor that has yet to be converted to the source's form, or has just been.
  static constexpr std::string_view kInternalFormat = "_netFormat";

  explicit SourceNames(const Program& source);
  // kNoTensor unless exactly one has that name.
  TensorId Find(std::string name) const;

 private:
  std::map<std::string, TensorId> by_name_;
};

// Of a layer that can run.
noise::Precision PrecisionOf(const Net& net, const Layer& layer);

Requantizer NetRequantizer();

}  // namespace bittrue::c7x
