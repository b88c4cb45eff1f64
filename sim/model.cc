#include "sim/model.h"

#include "base/error.h"
#include "formats/graph/model.h"

namespace bittrue {

Inputs Model::OpenInputs(const std::vector<Path>& paths, const api::ImageOptions& image) const {
  const std::shared_ptr<const graph::Model> graph = stored_graph();
  const std::vector<TensorInfo> tensors = inputs();
  if (!paths.empty() || graph == nullptr || graph->tests.inputs.empty())
    return Inputs::Open(paths, tensors, image);
  Require(graph->tests.fault.empty(), "{}", graph->tests.fault);
  std::vector<Frames> frames;
  for (size_t k = 0; k < tensors.size(); ++k)
    frames.push_back(Frames::InMemory(graph->tests.inputs[k], tensors[k].bytes()));
  return Inputs(std::move(frames));
}

}  // namespace bittrue
