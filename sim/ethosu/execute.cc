#include "sim/ethosu/execute.h"

#include <algorithm>

#include "layers/prepare.h"

namespace bittrue::ethosu {
namespace {

Routine MakeTransfer(const Operation& op) {
  const Transfer& transfer = op.transfer;
  const auto run = [&transfer](const Memory& memory, uint8_t* scratch, Workers*) {
    if (transfer.indices) Gather(*transfer.indices, memory, scratch);
    bool valid = true;
    for (int64_t i = 0; i < int64_t{transfer.rows} * transfer.columns; ++i) {
      const int64_t index = transfer.indices ? LoadAt<int32_t>(scratch, i) : 0;
      if (index < 0 || index > transfer.largest_index) {
        valid = false;
        continue;
      }
      const auto find = [&](const Transfer::End& end) {
        const int64_t offset = end.offset + i / transfer.columns * end.row_stride +
                               (end.indexed ? index : i % transfer.columns) * end.column_stride;
        return end.region.Holds(offset, transfer.bytes) ? memory.At(end.region.start + offset)
                                                        : nullptr;
      };
      const uint8_t* from = find(transfer.source);
      uint8_t* to = find(transfer.target);
      if (from != nullptr && to != nullptr) std::memmove(to, from, transfer.bytes);
    }
    return valid;
  };
  return {run, transfer.indices ? static_cast<size_t>(transfer.indices->bytes()) : 0,
          transfer.indices.has_value()};
}

}  // namespace

Routine RoutineMaker::Make(const Operation& op) {
  if (op.convolves()) return MakeConvolution(op);
  std::optional<Routine> shortcut;
  if (set_ != InstructionSet::kReference) {
    if (op.code == code::kPool)
      shortcut = (op.mode >= kArgMaxX ? ArgMaxShortcut : PoolShortcut)(op, set_);
    if (op.code == code::kResize) shortcut = ResizeShortcut(op);
    if (op.code == code::kElementwise) shortcut = ElementwiseShortcut(op, set_);
  }
  if (shortcut) return *shortcut;
  if (op.code == code::kPool) return MakePool(op);
  if (op.code == code::kResize) return MakeResize(op);
  if (op.code == code::kElementwise) return MakeElementwise(op);
  return op.is_transfer() ? MakeTransfer(op) : Routine();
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

LastKernel::LastKernel(const Operation& op, std::shared_ptr<const Kernel> kernel,
                       InstructionSet set, ScratchPlan& plan)
    : kernel_(std::move(kernel)),
      output_(op, plan),
      work_(plan.Take(static_cast<int64_t>(kernel_->scratch_bytes))) {
  if (op.activation.function != Activation::Function::kLookUp) return;
  table_ = Prepare(ByteTableOf(op, op.output.elements()), set);
  indices_ = plan.Take(op.output.bytes());
}

void LastKernel::Run(std::span<const void* const> inputs, const Memory& memory, uint8_t* scratch,
                     Workers* workers) const {
  void* result = output_.data(scratch);
  void* staged = table_ ? scratch + indices_ : result;
  kernel_->run({inputs, {&staged, 1}, scratch + work_, workers});
  if (table_) table_->run({std::array<const void*, 1>{staged}, {&result, 1}});
  output_.Flush(memory, scratch);
}

}  // namespace bittrue::ethosu
