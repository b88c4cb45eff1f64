#include "sim/ethosu/accesses.h"

#include "base/error.h"
#include "base/limits.h"

namespace bittrue::ethosu {
namespace {

// An indexed end may reach any of its columns.
std::optional<int64_t> AddEnd(ByteSet& set, const Transfer& transfer, const Transfer::End& end) {
  const int64_t columns = end.indexed ? transfer.largest_index + 1 : transfer.columns;
  const int rows = end.row_stride == 0 ? std::min(transfer.rows, 1) : transfer.rows;
  // A run takes as long to follow as several elements of a feature map.
  limits::kNpuElements.Check(4 * columns * rows, "a transfer of {} runs, each counted 4 times,",
                             columns * rows);
  std::optional<int64_t> outside;
  for (int64_t i = 0; i < rows * columns; ++i) {
    const auto stray = set.Add(
        end.region, end.offset + i / columns * end.row_stride + i % columns * end.column_stride,
        transfer.bytes);
    if (!outside) outside = stray;
  }
  return outside;
}

bool HasMisalignedBricks(const FeatureMap& map) {
  int64_t all = (map.height > 1 ? map.stride_y : 0) | (map.depth > 16 ? map.stride_c : 0);
  for (const int64_t base : map.bases) all |= base;
  return map.bricks && all % 16 != 0;
}

// What both of Vela's cores insist on.
void CheckAlignment(const Operation& op, std::vector<Hazard>& hazards) {
  bool bricks = HasMisalignedBricks(op.output);
  for (const FeatureMap* map : InputMaps(op)) bricks |= HasMisalignedBricks(*map);
  bool weights = false;
  for (const Extent& stream : op.weight_streams) weights |= stream.offset % 16 != 0;
  if (!bricks && !weights) return;
  hazards.push_back({"misaligned",
                     fmt::format("{} has {} not on a multiple of 16 bytes", op.Describe(),
                                 weights ? "weights that are" : "a map in NHCWB16 that is"),
                     op.offset});
}

}  // namespace

std::vector<const FeatureMap*> InputMaps(const Operation& op) {
  std::vector<const FeatureMap*> maps;
  for (const auto* map :
       {&op.operands[0].map, &op.operands[1].map, &op.initial, &op.transfer.indices}) {
    if (map->has_value()) maps.push_back(&**map);
  }
  return maps;
}

Accesses AccessesOf(const Operation& op, const Npu& npu, std::vector<Hazard>& hazards) {
  const auto check = [&](const char* verb, const Region& region, std::optional<int64_t> outside) {
    if (!outside) return;
    const std::string place =
        region.number < 0 ? "table memory" : fmt::format("region {}", region.number);
    hazards.push_back({"out_of_region",
                       fmt::format("{} {} byte {} of {}, where it may use {} bytes", op.Describe(),
                                   verb, *outside, place, region.size),
                       op.offset});
  };
  Accesses accesses;
  for (const FeatureMap* map : InputMaps(op))
    check("reads", map->region, accesses.data.Add(*map, map->whole()));
  if (op.is_transfer()) {
    check("reads", op.transfer.source.region,
          AddEnd(accesses.data, op.transfer, op.transfer.source));
    check("writes", op.transfer.target.region,
          AddEnd(accesses.writes, op.transfer, op.transfer.target));
    return accesses;
  }
  CheckAlignment(op, hazards);
  check("writes", op.output.region, accesses.writes.Add(op.output, op.output.whole()));
  std::vector<Extent> extents = op.weight_streams;
  extents.insert(extents.end(), op.scale_streams.begin(), op.scale_streams.end());
  if (op.activation.table_extent) extents.push_back(*op.activation.table_extent);
  for (const Extent& extent : extents)
    check("reads", extent.region,
          accesses.parameters.Add(extent.region, extent.offset, extent.bytes));
  if (npu.shram_kib == 16 && !op.activation.table_extent) {
    accesses.spoils.Add({AddressIn(kTables, 14 << 10), AddressIn(kTables, 16 << 10)});
  }
  return accesses;
}

}  // namespace bittrue::ethosu
