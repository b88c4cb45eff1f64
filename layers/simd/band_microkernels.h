// The microkernels that bring inputs and weights into the form that the core multiplies.
#pragma once

#include "layers/simd/tile.h"

namespace bittrue::simd {

// One piece, as whole vectors.
template <class Isa>
BITTRUE_INLINE void CopyPiece(const FillTask& task, ptrdiff_t first, int16_t* to) {
  using B = Block<Isa>;
  const typename Isa::Words zero_point(task.format.zero_point);
  const auto each = [&](ElementType type) {
    for (ptrdiff_t i = 0; i < task.pieces.length; i += B::kSize)
      (B::Load(task.input, type, first + i, task.pieces.length - i) - zero_point)
          .store_unaligned(to + i);
  };
  // A loop for each type.
  task.format.type == ElementType::kInt8    ? each(ElementType::kInt8)
  : task.format.type == ElementType::kUint8 ? each(ElementType::kUint8)
                                            : each(ElementType::kInt16);
}

template <class Isa>
BITTRUE_INLINE void CopyPiece(const FillTask& task, ptrdiff_t first, uint8_t* to) {
  using B = Block<Isa>;
  using Octets = typename Isa::Octets;
  constexpr ptrdiff_t kSize = Octets::size;
  const uint8_t* from = static_cast<const uint8_t*>(task.input) + first;
  if (task.pieces.length < kSize) {
    for (ptrdiff_t i = 0; i < task.pieces.length; i += B::kSize) {
      const auto words = B::Load(from, ElementType::kUint8, i, task.pieces.length - i);
      Isa::StoreLowBytes(words - typename Isa::Words(task.format.zero_point), to + i);
    }
    return;
  }
  const Octets zero_point(static_cast<uint8_t>(task.format.zero_point));
  const auto copy = [&](ptrdiff_t i) {
    (Octets::load_unaligned(from + i) - zero_point).store_unaligned(to + i);
  };
  for (ptrdiff_t i = 0; i < task.pieces.length - kSize; i += kSize) copy(i);
  copy(task.pieces.length - kSize);
}

// What is written too far is overwritten by the next piece or padding.
template <class Isa, int kGroup>
void Fill(const FillTask& given) {
  using Vector = std::conditional_t<kGroup == 2, typename Isa::Words, typename Isa::Octets>;
  using Element = typename Vector::value_type;
  const FillTask task = given;  // A store of bytes may alias anything but a local.
  const Vector padding(static_cast<Element>(task.format.padding));
  for (ptrdiff_t piece = 0; piece < task.pieces.count; ++piece) {
    Element* to = static_cast<Element*>(task.band) + piece * task.pieces.output_step;
    CopyPiece<Isa>(task, piece * task.pieces.input_step, to);
    if (piece + 1 == task.pieces.count) break;
    for (ptrdiff_t i = task.pieces.length; i < task.pieces.output_step; i += Vector::size)
      padding.store_unaligned(to + i);
  }
}

// A block of stacks.
template <class Isa, int kGroup, ElementType kType>
BITTRUE_INLINE void StackBlock(const char* const (&taps)[kGroup], ptrdiff_t at, InputFormat format,
                               int32_t* to) {
  using B = Block<Isa>;
  using Sums = typename Isa::Sums;
  Sums stacks[2];
  if constexpr (kGroup == 4) {
    Isa::StackQuads(taps[0] + at, taps[1] + at, taps[2] + at, taps[3] + at, stacks);
    if constexpr (kType != Isa::kQuadInput) {
      for (Sums& stack : stacks) stack = stack ^ Sums(static_cast<int32_t>(0x80808080));
    }
  } else {
    const typename Isa::Words zero_point(format.zero_point);
    const auto first = B::Load(taps[0], kType, at, B::kSize) - zero_point;
    const auto second = B::Load(taps[1], kType, at, B::kSize) - zero_point;
    stacks[0] = Isa::InterleaveLow(first, second);
    stacks[1] = Isa::InterleaveHigh(first, second);
  }
  stacks[0].store_unaligned(to);
  stacks[1].store_unaligned(to + B::kHalf);
}

// Here too, what is written too far is overwritten.
template <class Isa, int kGroup, int kTaps, ElementType kType>
void StackRows(const StackTask& task) {
  using Sums = typename Isa::Sums;
  constexpr ptrdiff_t kBlock = Block<Isa>::kSize;
  const InputFormat format = task.format;
  const Pieces pieces = task.pieces;
  const Sums padding(static_cast<int32_t>(kGroup == 4
                                              ? 0x01010101U * static_cast<uint8_t>(format.padding)
                                              : 0x10001U * static_cast<uint16_t>(format.padding)));
  const auto pad = [&](int32_t* first, const int32_t* end) {
    for (; first < end; first += Sums::size) padding.store_unaligned(first);
  };
  for (ptrdiff_t row = 0; row < task.output_rows; ++row) {
    const char* taps[kGroup];
    BITTRUE_UNROLLED(i, kGroup) {
      taps[i] = task.rows[row * task.row_step + (i < kTaps ? i : kTaps - 1) * task.tap_step];
    }
    int32_t* const start = task.stacks + row * task.row_lanes;
    int32_t* done = start;
    int32_t* to = start + task.first_lane;
    ptrdiff_t at = task.first_element;
    pad(start, to);
    if (pieces.length == kBlock && pieces.output_step == kBlock) {
      for (done = to; done != to + pieces.count * kBlock; done += kBlock, at += pieces.input_step)
        StackBlock<Isa, kGroup, kType>(taps, at, format, done);
    } else {
      for (ptrdiff_t piece = 0; piece < pieces.count; ++piece) {
        if (piece > 0) pad(done, to += pieces.output_step);
        for (ptrdiff_t i = 0; i < pieces.length; i += kBlock)
          StackBlock<Isa, kGroup, kType>(taps, at + piece * pieces.input_step + i, format, to + i);
        done = to + pieces.length;
      }
    }
    pad(done, start + task.row_lanes);
  }
}

template <class Isa, int kGroup, int kTaps = kGroup>
void Stack(const StackTask& task) {
  using enum ElementType;
  if constexpr (kTaps > 1) {
    if (task.taps < kTaps) return Stack<Isa, kGroup, kTaps - 1>(task);
  }
  if (task.format.type == kInt8) return StackRows<Isa, kGroup, kTaps, kInt8>(task);
  if (task.format.type == kUint8) return StackRows<Isa, kGroup, kTaps, kUint8>(task);
  if constexpr (kGroup == 2) StackRows<Isa, kGroup, kTaps, kInt16>(task);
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
