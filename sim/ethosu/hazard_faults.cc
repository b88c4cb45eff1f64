// Vela's known faults that show as a hazard, each with its signature in the stream.
#include <algorithm>
#include <set>

#include "base/text.h"
#include "sim/ethosu/accesses.h"
#include "sim/ethosu/advice.h"

namespace bittrue::ethosu {
namespace {

template <class Holds>
bool AnyKernel(const Stream& stream, Holds holds) {
  return std::ranges::any_of(stream.operations,
                             [&](const Operation& op) { return op.is_kernel() && holds(op); });
}

// Null for the first.
const Operation* KernelBefore(const Stream& stream, const Operation* op) {
  while (op != stream.operations.data()) {
    if ((--op)->is_kernel()) return op;
  }
  return nullptr;
}

bool IsBlockRace(const HazardSite& site) {
  return site.hazard.kind == "blockdep_RAW" && site.op != nullptr && site.earlier != nullptr;
}

bool IsTwoByTwoDepthwise(const Operation& op) {
  return op.code == code::kDepthwise && op.window.y.taps == 2 && op.window.x.taps == 2;
}

// The Python core repeats the input's edges by means of tiles, so the operation reads a row and a
// column more than the input has. It then cuts the area that it looks for conflicts in to the
// input's size, and so misses the last row or column.
bool ResizeMissesItsEdge(const HazardSite& site) {
  if (!IsBlockRace(site) || !IsTwoByTwoDepthwise(*site.op)) return false;
  const std::optional<FeatureMap>& map = site.op->operands[0].map;
  return map && map->height > map->height0 && map->width > map->width0;
}

// Each of four operations writes every second pixel of every second row.
bool FollowsInterleavedResize(const HazardSite& site) {
  if (!IsBlockRace(site) || !IsTwoByTwoDepthwise(*site.earlier)) return false;
  const FeatureMap& map = site.earlier->output;
  return map.stride_x >= 2 * map.depth * map.element_size() &&
         map.stride_y == 2 * map.width * map.stride_x;
}

// U55 and U65 transpose by exchanging the output's strides, so its blocks are not where those of a
// plain tensor would be.
bool FollowsTransposition(const HazardSite& site) {
  return IsBlockRace(site) && site.earlier->output.is_transposed();
}

// Regor takes the inputs of successive blocks to lie edge to edge. Where the stride is larger than
// the kernel there are gaps between them, so each later block reads further on than it thinks.
bool StrideSkipsCells(const HazardSite& site) {
  const auto skips = [](const WindowAxis& axis) { return axis.stride > axis.Span(1); };
  return IsBlockRace(site) && site.op->code != code::kElementwise &&
         (skips(site.op->window.y) || skips(site.op->window.x));
}

// To find a block's first input row, the Python core subtracts the right padding and not the top.
bool RightPaddingExceedsTop(const HazardSite& site) {
  return IsBlockRace(site) && site.op->code != code::kElementwise &&
         site.op->height > site.op->block[0] &&
         PaddingAfter(site.op->window.x) > site.op->window.y.padding;
}

// The operation that is still reading repeats the one before it, a batch further on.
bool OverwritesLaterBatch(const HazardSite& site) {
  if (site.hazard.kind != "kernel_wait_WAR" || site.earlier == nullptr) return false;
  const Operation& late = *site.earlier;
  const Operation* early = KernelBefore(site.stream, &late);
  if (early == nullptr || early->name != late.name || early->weights != late.weights) return false;
  const std::optional<FeatureMap>& first = early->operands[0].map;
  const std::optional<FeatureMap>& second = late.operands[0].map;
  return first && second && first->height == second->height && first->width == second->width &&
         first->depth == second->depth && first->region.start == second->region.start &&
         second->bases[0] >= first->bases[0] + first->height * first->stride_y;
}

// A lone buffer gets the size of the first of a pair, which would hold only every second slice.
// The slice before this one went to the same place, and was shorter.
bool SliceOutgrowsBuffer(const HazardSite& site) {
  const bool overruns =
      site.hazard.kind == "tensor_overwritten" || site.hazard.kind == "out_of_region";
  if (!overruns || site.op == nullptr || !site.op->is_transfer()) return false;
  const Transfer& late = site.op->transfer;
  return std::any_of(site.stream.operations.data(), site.op, [&](const Operation& op) {
    const Transfer& early = op.transfer;
    return op.is_transfer() && early.target.offset == late.target.offset &&
           early.source.offset + early.bytes == late.source.offset && early.bytes < late.bytes;
  });
}

bool OverwritesOwnInput(const HazardSite& site) {
  if (site.hazard.kind != "tensor_overwritten" || site.op == nullptr ||
      site.op->code != code::kElementwise)
    return false;
  return std::ranges::any_of(InputMaps(*site.op), [&](const FeatureMap* map) {
    return map->start() == site.op->output.start();
  });
}

// With 16 KiB, no banks are set aside for tables. Regor lays out SHRAM before it fuses a table
// into an operation, and then loads the table just past the banks that it has given out.
bool TableLiesPastShram(const HazardSite& site) {
  if (site.op == nullptr) return false;
  const auto is_past = [](const Operation& op) {
    const Transfer::End& end = op.transfer.target;
    return op.is_transfer() && SpaceOf(end.region.start) == kTables &&
           end.offset >= end.region.size && end.offset < end.region.size + 2048;
  };
  if (site.hazard.kind == "out_of_region") return is_past(*site.op);
  return Contains(site.hazard.message, "table memory") && site.op->activation.table_extent &&
         std::any_of(site.stream.operations.data(), site.op, is_past);
}

// In a cascade, the reader of a buffer uses fewer columns than its writer stores.
bool RowsOutgrowBuffer(const HazardSite& site) {
  if (site.hazard.kind != "out_of_region" || site.op == nullptr || !site.op->is_kernel())
    return false;
  std::vector<const FeatureMap*> maps = InputMaps(*site.op);
  maps.push_back(&site.op->output);
  return std::ranges::any_of(maps, [&](const FeatureMap* map) {
    // It runs over by less than a row.
    const int64_t end = map->bases[0] + std::min(map->height, map->height0) * map->stride_y;
    if (!map->bricks || end <= map->region.size || end - map->region.size >= map->stride_y)
      return false;
    return AnyKernel(site.stream, [&](const Operation& op) {
      const std::optional<FeatureMap>& read = op.operands[0].map;
      return read && read->bricks && read->region.start == map->region.start &&
             read->stride_y == map->stride_y && read->width * read->pixel_bytes() < read->stride_y;
    });
  });
}

// Whether it writes rows of this tensor's shape, in NHWC.
bool WritesRowsOf(const Operation& op, const TensorInfo& tensor) {
  if (tensor.rank() < 2 || op.output.bricks || op.continues()) return false;
  const int64_t pixel = int64_t{tensor.shape.back()} * op.output.element_size();
  return op.output.stride_x == pixel && op.output.stride_y == pixel * tensor.shape.end()[-2];
}

bool OutputGoesElsewhere(const HazardSite& site) {
  if (site.unwritten == nullptr) return false;
  const auto writes_it = [&](const Operation& op, bool in_place) {
    const int64_t offset = op.output.start() - site.unwritten->address;
    return WritesRowsOf(op, site.unwritten->info) &&
           (offset >= 0 && std::cmp_less(offset, site.unwritten->info.bytes())) == in_place;
  };
  return AnyKernel(site.stream, [&](const Operation& op) { return writes_it(op, false); }) &&
         !AnyKernel(site.stream, [&](const Operation& op) { return writes_it(op, true); });
}

bool CascadeLacksOperations(const HazardSite& site) {
  if (site.unwritten == nullptr || AnyKernel(site.stream, [&](const Operation& op) {
        return WritesRowsOf(op, site.unwritten->info);
      }))
    return false;
  // The stripes of a cascade use the same weights and the same buffer again.
  std::set<std::pair<const Weights*, Address>> seen;
  return AnyKernel(site.stream, [&](const Operation& op) {
    return op.weights && !seen.emplace(op.weights.get(), op.output.start()).second;
  });
}

bool UnaryLacksBroadcast(const HazardSite& site) {
  return site.hazard.kind == "unwritten_register" && site.op != nullptr &&
         site.op->code == code::kElementwise &&
         (site.op->mode == kLeakyRelu || site.op->mode == kAbs || site.op->mode == kClz) &&
         Contains(site.hazard.message, "uses IFM_BROADCAST, which");
}

bool PoolOverflowsPadding(const HazardSite& site) {
  if (site.hazard.kind != "field_overflow" || !site.hazard.message.starts_with("IFM_PAD_"))
    return false;
  const auto next = std::ranges::find_if(site.stream.operations, [&](const Operation& op) {
    return op.is_kernel() && op.offset > site.hazard.offset;
  });
  return next != site.stream.operations.end() && next->code == code::kPool &&
         std::max(next->window.y.taps, next->window.x.taps) > 256;
}

}  // namespace

std::span<const HazardFault> HazardFaults() {
  static const std::vector<HazardFault> kAll = {
      {{"resize_blockdep", "3.6-5.2", "", "RESIZE_BILINEAR by 2 with half-pixel centres",
        "its BLOCKDEP leaves out the last row and column of its input"},
       ResizeMissesItsEdge},
      {{"interleaved_blockdep", "", "4.4",
        "RESIZE_BILINEAR by 2 with half-pixel centres, on U55 or U65",
        "the next BLOCKDEP overlooks that the resize writes every second row and column"},
       FollowsInterleavedResize},
      {{"transpose_blockdep", "3.10-5.2", "4.2-5.2", "TRANSPOSE of height and width, on U55 or U65",
        "the next BLOCKDEP is worked out as if the output were written row by row"},
       FollowsTransposition},
      {{"stride_blockdep", "", "4.0-5.2", "A stride that is larger than the kernel",
        "its BLOCKDEP is worked out as if the stride left no gaps",
        "Make the kernel as large as the stride, with weights of 0 in the new places."},
       StrideSkipsCells},
      {{"padding_blockdep", "3.1-5.2", "", "A window with more padding on the right than on top",
        "its BLOCKDEP is worked out with the right padding in place of the top"},
       RightPaddingExceedsTop},
      {{"batch_wait", "", "5.1-5.2", "A batch above 1",
        "a transfer overwrites a later batch without waiting for the operation that reads it",
        "Convert the model with a batch of 1."},
       OverwritesLaterBatch},
      {{"weight_buffer_overrun", "3.9-5.2", "", "Weights that go through one buffer in slices",
        "the buffer is sized for every second slice, and one of the others is longer"},
       SliceOutgrowsBuffer},
      {{"live_input_overwritten", "3.1, 3.3-3.5", "",
        "An elementwise operator reads a tensor from the CPU that a later operator needs too",
        "it writes its result over that tensor"},
       OverwritesOwnInput},
      {{"table_past_shram", "", "4.0-4.2",
        "SOFTMAX, or an activation that is fused as a table, on U55-32 or U55-64",
        "the table is loaded past the end of SHRAM"},
       TableLiesPastShram},
      {{"narrow_rolling_buffer", "3.0-3.6", "4.0",
        "In a cascade, a strided layer leaves the last columns of its input unread",
        "the buffer between the layers has no room for those columns"},
       RowsOutgrowBuffer},
      {{"output_written_elsewhere", "3.9-3.11", "",
        "A CONCATENATION of tensors from before and after a CPU operator",
        "the CPU operator's input is not written where the CPU reads it"},
       OutputGoesElsewhere},
      {{"dropped_operations", "3.0", "", "A cascade on one branch of a graph",
        "operations of another branch are missing from the stream"},
       CascadeLacksOperations},
      {{"unary_broadcast_unset", "", "4.0", "int16 LEAKY_RELU on U85",
        "IFM_BROADCAST is left as it was"},
       UnaryLacksBroadcast},
      {{"legacy_wide_pool", "3.0-5.2", "", "MAX_POOL_2D with SAME padding, 257 cells wide or more",
        "its padding is above 127, which the register cannot hold",
        "Split the pool into two smaller ones."},
       PoolOverflowsPadding},
  };
  return kAll;
}

}  // namespace bittrue::ethosu
