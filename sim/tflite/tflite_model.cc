#include "sim/tflite/tflite_model.h"

#include "base/error.h"
#include "base/text.h"
#include "sim/memory_plan.h"
#include "sim/tflite/graph.h"

namespace bittrue::tflite {
namespace {

TensorInfo WithShape(const Tensor& tensor, const Shape& shape) {
  TensorInfo info = tensor.info;
  bool fits = shape.size() == info.shape.size();
  std::vector<std::string> sizes;
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    fits = fits && (tensor.dynamic[axis] || shape[axis] == info.shape[axis]);
    sizes.push_back(tensor.dynamic[axis] ? "?" : std::to_string(info.shape[axis]));
  }
  Require(fits, "expected a shape like {}, found {}", Join(sizes, "x"), ToString(shape));
  info.shape = CheckedShape({shape.begin(), shape.end()});
  return info;
}

class TfliteModel : public bittrue::Model {
 public:
  TfliteModel(std::shared_ptr<const tflite::Model> model, std::string file,
              const LoadOptions& options)
      : model_(std::move(model)), file_(std::move(file)) {
    const Subgraph& main = model_->subgraphs[0];
    const std::vector<Shape>& shapes = options.input_shapes;
    Require(shapes.empty() || shapes.size() == main.inputs.size(), "expected {}, found {}",
            Counted(std::ssize(main.inputs), "input shape"), shapes.size());
    RequireKnownOperators(*model_);
    for (size_t k = 0; k < main.inputs.size(); ++k) {
      const Tensor& tensor = main.tensors[main.inputs[k]];
      inputs_.push_back(AtPlace(fmt::format("input {}", k), [&] {
        RequireSupported(tensor);
        return shapes.empty() ? tensor.info : WithShape(tensor, shapes[k]);
      }));
    }
  }

  std::vector<TensorInfo> inputs() const override { return inputs_; }

  std::shared_ptr<const Program> Compile(const CompileOptions& options) const override {
    auto program = std::make_shared<Program>();
    InFile(file_, [&] {
      Lowering lowering{*model_, FindProfile(options.arithmetic), *program};
      program->file = file_;
      program->target = "tflite";
      program->arithmetic = lowering.profile.name;
      program->kernels = options.kernels;
      program->owners.push_back(model_);

      Graph graph(lowering, 0, 0);
      for (size_t k = 0; k < inputs_.size(); ++k) {
        Value& input = graph.BindInput(k, inputs_[k].shape);
        program->inputs.push_back(input.id);
        if (k < options.first_frame.size() && CouldBeShape(inputs_[k]) &&
            options.first_frame[k].size() == inputs_[k].bytes()) {
          input.known = options.first_frame[k];
        }
      }
      graph.LowerOperators();
      for (const Value* output : graph.Outputs()) {
        if (!output->resource.empty()) Refuse("a resource as a model output is not supported");
        program->outputs.push_back(output->id);
      }
      PlanMemory(*program);
    });
    return program;
  }

 private:
  std::shared_ptr<const tflite::Model> model_;
  std::string file_;
  std::vector<TensorInfo> inputs_;
};

}  // namespace

std::unique_ptr<bittrue::Model> MakeModel(std::shared_ptr<const Model> model, std::string file,
                                          const LoadOptions& options) {
  return std::make_unique<TfliteModel>(std::move(model), std::move(file), options);
}

}  // namespace bittrue::tflite
