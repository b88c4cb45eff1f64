#include "sim/tosa/tosa_model.h"

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/tosa/reader.h"
#include "sim/graph/tosa/folding.h"
#include "sim/model_editor.h"
#include "sim/tflite/tflite_model.h"

namespace bittrue::tosa {
namespace {

// What lies between the parts of a layer has no values that anyone could read. A dump of it must
// not pass for one of a tensor that holds none.
void HideInnerTensors(const graph::Subgraph& graph, Program& program) {
  for (const graph::Operator& op : graph.operators) {
    for (size_t k = 0; k + 1 < op.parts.size(); ++k) {
      ProgramTensor& inner = program.tensors[op.parts[k].outputs[0]];
      ProgramTensor shown{inner.info, std::exchange(inner.index, -1), Storage::kOpaque};
      program.AddTensor(std::move(shown));
    }
  }
}

class TosaModel : public Model {
 public:
  TosaModel(std::shared_ptr<const graph::Model> model, std::string file)
      : model_(std::move(model)), file_(std::move(file)) {}

  std::vector<TensorInfo> inputs() const override {
    const graph::Subgraph& main = model_->subgraphs[0];
    return Mapped(main.inputs, [&](int tensor) {
      InFile(file_, [&] { graph::RequireSupported(main.tensors[tensor]); });
      return main.tensors[tensor].info;
    });
  }

  std::shared_ptr<const Program> Compile(const CompileOptions& options) const override {
    return InFile(file_, [&] {
      Require(options.arithmetic.empty() || Lowercase(options.arithmetic) == kName,
              "expected an arithmetic for this model ({}), found '{}'", kName, options.arithmetic);
      const std::shared_ptr<const graph::Model> model = options.unfolded ? model_ : Folded(model_);
      const graph::Subgraph& main = model->subgraphs[0];
      // No runtime's rules or overrides apply to these operators.
      CompileOptions plain = options;
      plain.arithmetic.clear();
      std::shared_ptr<Program> program =
          tflite::LowerModel(model, file_, graph::InputShapes(main), plain);
      program->target = program->arithmetic = kName;
      program->arithmetics = {program->arithmetic};
      program->runs_on = {};
      program->can_be_cut = false;
      HideInnerTensors(main, *program);
      return program;
    });
  }

  std::unique_ptr<ModelEditor> MakeEditor(const CompileOptions& /*options*/) const override {
    InFile(file_, [] {
      Refuse(
          "a TOSA model cannot be probed or cut. Give what was compiled from it, with this file as "
          "its --source");
    });
    return nullptr;
  }

  std::shared_ptr<const graph::Model> stored_graph() const override { return model_; }

 private:
  std::shared_ptr<const graph::Model> model_;
  std::string file_;
};

}  // namespace

// ExecuTorch writes each delegate's debug.json over the last one, and all use the same few names.
// So a file must have just this graph's operators.
void AddModules(const Modules& modules, const std::string& debug_file, graph::Subgraph& graph) {
  std::map<std::string, graph::Origin*> origins;
  for (graph::Operator& op : graph.operators) {
    for (const int output : op.outputs) origins[graph.tensors[output].info.name] = &*op.origin;
  }
  InFile(debug_file, [&] {
    for (const auto& [tensor, record] : modules) {
      if (record.op.starts_with("CONST")) continue;
      const auto origin = origins.extract(tensor);
      Require(origin && origin.mapped()->name == record.op,
              "it belongs to another graph: no {} of this one writes '{}'", Printable(record.op),
              Printable(tensor));
      origin.mapped()->module = record.module;
    }
    if (!origins.empty())
      Fail("it belongs to another graph: it lacks '{}'", Printable(origins.begin()->first));
  });
}

std::unique_ptr<Model> MakeModel(std::shared_ptr<const graph::Model> model, std::string file) {
  return std::make_unique<TosaModel>(std::move(model), std::move(file));
}

std::unique_ptr<Model> OpenModel(ByteSpan file, const api::ModelOptions& options) {
  Require(options.source.empty() && options.debug_db.empty(),
          "--source and --debug-db are for a model that Vela compiled, and this is a TOSA model");
  Require(options.input_shapes.empty(), "a TOSA model's shapes are fixed");
  Require(options.tidl == api::TidlOptions(),
          "expected a TIDL network or configuration file, since a TIDL option was given");
  const std::shared_ptr<graph::Model> model = ReadModel(ToBytes(file));
  if (!options.modules.empty())
    AddModules(ReadModules(options.modules), options.modules, model->subgraphs[0]);
  return MakeModel(model, options.model);
}

}  // namespace bittrue::tosa
