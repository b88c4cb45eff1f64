#include "sim/load/entry_point.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/tflite/reader.h"
#include "formats/tflite/signatures.h"
#include "sim/ethosu/ethosu_model.h"
#include "sim/ethosu/layout.h"
#include "sim/tflite/tflite_model.h"

namespace bittrue::tflite {
namespace {

int SubgraphOfSignature(const graph::Model& model, const std::string& key) {
  std::vector<std::string> keys;
  for (const Signature& signature : ReadSignatures(model)) {
    if (signature.key == key) return signature.subgraph;
    keys.push_back(Printable(signature.key));
  }
  Fail("there is no signature '{}'; it has {}", Printable(key),
       keys.empty() ? "none" : Join(keys, ", "));
}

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

std::unique_ptr<bittrue::Model> OpenEntryPoint(Bytes file, const std::string& name,
                                               const LoadOptions& options,
                                               const EntryPoint& entry) {
  return InFile(name, [&] {
    const std::shared_ptr<const graph::Model> stored = ReadModel(std::move(file));
    const int chosen = entry.signature.empty() ? 0 : SubgraphOfSignature(*stored, entry.signature);
    if (ethosu::HasCalls(*stored)) {
      if (chosen != 0) Refuse("a compiled model can be run only from its first subgraph");
      return ethosu::MakeModel(stored, name, options);
    }
    const std::shared_ptr<graph::Model> edited = graph::EditableCopy(stored);
    MakeMainGraph(*edited, chosen);
    graph::Subgraph& main = edited->subgraphs[0];
    if (entry.resize_fixed && options.input_shapes.size() == main.inputs.size()) {
      for (size_t k = 0; k < main.inputs.size(); ++k) {
        graph::Tensor& input = main.tensors[main.inputs[k]];
        input.info.shape = options.input_shapes[k];
        input.dynamic.assign(input.info.shape.size(), true);
      }
    }
    return MakeModel(edited, name, options);
  });
}

}  // namespace bittrue::tflite
