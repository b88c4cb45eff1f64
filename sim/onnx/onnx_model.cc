#include "sim/onnx/onnx_model.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "sim/graph/onnx/channels_last.h"
#include "sim/graph/onnx/units.h"
#include "sim/onnx/editor.h"
#include "sim/tflite/tflite_model.h"

namespace bittrue::onnx {
namespace {

// Users know only the file's tensors. One that lies inside a layer has no values to read, and a
// dump of it must not pass for one of a tensor that holds none.
void HideInnerTensors(const graph::Subgraph& stored, Program& program) {
  for (size_t id = stored.tensors.size(); id < program.tensors.size(); ++id) {
    if (program.tensors[id].info.name.empty()) program.tensors[id].index = -1;
  }
  for (const graph::Operator& op : stored.operators) {
    for (const int tensor : op.outputs) {
      if (program.tensors[tensor].storage == Storage::kNone)
        program.tensors[tensor].storage = Storage::kOpaque;
    }
  }
}

// Whether the least change in that input can move its output by any amount.
bool IsSteep(const Layer& layer, TensorId input) {
  return IsOneOf(layer.op, "Cast Ceil Floor Log Mod Reciprocal Round Sign ThresholdedRelu TopK") ||
         (layer.op == "Div" && layer.inputs.back() == input);
}

// A value that tips at a quantiser is off by a whole step. One more layer keeps that small, but in
// a deep network it has grown to 40 steps.
void MarkSpreadingErrors(Program& program) {
  constexpr int kTooDeep = 2;
  std::vector<int> depth(program.tensors.size());  // Of the layers behind it that can enlarge it.
  std::vector<bool> spreads(depth.size());
  for (auto layer = program.layers.rbegin(); layer != program.layers.rend(); ++layer) {
    int behind = 0;
    bool is_unbounded = false;
    for (const TensorId id : layer->outputs) {
      behind = std::max(behind, depth[id]);
      is_unbounded |=
          spreads[id] || (program.info(id).type != ElementType::kFloat32 && depth[id] >= kTooDeep);
    }
    const Traits& traits = layer->traits;
    behind += traits.classifies                                        ? kTooDeep
              : traits.converts || traits.moves_values || traits.pools ? 0
                                                                       : 1;
    for (const TensorId id : layer->inputs) {
      depth[id] = std::max(depth[id], behind);
      spreads[id] = spreads[id] || is_unbounded || IsSteep(*layer, id);
    }
    if (layer->unmodelled) layer->unmodelled->spreads = is_unbounded;
  }
}

// One for each operator, with the largest of its layers' bounds.
void WarnOfInexactLayers(Program& program) {
  struct Kind {
    std::vector<int> layers;
    ErrorBound bound;
  };
  std::map<std::pair<std::string, bool>, Kind> kinds;
  for (const Layer& layer : program.layers) {
    if (!layer.unmodelled) continue;
    Kind& kind = kinds[{layer.op, layer.unmodelled->relative == 0}];
    kind.layers.push_back(layer.index);
    kind.bound = {std::max(kind.bound.absolute, layer.unmodelled->absolute),
                  std::max(kind.bound.relative, layer.unmodelled->relative)};
  }
  for (auto& [key, kind] : kinds) {
    std::ranges::sort(kind.layers);
    program.warnings.push_back(fmt::format(
        "{} ({}): not exact. The {} arithmetic does not model all the runtime's steps there, "
        "so the runtime may differ by {}",
        FormatRanges("layer", kind.layers), key.first, program.arithmetic, Describe(kind.bound)));
  }
}

std::shared_ptr<graph::Model> Rewritten(const std::shared_ptr<const graph::Model>& model,
                                        const std::string& file, const std::map<int, Shape>& inputs,
                                        const CompileOptions& options) {
  const graph::Arithmetic& arithmetic = tflite::ChooseArithmetic(*model, options.arithmetic);
  std::shared_ptr<graph::Model> copy = graph::EditableCopy(model);
  if (arithmetic.optimise != nullptr && graph::Uses(*model, "onnx::DequantizeLinear"))
    arithmetic.optimise(*copy, *Survey(model, file, inputs, options));
  return copy;
}

class OnnxModel : public Model {
 public:
  OnnxModel(std::shared_ptr<const graph::Model> model, const api::ModelOptions& options)
      : model_(std::move(model)),
        file_(options.model),
        inputs_(tflite::InputsOf(*model_, options)),
        has_given_shapes_(!options.input_shapes.empty()) {}

  std::vector<TensorInfo> inputs() const override {
    InFile(file_, [&] { tflite::RequireSupportedInputs(model_->subgraphs[0]); });
    return inputs_;
  }

  std::shared_ptr<const Program> Compile(const CompileOptions& options) const override {
    std::shared_ptr<Program> program =
        InFile(file_, [&] { return LowerModel(model_, file_, shapes(), options); });
    if (!has_given_shapes_) WarnOfOpenSizes(*program);
    return program;
  }

  std::unique_ptr<ModelEditor> MakeEditor(const CompileOptions& options) const override {
    std::shared_ptr<const Program> program = Compile(options);
    return onnx::MakeEditor(model_, *Rewritten(model_, file_, shapes(), options),
                            std::move(program));
  }

  std::shared_ptr<const graph::Model> stored_graph() const override { return model_; }

 private:
  std::map<int, Shape> shapes() const {
    std::map<int, Shape> shapes;
    for (int k = 0; k < std::ssize(inputs_); ++k) shapes[k] = inputs_[k].shape;
    return shapes;
  }

  // A batch of one is what users expect. A longer sequence would pass for several frames.
  void WarnOfOpenSizes(Program& program) const {
    const graph::Subgraph& main = model_->subgraphs[0];
    for (const int tensor : main.inputs) {
      const graph::Tensor& input = main.tensors[tensor];
      if (input.dynamic.empty() ||
          std::count(input.dynamic.begin() + 1, input.dynamic.end(), true) == 0)
        continue;
      program.warnings.push_back(
          fmt::format("the input '{}' has open sizes besides its first, and is taken to be {}. "
                      "--input-shape gives another",
                      Printable(input.info.name), ToString(input.info.shape)));
    }
  }

  std::shared_ptr<const graph::Model> model_;
  std::string file_;
  std::vector<TensorInfo> inputs_;
  bool has_given_shapes_;
};

}  // namespace

// Weights are not dequantised, so none are packed.
std::shared_ptr<Program> Survey(const std::shared_ptr<const graph::Model>& model,
                                const std::string& file, const std::map<int, Shape>& inputs,
                                const CompileOptions& options) {
  const std::shared_ptr<graph::Model> marked = graph::EditableCopy(model);
  graph::Subgraph& main = marked->subgraphs[0];
  const std::vector<bool> fixed = FixedTensors(main, false);
  for (graph::Operator& op : main.operators)
    op.is_constant = !op.outputs.empty() && fixed[op.outputs[0]];
  return tflite::LowerModel(marked, file, inputs,
                            {.kernels = InstructionSet::kReference,
                             .first_frame = options.first_frame,
                             .marks_unsupported = true});
}

std::shared_ptr<Program> LowerModel(const std::shared_ptr<const graph::Model>& model,
                                    const std::string& file, const std::map<int, Shape>& inputs,
                                    const CompileOptions& options, graph::Delegate* delegate) {
  const graph::Subgraph& stored = model->subgraphs[0];
  const std::shared_ptr<graph::Model> folded = Rewritten(model, file, inputs, options);
  folded->subgraphs[0] = FoldUnits(stored, std::move(folded->subgraphs[0]), options.unfolded);
  std::shared_ptr<Program> program = tflite::LowerModel(folded, file, inputs, options, delegate);
  // Its layers are then those of one arithmetic alone.
  if (options.unfolded) program->arithmetics = {program->arithmetic};
  HideInnerTensors(stored, *program);
  KeepNeededPlanes(*program);
  if (delegate != nullptr) return program;  // It gives its own bounds and warnings.
  MarkSpreadingErrors(*program);
  WarnOfInexactLayers(*program);
  return program;
}

std::unique_ptr<Model> MakeModel(std::shared_ptr<const graph::Model> model,
                                 const api::ModelOptions& options) {
  return std::make_unique<OnnxModel>(std::move(model), options);
}

}  // namespace bittrue::onnx
