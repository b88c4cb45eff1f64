// The microkernel that combines two rows of elements, or rescales one.
#pragma once

#include "layers/simd/tile.h"

namespace bittrue::simd {

// An elementwise task on kBlocks blocks of a row.
template <class Isa, int kBlocks>
struct RowTile {
  using B = Block<Isa>;
  using Words = typename Isa::Words;
  using Sums = typename Isa::Sums;
  static constexpr int kVectors = 2 * kBlocks;

  Tile<Isa, kVectors> a, b;

  // Less the zero point.
  BITTRUE_INLINE static void Load(const InputRow& row, ptrdiff_t first, ptrdiff_t count,
                                  Words (&words)[kBlocks]) {
    const auto each = [&](ElementType type) {
      BITTRUE_UNROLLED(i, kBlocks) {
        const ptrdiff_t skipped = i * B::kSize < count ? i * B::kSize : 0;
        words[i] = B::Load(row.data, type, first + skipped, count - skipped);
      }
    };
    if (row.repeats) {
      int16_t values[B::kSize];
      B::Load(row.data, row.type, 0, 1).store_unaligned(values);
      BITTRUE_UNROLLED(i, kBlocks) words[i] = Words(values[0]);
    } else {
      row.type == ElementType::kInt8    ? each(ElementType::kInt8)
      : row.type == ElementType::kUint8 ? each(ElementType::kUint8)
                                        : each(ElementType::kInt16);
    }
    BITTRUE_UNROLLED(i, kBlocks) words[i] -= Words(row.zero_point);
  }

  BITTRUE_INLINE static void Widen(const Words (&words)[kBlocks], Tile<Isa, kVectors>& tile) {
    BITTRUE_UNROLLED(i, kBlocks) {
      tile.vectors[2 * i] = Isa::WidenLow(words[i]);
      tile.vectors[2 * i + 1] = Isa::WidenHigh(words[i]);
    }
  }

  // Leaves the result in `a`. Returns whether all of it is sure.
  BITTRUE_INLINE bool Estimate(const SumEstimate& estimate, const Words (&x)[kBlocks],
                               const Words (&y)[kBlocks]) {
    int32_t low = 0, high = 0;
    std::memcpy(&low, estimate.low, sizeof(low));
    std::memcpy(&high, estimate.high, sizeof(high));
    Sums least(estimate.sure);
    BITTRUE_UNROLLED(i, kVectors) {
      const Sums pairs = i % 2 == 0 ? Isa::InterleaveLow(x[i / 2], y[i / 2])
                                    : Isa::InterleaveHigh(x[i / 2], y[i / 2]);
      const auto raised =
          xsimd::bitwise_cast<Sums>(xsimd::bitwise_cast<Words>(pairs) << SumEstimate::kLowBits);
      const Sums sum =
          Isa::AddPairs(Isa::AddPairs(Sums(estimate.addend), pairs, Sums(low)), raised, Sums(high));
      least = xsimd::min(least, sum & Sums(estimate.sure));
      a.vectors[i] = sum >> estimate.shift;
    }
    return xsimd::none(least == Sums(0));
  }

  template <class Function>
  BITTRUE_INLINE void Map(Tile<Isa, kVectors>& result, Function function) {
    BITTRUE_UNROLLED(i, kVectors) result.vectors[i] = function(a.vectors[i], b.vectors[i]);
  }

  // Leaves the result in `a`.
  BITTRUE_INLINE void Combine(const ElementwiseTask& task) {
    if (task.operation == RowOperation::kPrelu) {
      Map(b, [](Sums x, Sums y) { return xsimd::min(x, Sums(0)) * y; });
      Map(a, [](Sums x, Sums) { return xsimd::max(x, Sums(0)); });
    }
    a.template Rescale<1>(task.operands[0].scale);
    b.template Rescale<1>(task.operands[1].scale);
    switch (task.operation) {
      case RowOperation::kSubtract:
        return Map(a, [](Sums x, Sums y) { return x - y; });
      case RowOperation::kSquaredDifference:
        return Map(a, [](Sums x, Sums y) { return (x - y) * (x - y); });
      case RowOperation::kMultiply:
        return Map(a, [](Sums x, Sums y) { return x * y; });
      case RowOperation::kMinimum:
        return Map(a, [](Sums x, Sums y) { return xsimd::min(x, y); });
      case RowOperation::kMaximum:
        return Map(a, [](Sums x, Sums y) { return xsimd::max(x, y); });
      default:
        return Map(a, [](Sums x, Sums y) { return x + y; });
    }
  }

  BITTRUE_INLINE void Compute(const ElementwiseTask& task, ptrdiff_t first, ptrdiff_t count) {
    Words x[kBlocks], y[kBlocks];
    Load(task.operands[0].row, first, count, x);
    Widen(x, a);
    if (task.operation != RowOperation::kFirst) {
      Load(task.operands[1].row, first, count, y);
      Widen(y, b);
      Combine(task);
    }
    a.template Rescale<1>(task.scale);
    char* output = static_cast<char*>(task.output) + first * task.narrowing.element_size;
    a.template Store<kVectors>(task.narrowing, {output, 0, 1, count});
  }
};

template <class Isa>
inline constexpr int kRowBlocks = Isa::kRegisters / 8;

// The elements from `first` to `end`.
template <class Isa>
[[gnu::noinline]] void ComputeRow(const ElementwiseTask& task, ptrdiff_t first, ptrdiff_t end) {
  constexpr ptrdiff_t kSize = Block<Isa>::kSize, kTile = kRowBlocks<Isa> * kSize;
  for (; first + kTile <= end; first += kTile)
    RowTile<Isa, kRowBlocks<Isa>>().Compute(task, first, kTile);
  for (; first < end; first += 2 * kSize)
    RowTile<Isa, 2>().Compute(task, first, end - first < 2 * kSize ? end - first : 2 * kSize);
}

// Whole tiles from `first` on. Returns where it stopped: at one that is in doubt, or near the end.
template <class Isa>
[[gnu::noinline]] ptrdiff_t EstimateRow(const ElementwiseTask& task, ptrdiff_t first) {
  constexpr int kBlocks = kRowBlocks<Isa>;
  constexpr ptrdiff_t kTile = kBlocks * Block<Isa>::kSize;
  // A store of bytes may alias anything but a local.
  const InputRow left = task.operands[0].row, right = task.operands[1].row;
  const SumEstimate estimate = task.estimate;
  const Narrowing narrowing = task.narrowing;
  for (; first + kTile <= task.count; first += kTile) {
    RowTile<Isa, kBlocks> tile;
    typename Isa::Words x[kBlocks], y[kBlocks];
    tile.Load(left, first, kTile, x);
    tile.Load(right, first, kTile, y);
    if (!tile.Estimate(estimate, x, y)) break;
    tile.a.template StoreBytes<2 * kBlocks>(narrowing,
                                            {static_cast<char*>(task.output) + first, 0, 1, kTile});
  }
  return first;
}

// Whether it multiplies two rows into bytes, and rescales only by split forms.
template <class Isa>
BITTRUE_INLINE bool IsPlainProduct(const ElementwiseTask& task) {
  const auto is_plain = [&](const ElementwiseTask::Operand& operand) {
    const BlockScale scale = operand.scale;
    const bool is_unscaled = scale.form == ScaleForm::kNone && scale.left_shift == 0;
    return task.operation == RowOperation::kPrelu ? IsSplit(scale.form) : is_unscaled;
  };
  const bool is_last_plain =
      task.operation == RowOperation::kPrelu
          ? task.scale.form == ScaleForm::kNone
          : task.operation == RowOperation::kMultiply && IsSplit(task.scale.form);
  return is_last_plain && task.narrowing.element_size == 1 && is_plain(task.operands[0]) &&
         is_plain(task.operands[1]);
}

// The whole tiles of such a task, with no choices left in the loop. A PReLU's lanes each take one
// of its scales. Returns where the tiles end.
template <class Isa, bool kIsPrelu>
[[gnu::noinline]] ptrdiff_t MultiplyRow(const ElementwiseTask& task) {
  using Sums = typename Isa::Sums;
  constexpr int kVectors = 2 * kRowBlocks<Isa>;
  constexpr ptrdiff_t kTile = kVectors * Sums::size;
  const InputRow rows[2] = {task.operands[0].row, task.operands[1].row};
  const Narrowing narrowing = task.narrowing;
  const BlockScale scale = kIsPrelu ? task.operands[1].scale : task.scale;
  const Sums sign(scale.form == ScaleForm::kSplitBySign ? INT32_MIN : 0);
  Sums of_product[kSplitFields], of_first[kSplitFields];
  BITTRUE_UNROLLED(i, kSplitFields) {
    of_product[i] = Sums::load_aligned(scale.fields + i * Sums::size);
    of_first[i] =
        Sums::load_aligned((kIsPrelu ? task.operands[0].scale : scale).fields + i * Sums::size);
  }
  ptrdiff_t first = 0;
  for (; first + kTile <= task.count; first += kTile) {
    Tile<Isa, kVectors> tiles[2];
    BITTRUE_UNROLLED(k, 2) {
      typename Isa::Words words[kVectors / 2];
      RowTile<Isa, kVectors / 2>::Load(rows[k], first, kTile, words);
      RowTile<Isa, kVectors / 2>::Widen(words, tiles[k]);
    }
    BITTRUE_UNROLLED(i, kVectors) {
      Sums& x = tiles[0].vectors[i];
      const auto is_negative = x < Sums(0);
      const auto choose = [&](Sums product, Sums alone) {
        return kIsPrelu ? xsimd::select(is_negative, product, alone) : product;
      };
      const auto field = [&](SplitField k) { return choose(of_product[k], of_first[k]); };
      x = choose(x * tiles[1].vectors[i], x);
      x = Isa::SplitProduct(x, field(kHead), field(kTail), field(kNudge) ^ (x & sign));
    }
    tiles[0].template StoreBytes<kVectors, true>(
        narrowing, {static_cast<char*>(task.output) + first, 0, 1, kTile});
  }
  return first;
}

template <class Isa>
void Elementwise(const ElementwiseTask& task) {
  constexpr ptrdiff_t kTile = kRowBlocks<Isa> * Block<Isa>::kSize;
  if constexpr (Block<Isa>::kSplits) {
    if (IsPlainProduct<Isa>(task)) {
      const bool is_prelu = task.operation == RowOperation::kPrelu;
      return ComputeRow<Isa>(
          task, is_prelu ? MultiplyRow<Isa, true>(task) : MultiplyRow<Isa, false>(task),
          task.count);
    }
  }
  if (task.estimate.sure == 0) return ComputeRow<Isa>(task, 0, task.count);
  for (ptrdiff_t first = 0; (first = EstimateRow<Isa>(task, first)) < task.count; first += kTile)
    ComputeRow<Isa>(task, first, first + kTile < task.count ? first + kTile : task.count);
}

}  // namespace bittrue::simd
