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

bool IsMisaligned(const FeatureMap& map) {
  int64_t all = (map.height > 1 ? map.stride_y : 0) | (map.depth > 16 ? map.stride_c : 0) |
                (map.width > 1 ? map.stride_x : 0);
  for (const int64_t base : map.bases) all |= base;
  return all % (map.bricks ? 16 : map.element_size()) != 0;
}

// On U55 the ends are multiples of 16 bytes, and on U65 those inside the NPU. Only there is the
// length one too: Vela copies a tensor of one byte with a length of 1.
std::string MisalignedPart(const Transfer& transfer, const Npu& npu) {
  const auto is_strict = [&](const Transfer::End& end) {
    return npu.product == Product::kU55 || (npu.product == Product::kU65 && end.region.number < 0);
  };
  if (is_strict(transfer.source) && transfer.source.offset % 16 != 0) return "source";
  if (is_strict(transfer.target) && transfer.target.offset % 16 != 0) return "target";
  const bool is_inside = is_strict(transfer.target) && transfer.target.region.number < 0;
  return is_inside && transfer.bytes % 16 != 0 ? "length" : "";
}

// What Vela insists on. Empty if all is aligned.
std::string Misalignment(const Operation& op, const Npu& npu) {
  if (op.is_transfer()) {
    const std::string part = MisalignedPart(op.transfer, npu);
    return part.empty() ? "" : "a " + part + " that is not a multiple of 16 bytes";
  }
  for (const Extent& stream : op.weight_streams) {
    if ((stream.offset | stream.bytes) % 16 != 0)
      return "weights whose start or length is not a multiple of 16 bytes";
  }
  for (const Extent& stream : op.scale_streams) {
    if (stream.bytes % 16 != 0) return "scale records whose length is not a multiple of 16 bytes";
  }
  std::vector<const FeatureMap*> maps = InputMaps(op);
  maps.push_back(&op.output);
  for (const FeatureMap* map : maps) {
    if (!IsMisaligned(*map)) continue;
    return map->bricks ? "a map in NHCWB16 that is not on a multiple of 16 bytes"
                       : "a map in NHWC that is not on a multiple of its element's size";
  }
  return "";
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
  if (const std::string fault = Misalignment(op, npu); !fault.empty())
    hazards.push_back({"misaligned", op.Describe() + " has " + fault, op.offset});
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
