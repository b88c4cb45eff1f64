// sim/offload/ takes a folder of C7x artifacts and the TFLite or ONNX model that it was compiled
// from, and gives both as one Model: the nets run as on the C7x, and the source's other operators
// as on the CPU. sim/load/ and conformance/targets/c7x/ call it.
//
// The source's tensors and remaining operators keep their indices. Those of a net are offset by its
// Offload::first_index.
#pragma once

#include "sim/model.h"
#include "sim/offload/partition.h"

namespace bittrue::c7x {

class OffloadedModel : public Model {
 public:
  OffloadedModel(const api::ModelOptions& options,
                 const std::shared_ptr<const graph::Model>& source);

  std::vector<TensorInfo> inputs() const override;
  // CompileOptions::arithmetic is that of the CPU's operators.
  std::shared_ptr<const Program> Compile(const CompileOptions& options) const override;
  std::unique_ptr<ModelEditor> MakeEditor(const CompileOptions& options) const override;

  const std::vector<Offload>& offloads() const { return partition_->offloads; }
  bool uses_cpu() const {
    return partition_->graph->subgraphs[0].operators.size() > offloads().size();
  }

 private:
  std::string file_, source_file_;
  std::shared_ptr<const Partition> partition_;
};

}  // namespace bittrue::c7x
