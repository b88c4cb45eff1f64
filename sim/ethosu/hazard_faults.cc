// Vela's known faults that show as a hazard, each with its signature in the stream.
#include <algorithm>

#include "sim/ethosu/advice.h"

namespace bittrue::ethosu {
namespace {

bool IsBlockRace(const HazardSite& site) {
  return site.hazard.kind == "blockdep_RAW" && site.op != nullptr && site.earlier != nullptr;
}

// The Python core repeats the input's edges by means of tiles, so the operation reads a row and a
// column more than the input has. It then cuts the area that it looks for conflicts in to the
// input's size, and so misses the last row or column.
bool ResizeMissesItsEdge(const HazardSite& site) {
  if (!IsBlockRace(site) || site.op->code != code::kDepthwise) return false;
  const FeatureMap& map = *site.op->operands[0].map;
  return site.op->window.y.taps == 2 && site.op->window.x.taps == 2 && map.height > map.height0 &&
         map.width > map.width0;
}

// Regor takes the inputs of successive blocks to lie edge to edge. Where the stride is larger than
// the kernel there are gaps between them, so each later block reads further on than it thinks.
bool StrideSkipsCells(const HazardSite& site) {
  const auto skips = [](const WindowAxis& axis) { return axis.stride > axis.Span(1); };
  return IsBlockRace(site) && site.op->code != code::kElementwise &&
         (skips(site.op->window.y) || skips(site.op->window.x));
}

// An earlier and shorter slice of weights went to the same buffer.
bool SliceOutgrowsBuffer(const HazardSite& site) {
  if (site.hazard.kind != "tensor_overwritten" || site.op == nullptr || !site.op->is_transfer())
    return false;
  const Transfer& late = site.op->transfer;
  return std::any_of(site.stream.operations.data(), site.op, [&](const Operation& op) {
    const Transfer& early = op.transfer;
    return op.is_transfer() && early.target.offset == late.target.offset &&
           early.source.offset + early.bytes == late.source.offset && early.bytes < late.bytes;
  });
}

}  // namespace

std::span<const HazardFault> HazardFaults() {
  static const std::vector<HazardFault> kAll = {
      {{"resize_blockdep", "3.6-5.2", "", "RESIZE_BILINEAR by 2 with half-pixel centres",
        "its BLOCKDEP leaves out the last row and column of its input"},
       ResizeMissesItsEdge},
      {{"stride_blockdep", "", "5.2", "A stride that is larger than the kernel",
        "its BLOCKDEP is worked out as if the stride left no gaps",
        "Try the other --optimise mode, which chooses other blocks, and check that build."},
       StrideSkipsCells},
      {{"weight_buffer_overrun", "3.9", "", "Weights that go through one buffer in slices",
        "the buffer has the size of the first slice, and a later one is longer"},
       SliceOutgrowsBuffer},
  };
  return kAll;
}

}  // namespace bittrue::ethosu
