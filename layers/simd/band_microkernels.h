// The microkernels that bring inputs and weights into the form that the core multiplies.
#pragma once

#include "layers/simd/tile.h"

namespace bittrue::simd {

// One piece, as whole vectors.
template <class Isa>
BITTRUE_INLINE void CopyPiece(const FillTask& task, ptrdiff_t first, int16_t* to) {
  using B = Block<Isa>;
  const typename Isa::Words zero_point(task.zero_point);
  const auto each = [&](ElementType type) {
    for (ptrdiff_t i = 0; i < task.length; i += B::kSize)
      (B::Load(task.input, type, first + i, task.length - i) - zero_point).store_unaligned(to + i);
  };
  // A loop for each type.
  task.type == ElementType::kInt8    ? each(ElementType::kInt8)
  : task.type == ElementType::kUint8 ? each(ElementType::kUint8)
                                     : each(ElementType::kInt16);
}

template <class Isa>
BITTRUE_INLINE void CopyPiece(const FillTask& task, ptrdiff_t first, uint8_t* to) {
  using B = Block<Isa>;
  using Octets = typename Isa::Octets;
  constexpr ptrdiff_t kSize = Octets::size;
  const uint8_t* from = static_cast<const uint8_t*>(task.input) + first;
  if (task.length < kSize) {
    for (ptrdiff_t i = 0; i < task.length; i += B::kSize) {
      const auto words = B::Load(from, ElementType::kUint8, i, task.length - i);
      Isa::StoreLowBytes(words - typename Isa::Words(task.zero_point), to + i);
    }
    return;
  }
  const Octets zero_point(static_cast<uint8_t>(task.zero_point));
  const auto copy = [&](ptrdiff_t i) {
    (Octets::load_unaligned(from + i) - zero_point).store_unaligned(to + i);
  };
  for (ptrdiff_t i = 0; i < task.length - kSize; i += kSize) copy(i);
  copy(task.length - kSize);
}

// What is written too far is overwritten by the next piece or padding.
template <class Isa, int kGroup>
void Fill(const FillTask& given) {
  using Vector = std::conditional_t<kGroup == 2, typename Isa::Words, typename Isa::Octets>;
  using Element = typename Vector::value_type;
  const FillTask task = given;  // A store of bytes may alias anything but a local.
  const Vector padding(static_cast<Element>(task.padding));
  for (ptrdiff_t piece = 0; piece < task.pieces; ++piece) {
    Element* to = static_cast<Element*>(task.band) + piece * task.band_step;
    CopyPiece<Isa>(task, piece * task.input_step, to);
    if (piece + 1 == task.pieces) break;
    for (ptrdiff_t i = task.length; i < task.band_step; i += Vector::size)
      padding.store_unaligned(to + i);
  }
}

template <class Isa, int kGroup, int kTaps, int kWidth>
void StackCells(const StackTask& given) {
  using Sums = typename Isa::Sums;
  const StackTask task = given;
  int32_t* to = task.stacks;
  for (ptrdiff_t row = 0; row < task.rows; ++row) {
    const char* from = task.band + row * task.row_step;
    for (ptrdiff_t cell = 0; cell < task.cells; ++cell, from += task.cell_step) {
      const auto tap = [&](ptrdiff_t i) {
        return from + (i < kTaps ? i : kTaps - 1) * task.tap_step;
      };
      Sums stacks[2];
      if constexpr (kGroup == 4) {
        Isa::StackQuads(tap(0), tap(1), tap(2), tap(3), stacks);
      } else {
        const auto first = Isa::Words::load_unaligned(reinterpret_cast<const int16_t*>(tap(0)));
        const auto second = Isa::Words::load_unaligned(reinterpret_cast<const int16_t*>(tap(1)));
        stacks[0] = Isa::InterleaveLow(first, second);
        stacks[1] = Isa::InterleaveHigh(first, second);
      }
      BITTRUE_UNROLLED(i, kWidth) stacks[i].store_unaligned(to + i * Sums::size);
      to += kWidth * Sums::size;
    }
  }
}

template <class Isa, int kGroup, int kTaps = kGroup>
void Stack(const StackTask& task) {
  if constexpr (kTaps > 1) {
    if (task.taps < kTaps) return Stack<Isa, kGroup, kTaps - 1>(task);
  }
  task.whole_blocks ? StackCells<Isa, kGroup, kTaps, 2>(task)
                    : StackCells<Isa, kGroup, kTaps, 1>(task);
}

template <class Isa>
WeightSurvey Survey(const int16_t* weights, ptrdiff_t count) {
  using B = Block<Isa>;
  using Words = typename Isa::Words;
  using Sums = typename Isa::Sums;
  const Words zeros(int16_t{0}), ones(int16_t{1});
  const auto add = [](Sums sum, Words a, Words b) {
    return Isa::AddPairs(sum, xsimd::bitwise_cast<Sums>(a), xsimd::bitwise_cast<Sums>(b));
  };
  const auto total = [](Sums sums) {
    int32_t lanes[Sums::size], all = 0;
    sums.store_unaligned(lanes);
    for (const int32_t lane : lanes) all += lane;
    return all;
  };
  Sums sum(0), magnitudes(0);
  Words least = zeros, most = zeros;
  for (ptrdiff_t i = 0; i < count; i += B::kSize) {
    const Words x = B::Load(weights, ElementType::kInt16, i, count - i);
    sum = add(sum, x, ones);
    magnitudes = add(magnitudes, x, x >> 15 | ones);
    least = xsimd::min(least, x);
    most = xsimd::max(most, x);
  }
  return {total(sum), total(magnitudes), static_cast<int16_t>(~Isa::Largest(~least)),
          static_cast<int16_t>(Isa::Largest(most))};
}

}  // namespace bittrue::simd
