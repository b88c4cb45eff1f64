#include "sim/tflite/tflite_model.h"

#include <algorithm>

#include "base/error.h"
#include "base/lines.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/executorch/reader.h"
#include "formats/onnx/reader.h"
#include "sim/arithmetics/arithmetics.h"
#include "sim/graph/demands.h"
#include "sim/graph/graph.h"
#include "sim/program.h"
#include "sim/tflite/editor.h"

namespace bittrue::tflite {

TensorInfo WithShape(const graph::Tensor& tensor, const Shape& shape) {
  TensorInfo info = tensor.info;
  bool fits = shape.size() == info.shape.size();
  std::vector<std::string> sizes;
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    fits = fits && (tensor.dynamic[axis] || shape[axis] == info.shape[axis]);
    sizes.push_back(tensor.dynamic[axis] ? "?" : std::to_string(info.shape[axis]));
  }
  Require(fits, "expected a shape like {}, found {}", Join(sizes, "x"), ToString(shape));
  info.shape = shape;
  return info;
}

void RequireSupportedInputs(const graph::Subgraph& main) {
  for (size_t k = 0; k < main.inputs.size(); ++k)
    AtPlace(fmt::format("input {}", k), [&] { RequireSupported(main.tensors[main.inputs[k]]); });
}

namespace {

std::vector<std::string> ArithmeticsOf(const graph::Model& model) {
  return graph::ArithmeticNames(executorch::IsProgram(model) ? graph::ExecuTorchRuntimes()
                                : onnx::IsModel(model)       ? graph::OnnxRuntimes()
                                                             : graph::ListedRuntimes());
}

std::string TargetOf(const graph::Model& model) {
  return executorch::IsProgram(model) ? "executorch" : onnx::IsModel(model) ? "onnx" : "tflite";
}

}  // namespace

// A program whose delegates do all the work has no arithmetic of its own, so any will do.
const graph::Arithmetic& ChooseArithmetic(const graph::Model& model, const std::string& name) {
  const bool is_program = executorch::IsProgram(model);
  const std::vector<std::string> names = ArithmeticsOf(model);
  const bool has_no_kernels =
      is_program && std::ranges::none_of(model.subgraphs[0].operators, executorch::IsKernel);
  Require(name.empty() || has_no_kernels || std::ranges::count(names, Lowercase(name)) > 0,
          "expected an arithmetic for this model ({}), found '{}'", Join(names, ", "), name);
  return graph::FindArithmetic(name.empty() ? names[0] : name);
}

std::vector<TensorInfo> InputsOf(const graph::Model& model, const api::ModelOptions& options) {
  const graph::Subgraph& main = model.subgraphs[0];
  const std::vector<api::Shape>& shapes = options.input_shapes;
  Require(shapes.empty() || shapes.size() == main.inputs.size(), "expected {}, found {}",
          Counted(std::ssize(main.inputs), "input shape"), shapes.size());
  Require(options.source.empty() && options.debug_db.empty(),
          "--source and --debug-db are for a model that Vela compiled, and this one has no NPU "
          "operator");
  std::vector<TensorInfo> inputs;
  for (size_t k = 0; k < main.inputs.size(); ++k) {
    const graph::Tensor& tensor = main.tensors[main.inputs[k]];
    inputs.push_back(AtPlace(fmt::format("input {}", k), [&] {
      return shapes.empty() ? tensor.info : WithShape(tensor, CheckedShape(shapes[k]));
    }));
  }
  return inputs;
}

namespace {

class TfliteModel : public bittrue::Model {
 public:
  TfliteModel(std::shared_ptr<const graph::Model> model, const api::ModelOptions& options)
      : model_(std::move(model)), file_(options.model), inputs_(InputsOf(*model_, options)) {}

  std::vector<TensorInfo> inputs() const override {
    InFile(file_, [&] { RequireSupportedInputs(model_->subgraphs[0]); });
    return inputs_;
  }

  std::shared_ptr<const Program> Compile(const CompileOptions& options) const override {
    std::map<int, Shape> shapes;
    for (int k = 0; k < std::ssize(inputs_); ++k) shapes[k] = inputs_[k].shape;
    return InFile(file_, [&] { return LowerModel(model_, file_, shapes, options); });
  }

  std::shared_ptr<const Program> Outline() const override {
    const graph::Subgraph& graph = model_->subgraphs[0];
    auto program = std::make_shared<Program>(Program{.file = file_,
                                                     .target = TargetOf(*model_),
                                                     .inputs = graph.inputs,
                                                     .outputs = graph.outputs});
    for (const graph::Tensor& tensor : graph.tensors) {
      const bool computed = tensor.data.empty() && !tensor.is_resource && !tensor.is_variable;
      const Storage storage = tensor.unsupported.empty() ? Storage::kArena : Storage::kOpaque;
      program->AddTensor({tensor.info, static_cast<int>(program->tensors.size()),
                          computed ? storage : Storage::kNone});
    }
    for (const graph::Operator& op : graph.operators) {
      Layer layer{static_cast<int>(program->layers.size()), op.name, Basis::kConfirmed, op.inputs,
                  op.outputs};
      std::erase(layer.inputs, -1);
      std::erase_if(layer.outputs, [&](int id) { return graph.tensors[id].is_resource; });
      layer.stateful = std::ranges::any_of(layer.inputs, [&](int id) {
        return graph.tensors[id].is_variable || graph.tensors[id].is_resource;
      });
      layer.traits = TraitsOf(op.name);
      program->layers.push_back(std::move(layer));
    }
    return program;
  }

  std::unique_ptr<ModelEditor> MakeEditor(const CompileOptions& options) const override {
    const bool copies_file = options.marks_unsupported && !executorch::IsProgram(*model_);
    return tflite::MakeEditor(model_, copies_file ? Outline() : Compile(options));
  }

  std::shared_ptr<const graph::Model> stored_graph() const override { return model_; }

 private:
  std::shared_ptr<const graph::Model> model_;
  std::string file_;
  std::vector<TensorInfo> inputs_;
};

}  // namespace

std::shared_ptr<Program> LowerModel(const std::shared_ptr<const graph::Model>& model,
                                    const std::string& file, const std::map<int, Shape>& inputs,
                                    const CompileOptions& options, graph::Delegate* delegate) {
  graph::CheckCalls(*model);
  auto program = std::make_shared<Program>();
  graph::Lowering lowering{*model,
                           ChooseArithmetic(*model, options.arithmetic),
                           *program,
                           delegate,
                           options.marks_unsupported,
                           options.drops_lost_outputs};
  if (!options.marks_unsupported) {
    graph::RequireKnownOperators(lowering);
    RequireSupportedInputs(model->subgraphs[0]);
  }
  program->file = file;
  program->arithmetics = ArithmeticsOf(*model);
  program->target = TargetOf(*model);
  program->channels_first = onnx::IsModel(*model);
  program->files = model->files;
  program->arithmetic = lowering.arithmetic.name;
  program->runs_on = lowering.arithmetic.runs_on;
  program->kernels = options.kernels;
  program->owners.push_back(model);
  if (lowering.arithmetic.basis != Basis::kConfirmed) {
    program->warnings.push_back(
        fmt::format("the {} arithmetic is unverified: it follows the runtime's source, and has not "
                    "been compared with such a build",
                    program->arithmetic));
  }
  Append(program->warnings, model->notes);
  if (!model->other_entry_points.empty()) {
    program->warnings.push_back(fmt::format("this is the method '{}' alone; --method chooses {}",
                                            Snippet(model->entry_point),
                                            Join(model->other_entry_points, ", ")));
  }

  graph::Graph graph(lowering, 0, 0);
  for (const auto& [position, shape] : inputs) {
    const size_t k = program->inputs.size();
    graph::Value& input = graph.BindInput(position, shape);
    const TensorInfo& info = program->info(input.id);
    program->inputs.push_back(input.id);
    if (k < options.first_frame.size() && graph::CouldBeShape(info) &&
        options.first_frame[k].size() == info.bytes()) {
      input.known = options.first_frame[k];
    }
  }
  if (delegate != nullptr) delegate->Begin(graph);
  graph.LowerOperators();
  for (const std::string& name : lowering.unassigned)
    Require(program->stops_at.has_value(), "the variable '{}' is read, and never assigned", name);
  for (const graph::Value* output : graph.Outputs()) {
    if (!output->resource.empty()) Refuse("a resource as a model output is not supported");
    program->outputs.push_back(output->id);
  }
  if (delegate != nullptr) delegate->End(graph);
  PlanMemory(*program);
  return program;
}

std::unique_ptr<bittrue::Model> MakeModel(std::shared_ptr<const graph::Model> model,
                                          const api::ModelOptions& options) {
  return std::make_unique<TfliteModel>(std::move(model), options);
}

}  // namespace bittrue::tflite
