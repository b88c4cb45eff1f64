// The microkernels of float_tasks.h. They use the compiler's own vectors, which can be shuffled and
// compared alike on every instruction set.
#pragma once

#include <cstring>
#include <limits>

#include "layers/simd/block.h"
#include "layers/simd/float_tasks.h"

namespace bittrue::simd {

template <class T, int kLanes>
struct CompilerVector {
  using Type [[gnu::vector_size(sizeof(T) * kLanes)]] = T;
};

template <class Isa>
struct FloatKernels {
  static constexpr int kLanes = Isa::Sums::size;
  // With the weights and a product, a tile fills 32 or 16 registers.
  static constexpr int kVectors = kLanes == 16 ? 3 : 2;
  static constexpr int kPixels = kLanes == 16 ? 7 : 5;

  using Vector = typename CompilerVector<float, kLanes>::Type;
  using Mask = typename CompilerVector<int32_t, kLanes>::Type;

  BITTRUE_INLINE static Vector Load(const float* from) {
    Vector values;
    std::memcpy(&values, from, sizeof values);
    return values;
  }

  // Inlined, it would lose registers to what the loop around it keeps.
  template <int kRows, int kColumns, bool kDepthwise>
  [[gnu::noinline]] static void Tile(const FloatConvolutionTask& task, ptrdiff_t first) {
    Vector sums[kRows][kColumns] = {};
    const ptrdiff_t inputs = kDepthwise ? 1 : task.inputs;
    const ptrdiff_t tap_weights = inputs * kColumns * kLanes;
    for (ptrdiff_t tap = 0; tap < task.taps; ++tap) {
      const float* sources[kRows];
      bool is_padding = !kDepthwise;
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        sources[row] = task.sources[tap * task.tap_step + first + row];
        is_padding = is_padding && sources[row] == task.padding;
      }
      if (is_padding) continue;  // As most taps of a transposed layer are.
      const float* weights = task.weights + tap * tap_weights;
      for (ptrdiff_t i = task.first_input; i < task.first_input + inputs; ++i) {
#pragma GCC unroll 8
        for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
          for (ptrdiff_t column = 0; column < kColumns; ++column) {
            const Vector weight = Load(weights + column * kLanes);
            if constexpr (kDepthwise) {
              sums[row][column] += Load(sources[row] + task.channels[column]) * weight;
            } else {
              sums[row][column] += sources[row][i] * weight;
            }
          }
        }
        weights += ptrdiff_t{kColumns} * kLanes;
      }
    }
    const float* const bias = task.weights + task.taps * tap_weights;
    const Vector min = task.min - Vector{}, max = task.max - Vector{};
    ptrdiff_t channels[kColumns];  // A copy, which no store can change.
    std::memcpy(channels, task.channels, sizeof channels);
    const size_t bytes = kColumns == 1 ? task.lanes * sizeof(float) : sizeof(Vector);
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      float* const output = task.outputs[first + row];
#pragma GCC unroll 4
      for (ptrdiff_t column = 0; column < kColumns; ++column) {
        Vector value = sums[row][column] + Load(bias + column * kLanes);
        value = value < min ? min : value;
        value = max < value ? max : value;
        float* const to = output + channels[column];
        if (bytes == sizeof value) {
          std::memcpy(to, &value, sizeof value);
        } else {
          const Vector part = value;
          std::memcpy(to, &part, bytes);
        }
      }
    }
  }

  template <int kColumns, bool kDepthwise>
  static void Tiles(const FloatConvolutionTask& task) {
    ptrdiff_t pixel = 0;
    for (; pixel + kPixels <= task.pixels; pixel += kPixels)
      Tile<kPixels, kColumns, kDepthwise>(task, pixel);
    for (; pixel < task.pixels; ++pixel) Tile<1, kColumns, kDepthwise>(task, pixel);
  }

  template <int kColumns = kVectors>
  static void Convolve(const FloatConvolutionTask& task) {
    if constexpr (kColumns > 1) {
      if (task.vectors < kColumns) return Convolve<kColumns - 1>(task);
    }
    task.depthwise ? Tiles<kColumns, true>(task) : Tiles<kColumns, false>(task);
  }

  // The compiler vectorises these two loops.
  template <class T>
  static void Quantize(const AffineTask& given) {
    const AffineTask task = given;
    const auto lowest = static_cast<float>(std::numeric_limits<T>::min() - task.zero_point);
    const auto highest = static_cast<float>(std::numeric_limits<T>::max() - task.zero_point);
    // Adding this and truncating rounds ties away from zero. A half would also round up the float
    // just below it.
    constexpr float kNearlyHalf = 0x1.fffffep-2F;
    for (ptrdiff_t i = 0; i < task.count; ++i) {
      float steps = static_cast<const float*>(task.input)[i] / task.scale;
      steps += __builtin_copysignf(kNearlyHalf, steps);
      steps = steps > lowest ? steps : lowest;
      steps = steps < highest ? steps : highest;
      static_cast<T*>(task.output)[i] =
          static_cast<T>(static_cast<int32_t>(steps) + task.zero_point);
    }
  }

  template <class T>
  static void Dequantize(const AffineTask& given) {
    const AffineTask task = given;
    for (ptrdiff_t i = 0; i < task.count; ++i) {
      T stored;
      std::memcpy(&stored, static_cast<const char*>(task.input) + i * sizeof(T), sizeof(T));
      static_cast<float*>(task.output)[i] =
          task.scale * static_cast<float>(stored - task.zero_point);
    }
  }

  using Doubles = typename CompilerVector<double, kLanes / 2>::Type;

  BITTRUE_INLINE static Doubles Widen(const float* from) {
#if defined(__AVX512F__)
    if constexpr (kLanes == 16) return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#endif
#if defined(__AVX__)
    if constexpr (kLanes == 8) return _mm256_cvtps_pd(_mm_loadu_ps(from));
#endif
    if constexpr (kLanes == 4) return Doubles{from[0], from[1]};
  }

  // Finds the extremes, and counts the saturated values.
  BITTRUE_INLINE static void SurveyErrors(ErrorTask& given) {
    const ErrorTask task = given;
    Vector lowest[2] = {Load(task.expected), Load(task.found)}, highest[2] = {lowest[0], lowest[1]};
    Mask saturated{}, doubtful{};
    for (ptrdiff_t i = 0; i < task.count; i += kLanes) {
      const Vector x = Load(task.expected + i), y = Load(task.found + i);
      lowest[0] = lowest[0] < x ? lowest[0] : x;
      lowest[1] = lowest[1] < y ? lowest[1] : y;
      highest[0] = highest[0] > x ? highest[0] : x;
      highest[1] = highest[1] > y ? highest[1] : y;
      const auto error = reinterpret_cast<Vector>(reinterpret_cast<Mask>(y - x) & INT32_MAX);
      const Mask at_end = (y == task.highest_end) | ((y == task.lowest_end) & (x < task.floor));
      saturated = (at_end & (error > task.half_step)) ? saturated + 1 : saturated;
      doubtful = (at_end & (error == task.half_step)) ? ~Mask{} : doubtful;
    }
    given.saturated = 0;
    for (int lane = 0; lane < kLanes; ++lane)
      given.saturated += doubtful[lane] != 0 ? -kMostErrors : saturated[lane];
    for (int k = 0; k < 2; ++k) {
      float low = lowest[k][0], high = highest[k][0];
      for (int lane = 1; lane < kLanes; ++lane) {
        low = low < lowest[k][lane] ? low : lowest[k][lane];
        high = high > highest[k][lane] ? high : highest[k][lane];
      }
      given.lowest[k] = low;
      given.highest[k] = high;
    }
  }

  static void AddErrors(ErrorTask& task) {
    constexpr int kCount = kLanes / 2, kParts = kErrorLanes / kCount;
    SurveyErrors(task);
    Doubles sums[4][kParts], highest{}, lowest{};
    std::memcpy(sums, task.sums, sizeof sums);
    for (ptrdiff_t i = 0; i < task.count; i += kErrorLanes) {
#pragma GCC unroll 4
      for (ptrdiff_t part = 0; part < kParts; ++part) {
        const Doubles x = Widen(task.expected + i + part * kCount);
        const Doubles y = Widen(task.found + i + part * kCount), error = y - x;
        highest = highest > error ? highest : error;
        lowest = lowest < error ? lowest : error;
        sums[0][part] += x * x;
        sums[1][part] += y * y;
        sums[2][part] += x * y;
        sums[3][part] += error * error;
      }
    }
    std::memcpy(task.sums, sums, sizeof sums);
    double largest = 0;
    for (int lane = 0; lane < kCount; ++lane) {
      largest = highest[lane] > largest ? highest[lane] : largest;
      largest = -lowest[lane] > largest ? -lowest[lane] : largest;
    }
    task.max_error = largest;
  }

  static constexpr FloatMicrokernels kTable{
      kLanes,
      kVectors,
      kPixels,
      Convolve<>,
      {Quantize<int8_t>, Quantize<uint8_t>, Quantize<int16_t>},
      {Dequantize<int8_t>, Dequantize<uint8_t>, Dequantize<int16_t>},
      AddErrors};
};

}  // namespace bittrue::simd
