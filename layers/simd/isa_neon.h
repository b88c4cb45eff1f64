// The AArch64 instructions that xsimd lacks. isa_sse41.h says what each does.
#pragma once

#include <arm_neon.h>

#include <xsimd/xsimd.hpp>

#include "layers/simd/microkernels.h"

namespace bittrue::simd {

struct Neon {
  using Arch = xsimd::neon64;
  using Words = xsimd::batch<int16_t, Arch>;
  using Sums = xsimd::batch<int32_t, Arch>;
  using Octets = xsimd::batch<uint8_t, Arch>;
  static constexpr int kRegisters = 32;

  static Words LoadSigned(const void* p) {
    return vmovl_s8(vld1_s8(static_cast<const int8_t*>(p)));
  }
  static Words LoadUnsigned(const void* p) {
    return vreinterpretq_s16_u16(vmovl_u8(vld1_u8(static_cast<const uint8_t*>(p))));
  }
  static void StoreLowBytes(Words x, void* p) { vst1_s8(static_cast<int8_t*>(p), vmovn_s16(x)); }

  static Sums InterleaveLow(Words a, Words b) { return vreinterpretq_s32_s16(vzip1q_s16(a, b)); }
  static Sums InterleaveHigh(Words a, Words b) { return vreinterpretq_s32_s16(vzip2q_s16(a, b)); }
  static Words Narrow(Sums low, Sums high) { return vqmovn_high_s32(vqmovn_s32(low), high); }
  static Sums WidenLow(Words x) { return vmovl_s16(vget_low_s16(x)); }
  static Sums WidenHigh(Words x) { return vmovl_high_s16(x); }
  static Octets NarrowToBytes(Sums a, Sums b, Sums c, Sums d, auto adjust) {
    return vqmovun_high_s16(vqmovun_s16(adjust(Narrow(a, b))), adjust(Narrow(c, d)));
  }
  static int Largest(Words x) { return vmaxvq_s16(x); }
  static Sums AddPairs(Sums sum, Sums a, Sums b) {
    const int16x8_t x = vreinterpretq_s16_s32(a);
    const int16x8_t y = vreinterpretq_s16_s32(b);
    return vaddq_s32(sum,
                     vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
  }

  static Sums HighProduct(Sums x, Sums factor, Sums /*odd_factor*/) {
    return vuzp2q_s32(vreinterpretq_s32_s64(vmull_s32(vget_low_s32(x), vget_low_s32(factor))),
                      vreinterpretq_s32_s64(vmull_high_s32(x, factor)));
  }
  static Sums ShiftRight(Sums x, Sums counts) { return vshlq_s32(x, vnegq_s32(counts)); }
  static Sums FixedProduct(Sums x, auto fields) {
    const auto field = [&](ptrdiff_t index) { return vreinterpretq_s64_s32(fields[index]); };
    const auto sum = [&](int32x2_t values, ptrdiff_t odd) {
      const int64x2_t product = vmull_s32(values, vmovn_s64(field(kEvenFactor + odd)));
      return vaddq_s64(product, vbslq_s64(vcltzq_s64(product), field(kEvenNegativeAddend + odd),
                                          field(kEvenAddend + odd)));
    };
    const int64x2_t pairs = vreinterpretq_s64_s32(x);
    const int64x2_t even = vshlq_s64(sum(vmovn_s64(pairs), 0), vnegq_s64(field(kEvenRight)));
    const int64x2_t odd = vshlq_s64(sum(vshrn_n_s64(pairs, 32), 1), field(kOddLeft));
    return vreinterpretq_s32_s64(vbslq_s64(vdupq_n_u64(UINT32_MAX), even, odd));
  }

  static Sums RoundToEven(xsimd::batch<float, Arch> x) { return vcvtnq_s32_f32(x); }
  static Sums TimesDoubles(Sums x, const double* scales) {
    const auto half = [](int32x2_t integers, const double* by) {
      return vqmovn_s64(
          vcvtaq_s64_f64(vmulq_f64(vcvtq_f64_s64(vmovl_s32(integers)), vld1q_f64(by))));
    };
    return vcombine_s32(half(vget_low_s32(x), scales), half(vget_high_s32(x), scales + 2));
  }

  static Octets LookUp(const uint8_t* table, Octets index) {
    uint8x16_t result = vdupq_n_u8(0);
    uint8x16_t rest = index;
    for (ptrdiff_t quarter = 0; quarter < 4; ++quarter) {
      result = vqtbx4q_u8(result, vld1q_u8_x4(table + 64 * quarter), rest);
      rest = vsubq_u8(rest, vdupq_n_u8(64));
    }
    return result;
  }
};

}  // namespace bittrue::simd
