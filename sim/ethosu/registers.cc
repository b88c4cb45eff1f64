#include "sim/ethosu/registers.h"

#include "base/error.h"
#include "base/limits.h"

namespace bittrue::ethosu {
namespace {

int64_t AsStride(const Command& command, const Npu& npu) {
  return npu.product == Product::kU55 ? static_cast<int32_t>(command.data)
                                      : (command.wide() << 24) >> 24;
}

}  // namespace

Command Registers::Read(Code code) {
  used_.insert(code);
  return Optional(code);
}

Region Registers::TableRegion() const {
  return {-1, AddressIn(kTables), npu_.is_u85() ? 2048 : int64_t{npu_.shram_kib} * 1024};
}

int64_t Registers::Stride(Code code) { return AsStride(Read(code), npu_); }

Extent Registers::ExtentAt(Code region, Code base) {
  const Command length = Read(base + 1);
  if (length.data == 0) return {.set_at = length.offset};
  return {RegionAt(region), Read(base).wide(), length.data, length.offset};
}

ElementType Registers::TypeOf(const MapCodes& map) {
  using enum ElementType;
  constexpr std::array kTypes = {kUint8, kInt8, kUint16, kInt16, kUint32, kInt32, kInt64, kInt64};
  const int size =
      Value(map.precision, map.precision == kOfm.precision ? field::kOfmSize : field::kIfmSize);
  Require(size < 3 || npu_.is_u85(), "{}_PRECISION has the reserved size 3", map.name);
  return kTypes[2 * size + Value(map.precision, field::kSigned)];
}

int32_t Registers::Word(Code code, ElementType type) {
  return RangeOf(type).min < 0 ? static_cast<int16_t>(Value(code)) : Value(code);
}

int32_t Registers::ZeroPoint(const MapCodes& map) {
  const ElementType type = TypeOf(map);
  return SizeOf(type) >= 4 && !npu_.is_u85() ? 0 : Word(map.zero_point, type);
}

FeatureMap Registers::Map(const MapCodes& codes, int height, int width, int depth) {
  const int storage = npu_.is_u85() ? Value(codes.precision, field::kStorage) : kInTiles;
  if (storage == kInThreeTiles) Refuse("a feature map of three tiles in a column is not supported");
  Require(storage != kNoStorage, "{} is used but has no storage", codes.name);
  const int chain = storage == kChained ? Value(codes.region, field::kRegion) : 0;
  FeatureMap map = InternalMap(kChain + chain, TypeOf(codes), height, width, depth);
  map.zero_point = ZeroPoint(codes);
  if (storage == kChained || map.elements() == 0) return map;

  // Only the registers that this map's size calls on are read.
  map.region = RegionAt(codes.region);
  map.bricks = Value(codes.precision, field::kBricks) != 0;
  map.width0 = width > 1 ? Value(codes.tiles) + 1 : 1;
  map.height0 = height > 1 ? Value(codes.tiles + 1) + 1 : 1;
  const bool right = width > map.width0;
  map.height1 = right && height > 1 ? Value(codes.tiles + 2) + 1 : map.height0;
  const std::array used = {true, right, height > map.height0, right && height > map.height1};
  for (int tile = 0; tile < 4; ++tile)
    map.bases[tile] = used[tile] ? Read(codes.bases + tile).wide() : 0;
  const auto stride = [&](int axis, bool needed) {
    const Code code = codes.bases + 4 + axis;
    return needed ? Stride(code) : AsStride(Optional(code), npu_);
  };
  map.stride_x = map.bricks ? 0 : stride(0, width > 1);
  map.stride_y = stride(1, height > 1);
  map.stride_c = map.bricks ? stride(2, depth > 16) : 0;
  return map;
}

FeatureMap InternalMap(int space, ElementType type, int height, int width, int depth) {
  const int64_t elements = int64_t{height} * width * depth;
  limits::kNpuElements.Check(elements, "a feature map of {}x{}x{}", height, width, depth);
  return FeatureMap::Dense({-1, AddressIn(space), elements * static_cast<int64_t>(SizeOf(type))}, 0,
                           type, height, width, depth);
}

Region Writable(Region region) {
  if (SpaceOf(region.start) == kConstants) region.size = 0;
  return region;
}

}  // namespace bittrue::ethosu
