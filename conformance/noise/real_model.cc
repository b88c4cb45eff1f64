#include "conformance/noise/real_model.h"

#include <algorithm>

#include "base/error.h"
#include "sim/load/real_numbers.h"

namespace bittrue::noise {
namespace {

// Whether it was that operator, of variables alone.
bool Mistake(const graph::Subgraph& graph, int index, const Misreading& misreading,
             graph::Operator& op) {
  const graph::Origin origin = op.origin.value_or(graph::Origin{index, op.name});
  const auto varies = [&](int id) { return id >= 0 && graph.tensors[id].data.empty(); };
  graph::Operator& head = op.parts.empty() ? op : op.parts[0];
  if (origin.name != misreading.op || !head.name.ends_with(misreading.op) ||
      !std::ranges::all_of(head.inputs, varies))
    return false;
  op.origin = origin;
  head.name.replace(head.name.size() - misreading.op.size(), misreading.op.size(),
                    misreading.taken_for);
  return true;
}

}  // namespace

RealModel::RealModel(const std::shared_ptr<const graph::Model>& graph,
                     std::shared_ptr<const Program> source)
    : source_(std::move(source)),
      graph_(InRealNumbers(graph, *source_)),
      program_(CompileReal(graph_, *source_)) {
  if (!std::ranges::equal(program_->layers, source_->layers, {}, &Layer::index, &Layer::index))
    Refuse("{}: its layers cannot all be run in real numbers", source_->file);
  for (size_t position = 0; position < source_->layers.size(); ++position) {
    const Layer& layer = program_->layers[position];
    for (size_t k = 0; k < layer.outputs.size() && !layer.reshapes; ++k) {
      const accuracy::Coding coding =
          accuracy::CodingOf(source_->info(source_->layers[position].outputs.at(k)));
      if (coding.affine && program_->tensors[layer.outputs[k]].storage == Storage::kArena)
        limits_[layer.outputs[k]] = RealLimits(coding);
    }
  }
}

std::shared_ptr<const Program> RealModel::Misread(const Misreading& misreading) const {
  const std::shared_ptr<graph::Model> altered = graph::EditableCopy(graph_);
  graph::Subgraph& main = altered->subgraphs[0];
  bool any = false;
  for (int index = 0; index < std::ssize(main.operators); ++index)
    any |= Mistake(main, index, misreading, main.operators[index]);
  return any ? CompileReal(altered, *source_) : nullptr;
}

accuracy::Extremes RealModel::Limits(TensorId id) const {
  const auto found = limits_.find(id);
  return found == limits_.end() ? accuracy::Extremes{-INFINITY, INFINITY} : found->second;
}

void RealModel::Run(Session& session, accuracy::Values& values) const {
  for (size_t k = 0; k < program_->inputs.size(); ++k)
    std::ranges::copy(values[program_->inputs[k]], session.Input(k).begin());
  session.Run([&](size_t position) {
    for (const TensorId id : program_->layers[position].outputs) {
      if (program_->tensors[id].storage == Storage::kConstant) continue;
      const std::span<uint8_t> data = session.Writable(id);
      if (limits_.contains(id)) {
        const accuracy::Extremes limits = Limits(id);
        auto* reals = reinterpret_cast<float*>(data.data());
        for (size_t i = 0; i < data.size() / sizeof(float); ++i)
          reals[i] = std::clamp(reals[i], limits.lowest, limits.highest);
      }
      values[id].assign(data.begin(), data.end());
    }
  });
}

}  // namespace bittrue::noise
