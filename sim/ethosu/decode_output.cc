// The output's place, and the activation on the way there.
#include <algorithm>

#include "base/error.h"
#include "sim/ethosu/decode.h"

namespace bittrue::ethosu {
namespace {

using Function = Activation::Function;
using enum ElementType;

void SetTable(Registers& r, Activation& activation, Function function, ElementType index_type,
              int64_t offset, int64_t bytes) {
  activation.function = function;
  activation.indices = RangeOf(index_type);
  activation.table_extent = {r.TableRegion(), offset, bytes, r.Read(code::kActivation).offset};
}

Range ClampOf(Registers& r, ElementType type) {
  return {r.Word(code::kActivationMin, type), r.Word(code::kActivationMax, type)};
}

void DecodeU55Activation(Registers& r, Operation& op) {
  constexpr int kTanh = 3, kSigmoid = 4, kFirstTable = 16;
  const int function = r.Value(code::kActivation, field::kFunction);
  const int forced = r.Value(code::kActivation, field::kForcedRange);
  Require(forced != 1 && forced != 4, "ACTIVATION forces the reserved range {}", forced);
  const ElementType type = op.output.type;
  const ElementType clamped = forced == 0   ? type
                              : forced == 2 ? kUint8
                              : forced == 3 ? kInt8
                                            : kInt16;
  Activation& activation = op.activation;
  if (SizeOf(clamped) == 4 && function == 0) {  // The zero point and the limits are not used.
    activation.range = RangeOf(type);
    return;
  }
  activation.zero_point = r.Word(kOfm.zero_point, clamped);
  activation.range = ClampOf(r, clamped);
  if (function == 0) return;
  if ((function == kTanh || function == kSigmoid) && type == kInt16) {
    activation.function = function == kTanh ? Function::kBuiltInTanh : Function::kBuiltInSigmoid;
    return;
  }
  const bool is_table = function >= kFirstTable && function < kFirstTable + 8;
  const int64_t offset = r.TableRegion().size - 2048 + int64_t{256} * (function - kFirstTable);
  if (is_table && SizeOf(clamped) == 1 && SizeOf(type) != 2) {
    SetTable(r, activation, Function::kLookUp, clamped, offset, 256 * op.output.element_size());
  } else if (is_table && clamped == kInt16 && type == kInt16) {
    SetTable(r, activation, Function::kInterpolate, clamped, offset, 2048);
  } else {
    Require(is_table || function == kTanh || function == kSigmoid,
            "ACTIVATION has the reserved function {}", function);
    Refuse("{} from {} to {} is not supported",
           is_table ? "a table" : "the built-in tanh or sigmoid", Name(clamped), Name(type));
  }
}

void DecodeU85Activation(Registers& r, Operation& op) {
  struct Form {
    int code;
    Function function;
    ElementType input, output;
  };
  constexpr std::array<Form, 8> kForms = {{{1, Function::kLookUp, kUint8, kUint8},
                                           {4, Function::kLookUp, kInt8, kInt8},
                                           {5, Function::kLookUp, kInt8, kInt16},
                                           {7, Function::kLookUp, kInt8, kInt32},
                                           {8, Function::kInterpolate, kInt16, kInt16},
                                           {9, Function::kInterpolate, kInt16, kInt32},
                                           {10, Function::kTableTanh, kInt16, kInt16},
                                           {11, Function::kTableSigmoid, kInt16, kInt16}}};
  const Command command = r.Read(code::kActivation);
  const int function = command.Get(field::kFunction);
  ElementType clamped = op.output.type;
  if (function != 0) {
    const auto* form = std::ranges::find(kForms, function, &Form::code);
    Require(form != kForms.end() && form->output == op.output.type,
            "ACTIVATION has no function {} that gives {}", function, Name(op.output.type));
    const int64_t bytes =
        form->function == Function::kLookUp ? 256 * op.output.element_size() : 2048;
    SetTable(r, op.activation, form->function, form->input, command.Get(field::kTable) * bytes,
             bytes);
    clamped = form->input;
  }
  op.activation.zero_point = op.output.zero_point;
  if (command.Get(field::kNoClamp) != 0) return;
  op.activation.range = ClampOf(r, clamped);
  // Vela writes limits from -32768 to 65535 here.
  if (clamped == kInt32) op.activation.range.max = r.Value(code::kActivationMax);
}

}  // namespace

Scale ReadScale(Registers& r, Code code) {
  const Command command = r.Read(code);
  if (r.npu().is_u85()) {
    return {command.data & INT32_MAX, command.Get(field::kShift),
            static_cast<RoundingMode>(command.Get(field::kScaleRounding)),
            command.Get(field::kDoubleShift)};
  }
  return {command.data, command.Get(field::kShift),
          ReadRounding(r, code == code::kOfmScale ? kOfm : kIfm)};
}

bool HoldsScale(const Registers& r, Code code) {
  const Command command = r.Optional(code);
  return r.IsWritten(code) && !Scale{command.data, command.Get(field::kShift)}.is_one();
}

void IgnoreScale(const Registers& r, Code code, Operation& op) {
  if (!HoldsScale(r, code)) return;
  const char* name = code == code::kOfmScale ? "OFM_SCALE" : "operand scales";
  if (op.ignored.empty() || op.ignored.back() != name) op.ignored.push_back(name);
}

RoundingMode ReadRounding(Registers& r, const MapCodes& map) {
  constexpr std::array kModes = {RoundingMode::kDouble, RoundingMode::kTruncate,
                                 RoundingMode::kNatural};
  return kModes[r.Value(map.precision, field::kRounding)];
}

void DecodeOutput(Registers& r, Operation& op) {
  op.height = r.Value(code::kOfmHeight) + 1;
  op.width = r.Value(code::kOfmWidth) + 1;
  op.depth = r.Value(code::kOfmDepth) + 1;
  if (r.npu().is_u85()) {
    const bool accumulates = op.convolves() || op.code == code::kPool;
    if (accumulates && r.Value(code::kAccFormat, field::kNoOutput) != 0) {
      op.output = InternalMap(kAccumulators, kInt64, op.height, op.width, op.depth);
      return;
    }
    constexpr std::array<std::array<int, 3>, 8> kOrders = {
        {{0, 1, 2}, {1, 0, 2}, {0, 2, 1}, {1, 2, 0}, {}, {}, {2, 0, 1}, {2, 1, 0}}};
    const int order = r.Value(kOfm.precision, field::kTranspose);
    Require(order != 4 && order != 5, "OFM_PRECISION has the reserved transpose {}", order);
    op.axis_order = kOrders[order];
    op.reversed_axis = r.Value(kOfm.precision, field::kReverse) - 1;
  }
  const std::array sizes = {op.height, op.width, op.depth};
  op.output =
      r.Map(kOfm, sizes[op.axis_order[0]], sizes[op.axis_order[1]], sizes[op.axis_order[2]]);
  op.output.region = Writable(op.output.region);
  r.npu().is_u85() ? DecodeU85Activation(r, op) : DecodeU55Activation(r, op);
}

}  // namespace bittrue::ethosu
