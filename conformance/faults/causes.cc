// Each id that a fault can have: what it blames, and what to look at.
#include <algorithm>
#include <array>

#include "base/lists.h"
#include "conformance/faults/fault.h"
#include "sim/arithmetics/rounding_advice.h"

namespace bittrue {
namespace {

struct CauseRow {
  std::string_view id;
  FaultPart part;
  std::string_view advice;
};

const std::vector<CauseRow>& CauseRows() {
  using enum FaultPart;
  static const std::vector<CauseRow> kRows = {
      {"input-sign", kInput,
       "Look at where pixels become the input: int8 needs 128 subtracted, not a cast."},
      {"input-channel-order", kInput, "Look at the camera's or image library's channel order."},
      {"input-layout", kInput,
       "Look at the order in which the application fills the input tensor."},
      {"input-differs", kInput,
       "Look at the preprocessing on the device, or pass the device's own input with -i."},
      {"input-stale", kInput,
       "Look at whether the input is complete, and its cache cleaned, before the model runs."},
      {"inputs-swapped", kInput,
       "Look up the inputs by name: a converter may number them in another order than the source "
       "did. `inspect` lists them."},
      {"state-reset", kInput,
       "Look for a reset, or a new interpreter, between frames. If that is meant, compare one "
       "frame at a time."},
      {"rounding-single", kRounding, AdviceOn(Rounding::kSingle)},
      {"rounding-float", kRounding, AdviceOn(Rounding::kFloat32)},
      {"rounding-double", kRounding, AdviceOn(Rounding::kDouble)},
      {"rounding-ties-up", kRounding, AdviceOn(Rounding::kDoubleTiesUp)},
      {"rounding-truncate", kRounding, AdviceOn(Rounding::kTruncate)},
      {"rounding-towards-zero", kRounding,
       "Look for a cast from float, or an integer division, with no rounding before it."},
      {"rounding-other", kRounding, "Look at how the device's kernels round when they rescale."},
      {"multiplier-short", kMultiplier,
       "Look at how many bits the device keeps of a multiplier. Some accelerators have 16 or fewer "
       "by design."},
      {"bias-dropped", kBias,
       "Look at the bias pointer passed to the kernel, and at the bias's type."},
      {"bias-differs", kBias,
       "Look at how the bias is stored and indexed, and at anything that is folded into it."},
      {"per-channel-as-per-tensor", kMultiplier,
       "Look at whether the kernel indexes its multipliers and shifts by channel."},
      {"multiplier-differs", kMultiplier,
       "Look at how the multipliers and shifts are worked out, stored and indexed."},
      {"zero-point-ignored", kZeroPoint,
       "Look at the input offset passed to the kernel, or folded into its bias."},
      {"zero-point-differs", kZeroPoint,
       "Look at the offsets passed to the kernel. Many kernels want the input's and the weights' "
       "negated, and the output's as it is."},
      {"activation-dropped", kClamp, "Look at the minimum and maximum passed to the kernel."},
      {"saturation-wrap", kClamp, "Look for a cast to the output type with no clamp before it."},
      {"clamp-differs", kClamp,
       "Look at the minimum and maximum passed to the kernel. They are stored values, so the usual "
       "minimum is the zero point."},
      {"accumulator-16bit", kSums,
       "Look at the width of the accumulator, and of each variable that the sum passes through."},
      {"accumulator-overflow", kSums,
       "Look at the width of the accumulator, and of each variable and instruction that the "
       "products pass through."},
      {"products-missing", kSums,
       "Look at the bounds of the kernel's inner loops, and at what is left after whole vectors."},
      {"input-misread", kSums, "Look at the type and layout in which this kernel reads its input."},
      {"weights-erased", kWeights,
       "Look at whether the whole model was flashed, and at where this layer's weights are read "
       "from. Weights of 0 also look like a window that misses its input."},
      {"weights-reordered", kWeights,
       "Look at the order in which the weights are packed, and at the one that the kernel "
       "expects."},
      {"weights-misread", kWeights,
       "Look at the type and address with which the kernel reads the weights."},
      {"weight-differs", kWeights,
       "Compare the model in the device's memory with its file, by a checksum."},
      {"padding-shifted", kWindow,
       "Look at how SAME padding is split: the odd cell belongs at the bottom and right."},
      {"padding-value", kWindow,
       "Look at what fills the padding buffer: it must be the input's zero point."},
      {"padding-differs", kWindow,
       "Look at the kernel's tests for the image's edges. Cells beyond any edge must add nothing."},
      {"dilation-ignored", kWindow,
       "Look at whether the optimised kernel chosen for this layer supports dilation."},
      {"window-differs", kWindow,
       "Look at the strides, padding and dilation passed to the kernel, and at their order."},
      {"pooling-differs", kOperation, "Look at the kernel's comparison, divisor and types."},
      {"operands-differ", kOperation,
       "Look at which scale and zero point the kernel uses for which operand."},
      {"table-differs", kOperation, "Look at how the kernel's table is built and indexed."},
      {"channel-tail", kRegion,
       "Look at the kernel's loop over the channels that do not fill a vector."},
      {"outputs-skipped", kRegion,
       "Look at the bounds of the kernel's loops, and at how the layer is split into tiles."},
      {"output-transposed", kOrder,
       "Look at the layout in which this kernel writes, and at a missing transposition after it."},
      {"output-moved", kOrder,
       "Look at the addresses and strides with which the output is written."},
      {"output-bits", kOperation,
       "Look at the type in which the output is stored, and at the data lines of its memory."},
      {"output-stale", kMemory,
       "Look at whether the layer runs and has finished before its output is read, and at cache "
       "invalidation."},
      {"buffer-unwritten", kMemory,
       "Look for a kernel or transfer that stopped early or had not finished, and for overlapping "
       "buffers."},
      {"bit-flip", kMemory,
       "Run it again: a flip that moves points to memory, power, clocks or the link that carried "
       "the dump."},
      {"stale-cache-lines", kMemory,
       "Look at cache cleaning and invalidation around this layer, and at whether its buffer is "
       "aligned to a line."}};
  return kRows;
}

const CauseRow& RowOf(std::string_view id) {
  const std::vector<CauseRow>& rows = CauseRows();
  return rows.at(std::ranges::find(rows, id, &CauseRow::id) - rows.begin());
}

}  // namespace

FaultPart Fault::part() const { return RowOf(id).part; }

bool Fault::imitates_input() const {
  constexpr std::array<std::string_view, 9> kIds = {
      "input-misread",     "output-moved",    "output-stale",
      "output-transposed", "padding-differs", "products-missing",
      "weights-reordered", "window-differs",  "zero-point-differs"};
  // Numbers that were free to choose can take up a change of the input.
  return (rarity == Rarity::kSolved && kind != Kind::kInput) || std::ranges::count(kIds, id) > 0 ||
         std::ranges::find_first_of(kindred, kIds) != kindred.end();
}

std::string_view Fault::advice() const { return RowOf(id).advice; }

std::optional<FaultPart> PartOf(std::string_view id) {
  const auto row = std::ranges::find(CauseRows(), id, &CauseRow::id);
  return row == CauseRows().end() ? std::nullopt : std::optional(row->part);
}

std::vector<std::string_view> FaultIds() { return Mapped(CauseRows(), &CauseRow::id); }

}  // namespace bittrue
