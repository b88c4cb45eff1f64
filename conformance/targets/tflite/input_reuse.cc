#include "conformance/targets/tflite/input_reuse.h"

#include <algorithm>

#include "base/lists.h"
#include "conformance/targets/tflite/memory_plan.h"
#include "sim/arithmetics/arithmetics.h"

namespace bittrue {
namespace {

// Which buffers a reduction asks for. Each has those before it too.
enum class ReductionScratch { kNone, kSums, kIndices };

struct ScratchUse {
  checks::ScratchRequest request;
  std::function<std::vector<int32_t>(const Session&)> content;  // Once its operator has run.
};

// Each once, and none negative.
std::vector<int32_t> ResolvedAxes(ByteSpan axes, int rank) {
  std::vector<int32_t> resolved;
  for (size_t k = 0; k < axes.size() / sizeof(int32_t) && rank > 0; ++k) {
    const int32_t axis = (LoadAt<int32_t>(axes.data(), k) + rank) % rank;
    if (std::ranges::count(resolved, axis) == 0) resolved.push_back(axis);
  }
  return resolved;
}

// Of the stored values, with their zero points.
std::vector<int32_t> SumsOver(const TensorInfo& tensor, ByteSpan values,
                              const std::vector<int32_t>& axes, int64_t count) {
  std::vector<int32_t> sums(count);
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    int64_t rest = i, place = 0, stride = 1;
    for (int axis = static_cast<int>(tensor.shape.size()) - 1; axis >= 0; --axis) {
      if (std::ranges::count(axes, axis) == 0) {
        place += rest % tensor.shape[axis] * stride;
        stride *= tensor.shape[axis];
      }
      rest /= tensor.shape[axis];
    }
    sums[place] = static_cast<int32_t>(sums[place] + LoadInteger(tensor.type, values.data(), i));
  }
  return sums;
}

std::vector<ScratchUse> ScratchUses(const graph::Subgraph& graph, const Program& program,
                                    ReductionScratch kind) {
  constexpr int64_t kWord = sizeof(int32_t);
  std::vector<ScratchUse> uses;
  for (int index = 0; index < std::ssize(graph.operators); ++index) {
    const graph::Operator& op = graph.operators[index];
    if (kind == ReductionScratch::kNone || (op.name != "MEAN" && op.name != "SUM") ||
        program.info(op.inputs[1]).type != ElementType::kInt32)
      continue;
    const TensorId input = op.inputs[0], axis = op.inputs[1];
    const int rank = static_cast<int>(program.info(input).shape.size());
    const int64_t count = program.info(op.outputs[0]).elements();
    const auto axes = [=](const Session& session) {
      return ResolvedAxes(session.Read(axis), rank);
    };
    const auto sums = [=](const Session& session) {
      return SumsOver(session.program().info(input), session.Read(input), axes(session), count);
    };
    // The index of the next element has gone round to 0.
    const auto position = [=](const Session&) { return std::vector<int32_t>(rank); };
    if (IsNarrow(program.info(input).type)) uses.push_back({{index, count * kWord}, sums});
    if (kind != ReductionScratch::kIndices) continue;
    uses.push_back({{index, rank * kWord}, position});
    uses.push_back({{index, program.info(axis).elements() * kWord}, axes});
  }
  return uses;
}

InputReuse ReuseByPlan(const graph::Model& model, const std::vector<ScratchUse>& uses) {
  return [uses, offsets = checks::PlanArena(model, Mapped(uses, &ScratchUse::request))](
             const Session& session, size_t position, std::vector<Bytes>& inputs) {
    const Program& program = session.program();
    const auto write = [&](ByteSpan bytes, int64_t offset) {
      for (size_t k = 0; k < inputs.size(); ++k) {
        const auto input = offsets.tensors.find(program.tensors[program.inputs[k]].index);
        if (input != offsets.tensors.end()) CopyOverlap(bytes, offset, inputs[k], input->second);
      }
    };
    const Layer& layer = program.layers[position];
    for (size_t k = 0; k < uses.size(); ++k) {
      if (uses[k].request.op == layer.index)
        write(AsBytes(uses[k].content(session)), offsets.scratch[k]);
    }
    for (const TensorId id : layer.outputs) {
      const auto output = offsets.tensors.find(program.tensors[id].index);
      if (output != offsets.tensors.end()) write(session.Read(id), output->second);
    }
  };
}

}  // namespace

std::vector<InputReuse> MicroInputReuse(const Model& model, const Program& program) {
  const std::shared_ptr<const graph::Model> stored = model.stored_graph();
  const graph::Arithmetic& arithmetic = graph::FindArithmetic(program.arithmetic);
  // The default arithmetic says nothing of the device.
  if (stored == nullptr || stored->extension != ".tflite" ||
      (&arithmetic != &graph::FindArithmetic("") && arithmetic.target != "tflm"))
    return {};
  using enum ReductionScratch;
  std::vector<InputReuse> plans;
  std::set<size_t> tried;
  for (const ReductionScratch kind : {kIndices, kSums, kNone}) {
    const std::vector<ScratchUse> uses = ScratchUses(stored->subgraphs[0], program, kind);
    if (tried.insert(uses.size()).second) plans.push_back(ReuseByPlan(*stored, uses));
  }
  return plans;
}

}  // namespace bittrue
