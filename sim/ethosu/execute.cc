#include "sim/ethosu/execute.h"

#include <algorithm>

#include "layers/prepare.h"

namespace bittrue::ethosu {
namespace {

std::optional<Computation> ShortcutOf(const Operation& op, InstructionSet set) {
  if (op.code == code::kPool) return (op.mode >= kArgMaxX ? ArgMaxShortcut : PoolShortcut)(op, set);
  if (op.code == code::kResize) return ResizeShortcut(op);
  return op.code == code::kElementwise ? ElementwiseShortcut(op, set) : std::nullopt;
}

Computation PlainComputation(const Operation& op) {
  if (op.code == code::kPool) return MakePool(op);
  if (op.code == code::kResize) return MakeResize(op);
  return op.code == code::kElementwise ? MakeElementwise(op) : Computation();
}

}  // namespace

Computation ComputationMaker::Make(const Operation& op, Slices slices) {
  if (op.convolves()) return MakeConvolution(op, slices);
  if (set_ == InstructionSet::kReference) return PlainComputation(op);
  const std::optional<Computation> shortcut = ShortcutOf(op, set_);
  Computation computation = shortcut ? *shortcut : PlainComputation(op);
  // Only a table of bytes is quicker than the shared kernels.
  const auto& map = op.operands[0].map;
  if (shortcut && !(map && map->element_size() == 1 && op.output.element_size() == 1))
    return computation;
  if (std::optional<Kernel> table = TableShortcut(op, set_))
    computation.run = ComputationOf(std::make_shared<const Kernel>(std::move(*table))).run;
  return computation;
}

std::optional<OutputStage> ClampOf(const Operation& op) {
  using enum Activation::Function;
  const Activation& activation = op.activation;
  const bool byte_table = activation.function == kLookUp && op.output.element_size() == 1;
  if (!IsNarrow(op.output.type) || Wraps(op) || !(activation.function == kNone || byte_table)) {
    return std::nullopt;
  }
  const ElementType type = !byte_table                  ? op.output.type
                           : activation.indices.min < 0 ? ElementType::kInt8
                                                        : ElementType::kUint8;
  const Range stored = RangeOf(type);
  const Range range{stored.Clamp(activation.range.min), stored.Clamp(activation.range.max)};
  if (range.min > range.max) return std::nullopt;
  return OutputStage{type, {}, Rounding::kSingle, activation.zero_point, range};
}

std::optional<OutputStage> StageOf(const Operation& op) { return StageOf(op, op.scales); }

std::optional<OutputStage> StageOf(const Operation& op, std::span<const Scale> scales) {
  const RoundingMode mode = op.scales[0].mode;
  const bool twice = mode == RoundingMode::kDouble && op.scales[0].double_shift == 0;
  std::optional<OutputStage> stage = ClampOf(op);
  if (!stage || !(twice || mode == RoundingMode::kNatural)) return std::nullopt;
  if (twice) stage->rounding = Rounding::kDouble;
  for (const Scale& scale : scales) {
    if (scale.multiplier > INT32_MAX || scale.shift < 1 || scale.shift > 62) return std::nullopt;
    stage->multipliers.push_back({static_cast<int32_t>(scale.multiplier), 31 - scale.shift});
  }
  return stage;
}

TableLookup ByteTableOf(const Operation& op, int64_t elements) {
  TableLookup layer{ElementType::kUint8, elements, op.activation.table};
  std::rotate(layer.table.begin(), layer.table.begin() - op.activation.indices.min,
              layer.table.end());
  return layer;
}

Computation ComputationOf(std::shared_ptr<const Kernel> kernel) {
  const size_t scratch_bytes = kernel->scratch_bytes;
  return {[kernel = std::move(kernel)](const Operands& operands) {
            kernel->run(operands);
            return true;
          },
          scratch_bytes};
}

Computation ThenTable(const Operation& op, std::shared_ptr<const Kernel> kernel,
                      InstructionSet set) {
  if (op.activation.function != Activation::Function::kLookUp)
    return ComputationOf(std::move(kernel));
  ScratchPlan plan;
  plan.Take(static_cast<int64_t>(kernel->scratch_bytes));
  const size_t indices_at = plan.Take(op.output.bytes());
  const auto run =
      [=, table = Prepare(ByteTableOf(op, op.output.elements()), set)](const Operands& operands) {
        void* indices = static_cast<uint8_t*>(operands.scratch) + indices_at;
        kernel->run({operands.inputs, {&indices, 1}, operands.scratch, operands.workers});
        table.run({std::array<const void*, 1>{indices}, operands.outputs});
        return true;
      };
  return {run, plan.bytes()};
}

}  // namespace bittrue::ethosu
