#include "layers/normalization.h"

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/bytes.h"
#include "base/error.h"
#include "quant/fixed_point.h"
#include "quant/multiply_add.h"

namespace bittrue {
namespace {

// Calls visit(row of the input, index of its first element).
template <class T, class Visit>
void ForEachRow(Rows rows, const Operands& operands, Visit visit) {
  for (int64_t first = 0; first < rows.count * rows.length; first += rows.length) {
    visit(std::span<const T>(operands.Input<T>() + first, rows.length), first);
  }
}

// Sums of exponentials have 12 integer bits.
constexpr int kSumIntegerBits = 12;

int32_t CheckedSum(int64_t sum) {
  if (sum > INT32_MAX) Refuse("the sum of exponentials overflows, so the result is undefined");
  return static_cast<int32_t>(sum);
}

template <class T>
void SoftmaxRow(const Softmax8& layer, std::span<const T> row, void* output, int64_t first) {
  const T largest = std::ranges::max(row);
  const auto counts = [&](T value) { return largest - value < std::ssize(layer.arguments); };
  int64_t sum = 0;
  for (const T value : row) {
    if (counts(value))
      sum += ShiftRightTiesUp(layer.exponentials[largest - value], kSumIntegerBits);
  }
  const Range range = RangeOf(layer.output_type);
  const auto store_all = [&](auto result_at_distance) {
    for (const T value : row) {
      const int64_t result = counts(value) ? result_at_distance(largest - value) : range.min;
      StoreInteger(layer.output_type, output, first++, range.Clamp(result));
    }
  };
  if (layer.logarithmic) {
    // The output has the scale 1/16, and its zero point at the top of the type.
    const int64_t log_sum = FixedLog(CheckedSum(sum));
    const int32_t underflow = -Rescale(log_sum + INT32_MIN, layer.to_distance);
    store_all([&](int distance) {
      if (distance >= underflow) return range.min;
      return ShiftRightTiesAway(layer.arguments[distance] - log_sum, 22) + range.max;
    });
  } else {
    // The output spans [0, 1) with its whole type.
    Multiplier share = FixedReciprocal(CheckedSum(sum), kSumIntegerBits);
    share.exponent += 8 * static_cast<int>(SizeOf(layer.output_type)) - 31;
    store_all(
        [&](int distance) { return Rescale(layer.exponentials[distance], share) + range.min; });
  }
}

}  // namespace

Softmax8 MakeSoftmax8(Multiplier to_argument, int64_t farthest) {
  Softmax8 layer;
  for (int distance = 0; distance <= std::min<int64_t>(farthest, UINT8_MAX); ++distance) {
    layer.arguments.push_back(Rescale(-distance, to_argument));
    layer.exponentials.push_back(FixedExp(layer.arguments.back()));
  }
  return layer;
}

Softmax8 MakeSoftmax8(double step, bool logarithmic) {
  const double to_q5 = std::min(std::ldexp(step, 26), double{INT32_MAX});
  if (!(to_q5 > 1)) Refuse("beta times the input scale is {:g}; it must exceed 2^-26", step);
  // Quantised two bits down, since it may reach 2^31.
  Multiplier to_argument = QuantizeMultiplier(to_q5 / 4);
  to_argument.exponent += 2;

  Softmax8 layer = MakeSoftmax8(to_argument, (int64_t{31} << 26) >> to_argument.exponent);
  layer.logarithmic = logarithmic;
  layer.to_distance =
      QuantizeMultiplier(std::ldexp(1.0, 31 - to_argument.exponent) / to_argument.fraction);
  return layer;
}

template <class Real>
Softmax16 MakeSoftmax16(Rows rows, double step) {
  constexpr Real kSpan = 65535;
  return {rows, QuantizeMultiplier(step / (10.0 / 65535)),
          Interpolate<Real>(10 / kSpan, INT16_MAX, 2 / kSpan, [](Real x) { return std::exp(x); }),
          Interpolate<Real>(1 / kSpan, INT16_MIN, 2 / kSpan, [](Real x) { return 1 / (1 + x); })};
}

template Softmax16 MakeSoftmax16<float>(Rows, double);
template Softmax16 MakeSoftmax16<double>(Rows, double);

void RunReference(const Softmax8& layer, const Operands& operands) {
  VisitNarrowType(layer.input_type, [&]<class T>(T) {
    ForEachRow<T>(layer.rows, operands, [&](std::span<const T> row, int64_t first) {
      SoftmaxRow(layer, row, operands.outputs[0], first);
    });
  });
}

void RunReference(const SoftmaxByFloatTable& layer, const Operands& operands) {
  std::array<float, 256> exponentials{};
  for (size_t distance = 0; distance < exponentials.size(); ++distance) {
    exponentials[distance] = std::exp(-layer.step * static_cast<float>(distance));
  }
  const Range range = RangeOf(layer.output_type);
  const float scale = layer.output.scale;
  VisitNarrowType(layer.input_type, [&]<class T>(T) {
    ForEachRow<T>(layer.rows, operands, [&](std::span<const T> row, int64_t first) {
      const T largest = std::ranges::max(row);
      float sum = 0;
      for (const T value : row) sum += exponentials[largest - value];
      const float share = 1 / (sum * scale);
      const float offset =
          MultiplyAdd<float>(layer.step, largest, std::log(sum), layer.fused) / scale;
      const auto stored = [&](T value) -> double {
        const double zero_point = layer.output.zero_point;
        if (layer.logarithmic)
          return std::nearbyint(
                     MultiplyAdd<float>(layer.step / scale, value, -offset, layer.fused)) +
                 zero_point;
        const float steps = exponentials[largest - value] * share;
        return layer.output_type == ElementType::kUint8 ? steps + 0.5F
                                                        : std::round(steps) + zero_point;
      };
      for (const T value : row) {
        StoreInteger(layer.output_type, operands.outputs[0], first++,
                     TruncateSaturating(stored(value), range));
      }
    });
  });
}

void RunReference(const SoftmaxByWordTable& layer, const Operands& operands) {
  std::array<int64_t, 256> exponentials{};
  for (size_t distance = 0; distance < exponentials.size(); ++distance) {
    const float steps = std::exp(-layer.step * static_cast<float>(distance)) * UINT16_MAX;
    exponentials[distance] = TruncateSaturating(double{steps} + 0.5, {0, UINT16_MAX});
  }
  const Range range = RangeOf(layer.output_type);
  VisitNarrowType(layer.input_type, [&]<class T>(T) {
    ForEachRow<T>(layer.rows, operands, [&](std::span<const T> row, int64_t first) {
      const T largest = std::ranges::max(row);
      int64_t sum = 0;
      for (const T value : row) sum += exponentials[largest - value];
      const Multiplier share =
          QuantizeMultiplier(1 / (static_cast<float>(CheckedSum(sum)) * layer.output.scale));
      const size_t tail = row.size() - row.size() % 16;
      for (size_t i = 0; i < row.size(); ++i) {
        const int64_t steps = Rescale(exponentials[largest - row[i]], share,
                                      i < tail ? Rounding::kDoubleTiesUp : Rounding::kDouble);
        StoreInteger(layer.output_type, operands.outputs[0], first++,
                     range.Clamp(steps + layer.output.zero_point));
      }
    });
  });
}

void RunReference(const SoftmaxByGain& layer, const Operands& operands) {
  VisitNarrowType(layer.input_type, [&]<class T>(T) {
    ForEachRow<T>(layer.rows, operands, [&](std::span<const T> row, int64_t first) {
      const T largest = std::ranges::max(row);
      float sum = 0;
      for (const T value : row) sum += layer.exponentials[largest - value];
      for (const T value : row) {
        const double steps =
            std::nearbyint(double{layer.exponentials[largest - value]} * layer.gain / sum);
        StoreInteger(layer.output_type, operands.outputs[0], first++,
                     TruncateSaturating(steps + layer.zero_point, RangeOf(layer.output_type)));
      }
    });
  });
}

void RunReference(const Softmax16& layer, const Operands& operands) {
  const Range word = RangeOf(ElementType::kInt16);
  ForEachRow<int16_t>(layer.rows, operands, [&](std::span<const int16_t> row, int64_t first) {
    const std::span<int16_t> output(operands.Output<int16_t>() + first, row.size());
    const int16_t largest = std::ranges::max(row);
    int64_t sum = 0;
    for (size_t i = 0; i < row.size(); ++i) {
      const int64_t argument =
          int64_t{Rescale(row[i] - largest, layer.to_argument, layer.rounding)} + INT16_MAX;
      output[i] =
          static_cast<int16_t>(layer.exponential(static_cast<int32_t>(word.Clamp(argument))));
      sum += output[i];
    }
    // sum = (1 + x) * 2^top, and the table's input runs over x in [0, 1].
    const int top = 31 - std::countl_zero(static_cast<uint32_t>(CheckedSum(sum)));
    const int64_t x = ShiftRightTiesUp(sum << 16, top) - 65536 + INT16_MIN;
    const int64_t reciprocal = layer.one_over_one_plus(static_cast<int32_t>(word.Clamp(x)));
    for (int16_t& value : output) {
      value = static_cast<int16_t>(
          Range{0, INT16_MAX}.Clamp(ShiftRightTiesUp(value * reciprocal, top)));
    }
  });
}

float SeriesExponential::operator()(float t) const {
  const float power = t * log2e, whole = std::trunc(power);
  if (!(whole >= -16)) return 0;
  const float r = (power - whole) * kLn2, square = r * r;
  const float series = 1 + r + square * 0.5F + square * r * sixth + square * square * twenty_fourth;
  return std::ldexp(series, static_cast<int>(whole));
}

void RunReference(const SoftmaxInLanes& layer, const Operands& operands) {
  const int length = layer.rows.length;
  const int filled = length < layer.lanes ? length : RoundUp(length, layer.lanes);
  VisitNarrowType(layer.input_type, [&]<class T>(T) {
    for (int64_t row = 0; row < layer.rows.count; ++row) {
      const std::span input(operands.Input<T>() + row * length, length);
      const std::span output(operands.Output<float>() + row * length, length);
      const int largest = std::ranges::max(input);
      std::vector<float> sums(layer.lanes);
      for (int i = 0; i < filled; ++i) {
        const int value = i < length ? input[i] : std::numeric_limits<T>::min();
        const float power = SeriesExponential()(static_cast<float>(value - largest) * layer.step);
        sums[i % layer.lanes] += power;
        if (i < length) output[i] = power;
      }
      const float reciprocal = 1 / std::accumulate(sums.begin(), sums.end(), 0.0F);
      for (float& power : output) power *= reciprocal;
    }
  });
}

void RunReference(const FloatSoftmax& layer, const Operands& operands) {
  ForEachRow<float>(layer.rows, operands, [&](std::span<const float> row, int64_t first) {
    const float largest = std::ranges::max(row);
    const auto exponential = [&](float value) { return std::exp((value - largest) * layer.beta); };
    float sum = 0;
    for (const float value : row) sum += exponential(value);
    for (const float value : row) {
      operands.Output<float>()[first++] =
          layer.logarithmic ? value - largest - std::log(sum) : exponential(value) / sum;
    }
  });
}

void RunReference(const Standardization& layer, const Operands& operands) {
  ForEachRow<float>(layer.rows, operands, [&](std::span<const float> row, int64_t first) {
    double mean = 0, squares = 0;
    for (const float value : row) mean += value;
    mean = layer.centres ? mean / layer.rows.length : 0;
    for (const float value : row) squares += (value - mean) * (value - mean);
    const double spread = std::sqrt(squares / layer.rows.length + layer.epsilon);
    for (const float value : row)
      operands.Output<float>()[first++] = static_cast<float>((value - mean) / spread);
  });
}

void RunReference(const L2Normalization& layer, const Operands& operands) {
  if (layer.type == ElementType::kFloat32) {
    ForEachRow<float>(layer.rows, operands, [&](std::span<const float> row, int64_t first) {
      float squares = 0;
      for (const float value : row) squares += value * value;
      const float norm = std::max(std::sqrt(squares), 1e-6F);
      for (const float value : row) operands.Output<float>()[first++] = value / norm;
    });
    return;
  }
  const Range range = RangeOf(layer.type);
  VisitNarrowType(layer.type, [&]<class T>(T) {
    ForEachRow<T>(layer.rows, operands, [&](std::span<const T> row, int64_t first) {
      const auto centred = [&](T value) { return int64_t{value} - layer.input_zero_point; };
      int64_t squares = 0;
      for (const T value : row) squares += centred(value) * centred(value);
      const Multiplier inverse = FixedInverseSqrt(static_cast<int32_t>(squares));
      for (const T value : row) {
        // The factor 128 joins the value for uint8 and the exponent for int8; they round apart.
        const int64_t result =
            std::is_signed_v<T>
                ? Rescale(centred(value), {inverse.fraction, inverse.exponent + 7}, layer.rounding)
                : Rescale(128 * centred(value), inverse, layer.rounding) + 128;
        operands.Output<T>()[first++] = static_cast<T>(range.Clamp(result));
      }
    });
  });
}

}  // namespace bittrue
