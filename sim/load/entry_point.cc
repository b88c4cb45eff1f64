#include "sim/load/entry_point.h"

#include "base/error.h"
#include "base/text.h"
#include "formats/tflite/reader.h"

namespace bittrue {
namespace {

void MakeMainGraph(graph::Model& model, int chosen) {
  std::swap(model.subgraphs[0], model.subgraphs[chosen]);
  for (graph::Subgraph& graph : model.subgraphs) {
    for (graph::Operator& op : graph.operators) {
      for (int& callee : op.options.subgraphs)
        callee = callee == 0 ? chosen : callee == chosen ? 0 : callee;
    }
  }
}

}  // namespace

int SubgraphOfSignature(const graph::Model& model, const std::string& key) {
  if (key.empty()) return 0;
  std::vector<std::string> keys;
  for (const tflite::Signature& signature : tflite::ReadSignatures(model)) {
    if (signature.key == key) return signature.subgraph;
    keys.push_back(Printable(signature.key));
  }
  Fail("there is no signature '{}'; it has {}", Printable(key),
       keys.empty() ? "none" : Join(keys, ", "));
}

std::shared_ptr<const graph::Model> WithEntryPoint(const std::shared_ptr<const graph::Model>& model,
                                                   const api::ModelOptions& options) {
  if (options.signature.empty() && !options.resize_fixed) return model;
  const std::shared_ptr<graph::Model> edited = graph::EditableCopy(model);
  MakeMainGraph(*edited, SubgraphOfSignature(*model, options.signature));
  graph::Subgraph& main = edited->subgraphs[0];
  if (options.resize_fixed && options.input_shapes.size() == main.inputs.size()) {
    for (size_t k = 0; k < main.inputs.size(); ++k) {
      graph::Tensor& input = main.tensors[main.inputs[k]];
      input.info.shape = CheckedShape(options.input_shapes[k]);
      input.dynamic.assign(input.info.shape.size(), true);
    }
  }
  return edited;
}

}  // namespace bittrue
