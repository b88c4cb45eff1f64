#include "formats/graph/model.h"

namespace bittrue::graph {

std::shared_ptr<Model> EditableCopy(const std::shared_ptr<const Model>& model) {
  const auto both = std::make_shared<std::pair<std::shared_ptr<const Model>, Model>>(
      model, Model{model->subgraphs, model->description, model->metadata});
  return {both, &both->second};
}

}  // namespace bittrue::graph
