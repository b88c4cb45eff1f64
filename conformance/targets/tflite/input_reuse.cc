#include "conformance/targets/tflite/input_reuse.h"

#include <algorithm>
#include <cmath>
#include <cstring>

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

// Other tensors' bytes make floats that no int32 holds. QUANTIZE converts them as the processor
// does, and adds the zero point with wrap-around.
enum class Processor { kX86, kArm };

// One that is in range, and that is quantised to the same value.
float TameFloat(float value, const TensorInfo& quantized, Processor processor) {
  constexpr float kBeyondInt32 = 0x1p31F, kSaturating = 0x1p20F;
  const auto scale = static_cast<float>(quantized.quantization.channels[0].scale);
  const auto zero_point = quantized.quantization.channels[0].zero_point;
  if (std::abs(value / scale) < kBeyondInt32) return value;
  if (processor == Processor::kArm && std::isnan(value)) return 0;
  const bool is_highest = processor == Processor::kArm && value > 0;
  const bool wraps = is_highest ? zero_point > 0 : zero_point < 0;
  return scale * (is_highest != wraps ? kSaturating : -kSaturating);
}

// By the input's position, what QUANTIZE makes of each that is float.
std::map<size_t, TensorInfo> QuantizedInputs(const Program& program) {
  std::map<size_t, TensorInfo> found;
  for (const Layer& layer : program.layers) {
    for (size_t k = 0; k < program.inputs.size() && layer.op == "QUANTIZE"; ++k) {
      if (layer.inputs[0] == program.inputs[k] &&
          program.info(layer.inputs[0]).type == ElementType::kFloat32)
        found.emplace(k, program.info(layer.outputs[0]));
    }
  }
  return found;
}

InputReuse OnProcessor(const InputReuse& plan, const Program& program, Processor processor) {
  return [plan, processor, quantized = QuantizedInputs(program)](
             const Session& session, size_t position, std::vector<Bytes>& inputs) {
    plan(session, position, inputs);
    if (position + 1 < session.program().layers.size()) return;
    for (const auto& [k, tensor] : quantized) {
      for (size_t at = 0; at < inputs[k].size(); at += sizeof(float)) {
        const float value = TameFloat(LoadAt<float>(&inputs[k][at]), tensor, processor);
        std::memcpy(&inputs[k][at], &value, sizeof(value));
      }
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
    if (!tried.insert(uses.size()).second) continue;
    const InputReuse plan = ReuseByPlan(*stored, uses);
    plans.push_back(OnProcessor(plan, program, Processor::kArm));
    if (!QuantizedInputs(program).empty())
      plans.push_back(OnProcessor(plan, program, Processor::kX86));
  }
  return plans;
}

}  // namespace bittrue
