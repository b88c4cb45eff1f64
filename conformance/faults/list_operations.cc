// Faults of poolings, and of sums and products of two tensors.
#include <algorithm>
#include <cmath>
#include <utility>

#include "conformance/faults/lists.h"

namespace bittrue {
namespace {

// Of the cells inside the image.
struct CellTotals {
  int64_t sum = 0, count = 0, taps = 0;
  int64_t least = INT32_MAX, largest = INT32_MIN, first = 0, last = 0;
  int64_t largest_by_other_sign = 0;
};

CellTotals TotalsOf(const WindowCells& cells, ElementType type) {
  const int64_t top = int64_t{1} << (8 * SizeOf(type) - 1), offset = RangeOf(type).min;
  const auto rank = [&](int64_t value) { return (value - offset) ^ top; };
  CellTotals totals{.taps = std::ssize(cells.stored)};
  for (size_t k = 0; k < cells.stored.size(); ++k) {
    if (!cells.inside[k]) continue;
    const int64_t value = totals.last = cells.stored[k];
    if (totals.count++ == 0) totals.first = totals.largest_by_other_sign = value;
    totals.sum += value;
    totals.least = std::min(totals.least, value);
    totals.largest = std::max(totals.largest, value);
    if (rank(value) > rank(totals.largest_by_other_sign)) totals.largest_by_other_sign = value;
  }
  totals.count = std::max<int64_t>(totals.count, 1);
  return totals;
}

using Pool = std::function<int64_t(const CellTotals&, int64_t zero_point)>;

Fault PoolingFault(Pooling::Kind kind, std::string id, std::string summary, const Pool& pool) {
  return OnLayer(std::move(id), std::move(summary), [=](AlteredLayer& layer) {
    const Pooling* pooling = layer.pooling();
    if (pooling == nullptr || pooling->kind != kind || pooling->reciprocal) return false;
    const TensorInfo& output = layer.output;
    layer.pool = [pool, type = pooling->type, zero_point = output.zero_point()](
                     const WindowCells& cells) { return pool(TotalsOf(cells, type), zero_point); };
    return true;
  });
}

int64_t Floored(int64_t sum, int64_t count) { return sum / count - (sum % count < 0 ? 1 : 0); }

void ListPoolings(std::vector<Fault>& list) {
  using T = const CellTotals&;
  const auto average = [&](const char* id, const char* summary, const Pool& pool) {
    list.push_back(PoolingFault(Pooling::Kind::kAverage, id, summary, pool));
  };
  const auto maximum = [&](const char* summary, const Pool& pool) {
    list.push_back(PoolingFault(Pooling::Kind::kMaximum, "pooling-differs", summary, pool));
  };
  const char* const differs = "pooling-differs";
  average(differs, "the average counts padded cells in its divisor",
          [](T t, int64_t) { return DivideTiesAway(t.sum, t.taps); });
  average(
      differs, "the average counts padded cells, which hold the zero point",
      [](T t, int64_t zero) { return DivideTiesAway(t.sum + (t.taps - t.count) * zero, t.taps); });
  average(differs, "it takes the maximum, not the average", [](T t, int64_t) { return t.largest; });
  average(differs, "the average's divisor is one too large",
          [](T t, int64_t) { return DivideTiesAway(t.sum, t.count + 1); });
  average(differs, "the average's divisor is one too small",
          [](T t, int64_t) { return DivideTiesAway(t.sum, std::max<int64_t>(t.count - 1, 1)); });
  average(differs, "the sum is not divided", [](T t, int64_t) { return t.sum; });
  average("accumulator-16bit", "sums wrap at 16 bits",
          [](T t, int64_t) { return DivideTiesAway(Wrapped(t.sum, 16), t.count); });
  average("accumulator-overflow", "sums wrap at 8 bits",
          [](T t, int64_t) { return DivideTiesAway(Wrapped(t.sum, 8), t.count); });
  average("rounding-towards-zero", "the average is truncated towards zero",
          [](T t, int64_t) { return t.sum / t.count; });
  average("rounding-truncate", "the average is rounded down",
          [](T t, int64_t) { return Floored(t.sum, t.count); });
  average("rounding-other", "the average takes ties up",
          [](T t, int64_t) { return Floored(t.sum + t.count / 2, t.count); });
  average("rounding-other", "the average adds half its divisor whatever the sign, and truncates",
          [](T t, int64_t) { return (t.sum + t.count / 2) / t.count; });
  average("rounding-other", "the average takes ties to even", [](T t, int64_t) {
    return std::lrint(static_cast<double>(t.sum) / static_cast<double>(t.count));
  });
  maximum("the maximum compares with the other sign, as uint8 for int8 or the reverse",
          [](T t, int64_t) { return t.largest_by_other_sign; });
  maximum("the maximum starts from the stored value 0",
          [](T t, int64_t) { return std::max<int64_t>(t.largest, 0); });
  maximum("the maximum takes in padded cells, which hold the stored value 0", [](T t, int64_t) {
    return t.count < t.taps ? std::max<int64_t>(t.largest, 0) : t.largest;
  });
  maximum("it takes the average, not the maximum",
          [](T t, int64_t) { return DivideTiesAway(t.sum, t.count); });
  maximum("it takes the minimum, not the maximum", [](T t, int64_t) { return t.least; });
  maximum("it takes the window's first cell", [](T t, int64_t) { return t.first; });
  maximum("it takes the window's last cell", [](T t, int64_t) { return t.last; });
}

void ListOperands(std::vector<Fault>& list) {
  using Operands = std::array<OperandScaling, 2>;
  const auto add = [&](std::string id, std::string summary,
                       const std::function<void(Operands&, QuantizedBinary::Kind&)>& change) {
    list.push_back(OnLayer(std::move(id), std::move(summary), [change](AlteredLayer& layer) {
      QuantizedBinary* binary = layer.binary();
      if (binary == nullptr || binary->kind == QuantizedBinary::Kind::kDivide) return false;
      const QuantizedBinary before = *binary;
      change(binary->operands, binary->kind);
      const auto same = [&](size_t side) {
        return binary->operands[side].zero_point == before.operands[side].zero_point &&
               binary->operands[side].multiplier == before.operands[side].multiplier;
      };
      return binary->kind != before.kind || !same(0) || !same(1);
    }));
  };
  using Operation = QuantizedBinary::Kind;
  const char* const differ = "operands-differ";
  add(differ, "the two operands are exchanged, but their scales and zero points are not",
      [](Operands& o, Operation& kind) {
        std::swap(o[0], o[1]);
        if (kind != Operation::kSubtract) return;
        for (OperandScaling& operand : o) operand.multiplier.fraction *= -1;
      });
  add(differ, "the operands' multipliers are exchanged",
      [](Operands& o, Operation&) { std::swap(o[0].multiplier, o[1].multiplier); });
  add(differ, "the operands' zero points are exchanged",
      [](Operands& o, Operation&) { std::swap(o[0].zero_point, o[1].zero_point); });
  add(differ, "the second operand has the other sign", [](Operands&, Operation& kind) {
    kind = kind == Operation::kAdd        ? Operation::kSubtract
           : kind == Operation::kSubtract ? Operation::kAdd
                                          : kind;
  });
  add("zero-point-differs", "both operands' zero points are taken as 0",
      [](Operands& o, Operation&) { o[0].zero_point = o[1].zero_point = 0; });
  add("zero-point-differs", "both operands' zero points are added, not subtracted",
      [](Operands& o, Operation&) {
        for (OperandScaling& operand : o) operand.zero_point *= -1;
      });
  for (const size_t side : {0, 1}) {
    const auto about = [side](const char* what) {
      return fmt::format("the {} operand{}", side == 0 ? "first" : "second", what);
    };
    add(differ, about(" has the other's scale"),
        [side](Operands& o, Operation&) { o[side].multiplier = o[1 - side].multiplier; });
    add(differ, about(" has the other's zero point"),
        [side](Operands& o, Operation&) { o[side].zero_point = o[1 - side].zero_point; });
    add(differ, about(" has the other's scale and zero point"),
        [side](Operands& o, Operation&) { o[side] = o[1 - side]; });
    add(differ, about(" is left out"), [side](Operands& o, Operation&) {
      o[side].multiplier = {0, 0};
    });
    add(differ, about(" is halved"), [side](Operands& o, Operation&) {
      o[side].multiplier.exponent = std::max(o[side].multiplier.exponent - 1, -31);
    });
    add(differ, about(" is doubled"), [side](Operands& o, Operation&) {
      o[side].multiplier.exponent = std::min(o[side].multiplier.exponent + 1, 30);
    });
    add("zero-point-differs", about("'s zero point is taken as 0"),
        [side](Operands& o, Operation&) { o[side].zero_point = 0; });
    add("zero-point-differs", about("'s zero point is added, not subtracted"),
        [side](Operands& o, Operation&) { o[side].zero_point *= -1; });
  }
}

}  // namespace

void ListOperationFaults(std::vector<Fault>& list) {
  ListPoolings(list);
  ListOperands(list);
}

}  // namespace bittrue
