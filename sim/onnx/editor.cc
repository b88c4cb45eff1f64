#include "sim/onnx/editor.h"

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/onnx/attributes.h"
#include "formats/onnx/writer.h"
#include "sim/graph/onnx/units.h"
#include "sim/unsupported.h"

namespace bittrue::onnx {
namespace {

class OnnxEditor : public ModelEditor {
 public:
  OnnxEditor(std::shared_ptr<const graph::Model> model, const graph::Model& rewritten,
             std::shared_ptr<const Program> lowered)
      : ModelEditor(std::move(lowered)), model_(std::move(model)) {
    const graph::Subgraph& stored = model_->subgraphs[0];
    for (const int input : stored.inputs)
      base_.fixes_sizes |= program()->info(input).shape != stored.tensors[input].info.shape;
    for (const graph::Operator& op : rewritten.subgraphs[0].operators) {
      if (!Is(op, "QuantizeLinear") || op.outputs.empty() || op.inputs.size() < 2 ||
          op.outputs[0] >= std::ssize(stored.tensors))
        continue;
      const TensorInfo& info = program()->info(op.outputs[0]);
      if (info.quantization.channels.size() != 1 ||
          program()->tensors[op.outputs[0]].storage != Storage::kArena)
        continue;
      base_.quantized[info.name] = {info.type, info.quantization.channels[0],
                                    op.inputs[1] >= std::ssize(stored.tensors),
                                    op.options.onnx->as_unsigned};
    }
  }

  Submodel Whole() const override {
    return model_->files.empty() ? WholeFile(*model_) : Written(EndsOfProbe({}, false), base_);
  }

  Submodel Probe(const std::vector<TensorId>& tensors, bool stop) const override {
    Cut cut = base_;
    cut.drops_nodes = stop;
    return Written(EndsOfProbe(tensors, stop), cut);
  }

  // What a node measures may lie outside the range.
  Submodel Extract(std::span<const size_t> layers, const Values& /*values*/) const override {
    Cut cut = base_;
    cut.drops_nodes = cut.fixes_sizes = true;
    for (const graph::Operator& op : model_->subgraphs[0].operators) {
      if (!Is(op, "Shape Size") || op.outputs.empty()) continue;
      const ProgramTensor& sizes = program()->tensors[op.outputs[0]];
      if (sizes.storage == Storage::kConstant)
        cut.constants.push_back({.info = sizes.info, .data = sizes.data});
    }
    return Written(EndsOfLayers(layers), cut);
  }

 private:
  Submodel Written(Submodel submodel, Cut cut) const {
    const auto info = [&](TensorId id) {
      if (program()->tensors[id].storage == Storage::kOpaque && program()->stops_at)
        Refuse("'{}' cannot be an output, since its shape is not known without {}",
               Printable(program()->info(id).name), DescribeStop(*program()));
      return program()->info(id);
    };
    // A node may leave an output out, by giving it no name.
    std::erase_if(submodel.outputs, [&](TensorId id) { return program()->info(id).name.empty(); });
    cut.inputs = Mapped(submodel.inputs, info);
    cut.outputs = Mapped(submodel.outputs, info);
    submodel.model = fmt::format("model{}", model_->extension);
    submodel.files[submodel.model] = WriteModel(*model_, cut);
    return submodel;
  }

  std::shared_ptr<const graph::Model> model_;
  Cut base_;
};

}  // namespace

std::unique_ptr<ModelEditor> MakeEditor(std::shared_ptr<const graph::Model> model,
                                        const graph::Model& rewritten,
                                        std::shared_ptr<const Program> program) {
  return std::make_unique<OnnxEditor>(std::move(model), rewritten, std::move(program));
}

}  // namespace bittrue::onnx
