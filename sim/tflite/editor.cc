#include "sim/tflite/editor.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "formats/executorch/reader.h"
#include "formats/executorch/writer.h"
#include "formats/tflite/writer.h"

namespace bittrue::tflite {
namespace {

using executorch::IsProgram;

// ExecuTorch's state is written by an operator of its own.
bool UsesResources(const graph::Subgraph& graph, const graph::Operator& op) {
  const auto is_resource = [&](int tensor) {
    return tensor >= 0 && (graph.tensors[tensor].is_resource ||
                           (graph.tensors[tensor].is_variable && !op.options.arguments.empty()));
  };
  return op.name == "CALL_ONCE" || std::ranges::any_of(op.inputs, is_resource) ||
         std::ranges::any_of(op.outputs, is_resource);
}

std::vector<size_t> ResourceUsers(const graph::Subgraph& graph) {
  std::vector<size_t> users;
  for (size_t index = 0; index < graph.operators.size(); ++index) {
    if (UsesResources(graph, graph.operators[index])) users.push_back(index);
  }
  return users;
}

// Resource variables are shared by name, so their operators stand or fall together.
void RequireWholeResources(const graph::Subgraph& graph, const std::vector<size_t>& users,
                           std::span<const size_t> operators) {
  const auto chosen = std::ranges::find_first_of(users, operators);
  if (chosen == users.end() || std::ranges::includes(operators, users)) return;
  Refuse("layer {} ({}) shares resource variables with others: extract all of layers {}-{}",
         *chosen, graph.operators[*chosen].name, users.front(), users.back());
}

class TfliteEditor : public ModelEditor {
 public:
  TfliteEditor(std::shared_ptr<const graph::Model> model, std::shared_ptr<const Program> program)
      : ModelEditor(std::move(program)),
        model_(std::move(model)),
        resource_users_(ResourceUsers(model_->subgraphs[0])),
        varying_(VaryingTensors(model_->subgraphs[0])) {}

  bool probes_need_trial() const override { return IsProgram(*model_); }

  Submodel Whole() const override { return WholeFile(*model_); }

  Submodel Probe(const std::vector<TensorId>& tensors, bool stop) const override {
    const graph::Subgraph& graph = model_->subgraphs[0];
    Submodel submodel = EndsOfProbe(tensors, stop);
    size_t end = 0;
    for (size_t index = 0; index < graph.operators.size(); ++index) {
      const graph::Operator& op = graph.operators[index];
      // Later frames depend on every write to a resource variable.
      if (std::ranges::find_first_of(op.outputs, tensors) != op.outputs.end() ||
          UsesResources(graph, op)) {
        end = index + 1;
      }
    }
    if (IsProgram(*model_)) {
      const std::shared_ptr<graph::Model> edited = graph::EditableCopy(model_);
      edited->subgraphs[0].outputs = submodel.outputs;
      if (stop) edited->subgraphs[0].operators.resize(end);
      StoreModel(*edited, submodel);
      return submodel;
    }
    submodel.files[submodel.model] = WithOutputs(ToBytes(model_->file), submodel.outputs,
                                                 stop ? std::optional(end) : std::nullopt);
    return submodel;
  }

  Submodel Extract(std::span<const size_t> layers, const Values& values) const override {
    RequireWholeResources(model_->subgraphs[0], resource_users_, layers);
    Submodel submodel = EndsOfLayers(layers);
    ExtractOperators(*model_, *program(), varying_, layers, values, submodel);
    return submodel;
  }

 private:
  std::shared_ptr<const graph::Model> model_;
  std::vector<size_t> resource_users_;
  std::set<int> varying_;
};

}  // namespace

void StoreModel(const graph::Model& model, Submodel& submodel) {
  if (IsProgram(model)) submodel.model = fmt::format("model{}", model.extension);
  submodel.files[submodel.model] =
      IsProgram(model) ? executorch::WriteProgram(model) : WriteModel(model);
}

std::set<int> VaryingTensors(const graph::Subgraph& graph) {
  std::set<int> varying(graph.inputs.begin(), graph.inputs.end());
  const auto varies = [&](int tensor) {
    return varying.contains(tensor) || (tensor >= 0 && (graph.tensors[tensor].is_variable ||
                                                        graph.tensors[tensor].is_resource));
  };
  for (const graph::Operator& op : graph.operators) {
    if (op.name != "SHAPE" && op.name != "RANK" && std::ranges::any_of(op.inputs, varies))
      varying.insert(op.outputs.begin(), op.outputs.end());
  }
  return varying;
}

std::unique_ptr<ModelEditor> MakeEditor(std::shared_ptr<const graph::Model> model,
                                        std::shared_ptr<const Program> program) {
  return std::make_unique<TfliteEditor>(std::move(model), std::move(program));
}

void ExtractOperators(const graph::Model& model, const Program& program,
                      const std::set<int>& varying, std::span<const size_t> operators,
                      const ModelEditor::Values& values, Submodel& submodel) {
  const graph::Subgraph& graph = model.subgraphs[0];
  const std::vector<size_t> users = IsProgram(model) ? ResourceUsers(graph) : std::vector<size_t>();
  if (std::ranges::find_first_of(users, operators) != users.end() &&
      !std::ranges::includes(operators, users))
    Refuse("it shares state with layers outside the range, so only `probe` can show it");
  graph::Model part{.subgraphs = {graph::Subgraph()},
                    .description = model.description,
                    .extension = model.extension};
  graph::Subgraph main;
  std::map<int, int> numbers = {{-1, -1}};
  const auto renumber = [&](std::vector<int> tensors) {
    for (int& tensor : tensors) {
      const auto [entry, is_new] = numbers.try_emplace(tensor, std::ssize(main.tensors));
      if (is_new) {
        graph::Tensor& copy = main.tensors.emplace_back(graph.tensors[tensor]);
        copy.info.shape = program.info(tensor).shape;
        copy.dynamic.assign(copy.info.shape.size(), false);
      }
      tensor = entry->second;
    }
    return tensors;
  };
  for (const size_t index : operators) {
    graph::Operator& op = main.operators.emplace_back(graph.operators[index]);
    for (std::vector<int>* list : {&op.inputs, &op.intermediates, &op.outputs})
      *list = renumber(*list);
    // Subgraphs are named by their numbers, so all are kept if one is called.
    if (op.options.subgraphs[0] != 0) part.subgraphs = model.subgraphs;
  }

  // Lowering works out some operators' outputs in advance, such as widened float16 weights.
  std::set<int> written;
  for (const graph::Operator& op : main.operators)
    written.insert(op.outputs.begin(), op.outputs.end());
  for (const auto& [tensor, number] : numbers) {
    if (tensor >= 0 && !written.contains(number) &&
        program.tensors[tensor].storage == Storage::kConstant)
      main.tensors[number].data = program.tensors[tensor].data;
  }

  const auto varies = [&](TensorId id) { return varying.contains(id); };
  if (std::ranges::any_of(submodel.inputs, varies)) {
    for (const TensorId id : submodel.inputs) {
      if (!varies(id)) main.tensors[numbers.at(id)].data = part.storage.emplace_back(values(id));
    }
    std::erase_if(submodel.inputs, std::not_fn(varies));
  }
  main.inputs = renumber(submodel.inputs);
  main.outputs = renumber(submodel.outputs);
  part.subgraphs[0] = std::move(main);
  StoreModel(part, submodel);
}

}  // namespace bittrue::tflite
