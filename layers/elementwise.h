// Layers that combine tensors element by element. `walk` broadcasts the inputs.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "layers/kernel.h"
#include "layers/output_stage.h"
#include "layers/walk.h"
#include "quant/fixed_scale.h"

namespace bittrue {

// Brings one operand onto a scale that it shares with the other.
struct OperandScaling {
  int32_t zero_point = 0;
  int left_shift = 0;
  Multiplier multiplier;
  Rounding rounding = Rounding::kDouble;

  int64_t Apply(int64_t stored) const {
    return Rescale((stored - zero_point) << left_shift, multiplier, rounding);
  }
};

struct QuantizedBinary {
  enum class Kind {
    // On scaled operands:
    kAdd,
    kSubtract,
    kSquaredDifference,
    // On operands less their zero points:
    kMultiply,
    kDivide,
    kPrelu,  // a by the stage's multiplier 0 where a >= 0, else a * b by its multiplier 1.
  };

  Kind kind = Kind::kAdd;
  ElementType input_type = ElementType::kInt8;  // int8, uint8 or int16
  Walk walk;
  std::array<OperandScaling, 2> operands;
  OutputStage stage;
};

// The datapath of an NPU, for operands of 8 or 16 bits: take off the zero points, scale each,
// combine, scale, add the zero point, clamp. Every value on the way must fit an int32.
struct ScaledBinary {
  enum class Kind {
    kFirst,  // There is no second operand, and the first has no scale of its own.
    kAdd,
    kSubtract,
    kMultiply,
    kMinimum,
    kMaximum,
    kPrelu,  // a by its scale where a >= 0, else a * b by the scale of b.
  };
  struct Operand {
    ElementType type = ElementType::kInt8;
    int32_t zero_point = 0;
    FixedScale scale;
  };

  Kind kind = Kind::kFirst;
  Walk walk;
  std::array<Operand, 2> operands;
  FixedScale scale;
  ElementType type = ElementType::kInt8;
  int32_t zero_point = 0;
  Range range;
};

// stage(bias + fold of (input - zero point) * weight), in 64 bits. Inputs have 8 or 16 bits, and
// each is broadcast to `shape`. A product has two.
struct WeightedFold {
  enum class Kind { kSum, kProduct, kMinimum, kMaximum };
  struct Term {
    ElementType type = ElementType::kInt8;
    Shape shape;
    int32_t weight = 1;
    int32_t zero_point = 0;
  };

  Kind kind = Kind::kSum;
  std::vector<Term> terms;
  Shape shape;
  int64_t bias = 0;
  OutputStage stage;  // With one multiplier.

  int64_t Combine(int64_t a, int64_t b) const {
    return kind == Kind::kSum       ? a + b
           : kind == Kind::kProduct ? a * b
           : kind == Kind::kMinimum ? std::min(a, b)
                                    : std::max(a, b);
  }
};

// On stored values of any one type. Integers wrap; division by an integer zero fails.
struct PlainBinary {
  enum class Kind {
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kFloorDivide,
    kFloorModulo,
    kPower,
    kSquaredDifference,
    kMinimum,
    kMaximum,
    kPrelu,
  };

  Kind kind = Kind::kAdd;
  ElementType type = ElementType::kInt32;
  Walk walk;
  RealRange range;
  bool keeps_nan =
      false;  // A NaN in the first operand is the result, also of a minimum or maximum.
};

// Any function of two stored values of 8 or 16 bits.
struct IntegerPairMap {
  ElementType type = ElementType::kInt8;
  Walk walk;
  std::function<int64_t(int64_t, int64_t)> function;
};

// Any function of two bytes, tabulated at the first times 256 plus the second.
struct BytePairTable {
  Walk walk;
  Bytes table;
};

// Gives bool.
struct Comparison {
  enum class Kind { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual, kBoth, kEither };

  Kind kind = Kind::kEqual;
  ElementType type = ElementType::kInt32;
  Walk walk;
  std::optional<std::array<OperandScaling, 2>> operands;  // Without them, on stored values.
};

// Operands: the condition, the values where it holds, the values elsewhere.
struct Selection {
  size_t element_size = 1;
  Walk walk;
};

// The sum of all operands, first to last, on stored values.
struct Summation {
  ElementType type = ElementType::kInt32;
  int64_t count = 0;
};

void RunReference(const QuantizedBinary& layer, const Operands& operands);
void RunReference(const ScaledBinary& layer, const Operands& operands);
void RunReference(const WeightedFold& layer, const Operands& operands);
void RunReference(const PlainBinary& layer, const Operands& operands);
void RunReference(const IntegerPairMap& layer, const Operands& operands);
void RunReference(const BytePairTable& layer, const Operands& operands);
void RunReference(const Comparison& layer, const Operands& operands);
void RunReference(const Selection& layer, const Operands& operands);
void RunReference(const Summation& layer, const Operands& operands);

}  // namespace bittrue
