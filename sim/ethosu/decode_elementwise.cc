// Elementwise operands, and which scales apply to them. Every unused scale is left at one.
#include "sim/ethosu/decode.h"

namespace bittrue::ethosu {
namespace {

bool IsUnary(int mode) {
  return mode == kLeakyRelu || mode == kAbs || mode == kClz || mode == kNot;
}

Operand ReadOperand(Registers& r, const Operation& op, const MapCodes& map,
                    const Command& broadcast) {
  const bool is_u85 = r.npu().is_u85();
  if (broadcast.Get(is_u85 ? field::kScalar85 : field::kScalar) != 0) {
    const ElementType type = r.TypeOf(map);
    int64_t value = is_u85 ? static_cast<int32_t>(r.Read(code::kOpScalar).data)
                           : r.Word(code::kIfm2Scalar, type);
    if (type == ElementType::kUint32) value = static_cast<uint32_t>(value);
    return {.scalar = value - r.ZeroPoint(map)};
  }
  const auto size = [&](const Field& axis, int full) {
    return broadcast.Get(axis) != 0 ? 1 : full;
  };
  return {r.Map(map, size(field::kBroadcastY, op.height), size(field::kBroadcastX, op.width),
                size(field::kBroadcastC, op.depth))};
}

// A shift takes only the rounding mode, and a 32-bit operation only the shift as well.
Scale OutputScale(Registers& r, Operation& op, bool ignores_multiplier) {
  const Scale scale = ReadScale(r, code::kOfmScale);
  if (op.mode == kShiftRight) {
    IgnoreScale(r, code::kOfmScale, op);
    return {1, 0, scale.mode, scale.double_shift};
  }
  if (!ignores_multiplier || scale.multiplier == 1) return scale;
  op.ignored.push_back("the multiplier");
  return {1, scale.shift, scale.mode, scale.double_shift};
}

void IgnoreOperandScales(const Registers& r, Operation& op) {
  for (const Code code : {code::kIfmScale, code::kIfm2Scale}) IgnoreScale(r, code, op);
}

// Vela folds a rescale of 8 or 16 bits into the operands of shifts and bitwise operations too.
void ReadAnyOperandScales(Registers& r, Operation& op) {
  for (size_t k = 0; k < (IsUnary(op.mode) ? 1U : 2U); ++k) {
    const Code code = k == 0 ? code::kIfmScale : code::kIfm2Scale;
    if (HoldsScale(r, code)) op.operands[k].scale = ReadScale(r, code);
  }
}

void DecodeU55Sum(Registers& r, Operation& op, bool narrow) {
  const int mode = r.Value(kIfm.precision, field::kOperandMode);
  if (mode == 0) {
    op.operands[0].scale.multiplier = r.Read(code::kIfmScale).data & 0xFFFF;
    op.operands[1].scale.multiplier = r.Read(code::kIfm2Scale).data & 0xFFFF;
    return;
  }
  // One operand moves up by `left` bits and is scaled; the other moves up by one bit less.
  const int left = narrow ? 20 : 15;
  Scale scale = ReadScale(r, code::kIfmScale);
  scale.multiplier <<= left;
  scale.shift += left;
  op.operands[mode - 1].scale = scale;
  op.operands[2 - mode].scale.multiplier = int64_t{1} << (left - 1);
}

void DecodeU55(Registers& r, Operation& op) {
  const size_t size = SizeOf(r.TypeOf(kIfm));
  op.operands[0] = ReadOperand(r, op, kIfm, {});
  if (!IsUnary(op.mode)) {
    const Command broadcast = r.Read(code::kIfm2Broadcast);
    op.operands[1] = ReadOperand(r, op, kIfm2, broadcast);
    if (broadcast.Get(field::kSwap) != 0) std::swap(op.operands[0], op.operands[1]);
  }
  if (op.mode == kAdd || op.mode == kSub || op.mode == kMul) {
    op.scales = {OutputScale(r, op, size == 4)};
    if (op.mode != kMul) size < 4 ? DecodeU55Sum(r, op, size == 1) : IgnoreOperandScales(r, op);
  } else if (op.mode == kAbs || op.mode == kLeakyRelu) {
    (op.mode == kAbs ? op.scales[0] : op.operands[1].scale) = ReadScale(r, code::kOfmScale);
  } else {
    if (op.mode == kShiftRight) op.scales[0].mode = ReadRounding(r, kOfm);
    if (r.Value(kOfm.precision, field::kGlobalScale) != 0) IgnoreScale(r, code::kOfmScale, op);
  }
}

void DecodeU85(Registers& r, Operation& op) {
  op.operands[0] = ReadOperand(r, op, kIfm, r.Read(code::kIfmBroadcast));
  if (!IsUnary(op.mode)) op.operands[1] = ReadOperand(r, op, kIfm2, r.Read(code::kIfm2Broadcast));
  if (const size_t size = SizeOf(r.TypeOf(kIfm)); op.mode == kLogicalShiftRight && size < 4)
    op.operands[0].scalar &= (1 << 8 * size) - 1;
  op.scales = {OutputScale(r, op, op.mode == kMul && SizeOf(r.TypeOf(kIfm)) >= 4)};
  const bool scales_operands =
      (op.mode >= kAdd && op.mode <= kAbs) || (op.mode >= kEqual && op.mode <= kGreater);
  if (!scales_operands) {
    const bool may_scale = op.mode != kMul && op.mode != kDiv && SizeOf(r.TypeOf(kIfm)) < 4;
    return may_scale ? ReadAnyOperandScales(r, op) : IgnoreOperandScales(r, op);
  }
  op.operands[0].scale = ReadScale(r, code::kIfmScale);
  if (op.mode != kAbs) op.operands[1].scale = ReadScale(r, code::kIfm2Scale);
}

}  // namespace

void DecodeElementwise(Registers& r, Operation& op) {
  r.npu().is_u85() ? DecodeU85(r, op) : DecodeU55(r, op);
}

}  // namespace bittrue::ethosu
