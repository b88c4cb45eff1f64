// Layers that map each element by itself.
#pragma once

#include <optional>

#include "base/bytes.h"
#include "layers/kernel.h"
#include "layers/output_stage.h"
#include "quant/tensor.h"

namespace bittrue {

using IntegerFunction = std::function<int64_t(int32_t)>;

// Any function of an 8-bit or 16-bit value, tabulated for every input.
struct TableLookup {
  ElementType type = ElementType::kInt8;  // Of the input.
  int64_t count = 0;
  Bytes table;                       // Indexed by the input's bits, read as unsigned.
  int32_t lowest_valid = INT32_MIN;  // The function is undefined below it, and running fails.
  ElementType output_type = type;
  // So many neighbours share a function. With several in `table`, they take turns.
  int64_t run_length = count;

  size_t table_bytes() const { return SizeOf(output_type) << 8 * SizeOf(type); }
  const uint8_t* TableAt(int64_t element) const {
    return table.data() + element / run_length * table_bytes() % table.size();
  }
};

// Results are clamped to the output's type.
TableLookup Tabulate(ElementType type, ElementType output_type, int64_t count,
                     const IntegerFunction& function);
inline TableLookup Tabulate(ElementType type, int64_t count, const IntegerFunction& function) {
  return Tabulate(type, type, count, function);
}

// stage(input - zero point)
struct Requantization {
  ElementType input_type = ElementType::kInt8;
  int32_t input_zero_point = 0;
  int64_t count = 0;
  OutputStage stage;
};

// Between float32 and `type`. Element i takes channels[i / inner % channels.size()].
struct FloatConversion {
  enum class Kind {
    kQuantize,                // Divides in float32; ties go away from zero.
    kQuantizeInDouble,        // Divides in double; ties go away from zero.
    kQuantizeToEven,          // Divides in float32; ties go to even, and NaN to the lowest value.
    kQuantizeByReciprocal,    // Multiplies in float32; ties go to even.
    kQuantizeByExactProduct,  // As that, but the product is not rounded first.
    kQuantizeByProduct,       // x * scale + zero point, then a half away from zero, in float32.
    kDequantize,              // Multiplies in double, then narrows.
    kDequantizeInFloat,       // x * scale + -zero point * scale, each term rounded to float32.
  };

  Kind kind = Kind::kQuantize;
  ElementType type = ElementType::kInt8;
  int64_t count = 0;
  std::vector<Affine> channels;
  int64_t inner = 1;
  bool fused = false;          // kDequantizeInFloat does not round its first term.
  std::optional<Range> range;  // Of quantised values, if it is less than the type's.
};

// As C converts: integers wrap, floats are cut towards zero.
struct Cast {
  ElementType input_type = ElementType::kInt8;
  ElementType output_type = ElementType::kInt8;
  int64_t count = 0;
};

struct FloatMap {
  int64_t count = 0;
  std::function<float(float)> function;
};

// On stored integers; the result wraps.
struct IntegerMap {
  ElementType type = ElementType::kInt32;
  int64_t count = 0;
  std::function<int64_t(int64_t)> function;
};

void RunReference(const TableLookup& layer, const Operands& operands);
void RunReference(const Requantization& layer, const Operands& operands);
void RunReference(const FloatConversion& layer, const Operands& operands);
void RunReference(const Cast& layer, const Operands& operands);
void RunReference(const FloatMap& layer, const Operands& operands);
void RunReference(const IntegerMap& layer, const Operands& operands);

}  // namespace bittrue
