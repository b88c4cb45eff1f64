#include "layers/checked.h"

#include <algorithm>

#include "base/error.h"

namespace bittrue {

void RunReference(const CheckedRescale& layer, const Operands& operands) {
  // Through a buffer, so that the rule is compiled once and not for each pair of types.
  constexpr int64_t kRun = 512;
  std::array<int64_t, kRun> values{};
  size_t channel = 0;
  for (int64_t first = 0; first < layer.count; first += kRun) {
    const int64_t count = std::min(kRun, layer.count - first);
    VisitType(layer.input_type, [&]<class T>(T) {
      for (int64_t i = 0; i < count; ++i)
        values[i] = static_cast<int64_t>(operands.Input<T>()[first + i]) - layer.input_zero_point;
    });
    for (int64_t i = 0; i < count; ++i) {
      const Range defined = layer.defined[channel];
      if (!defined.Contains(values[i])) {
        Fail("element {} is {} less its zero point, and its scale takes only {} to {}", first + i,
             values[i], defined.min, defined.max);
      }
      values[i] = layer.stage.Apply(values[i], channel);
      channel = channel + 1 == layer.defined.size() ? 0 : channel + 1;
    }
    VisitType(layer.stage.type, [&]<class T>(T) {
      for (int64_t i = 0; i < count; ++i)
        operands.Output<T>()[first + i] = static_cast<T>(values[i]);
    });
  }
}

void RunReference(const CheckedBinary& layer, const Operands& operands) {
  const Range range = RangeOf(layer.output_type);
  const bool is_word = layer.output_type == ElementType::kInt32;
  VisitType(layer.input_type, [&]<class T>(T) {
    layer.walk.ForEach([&](int64_t index, const Walk::Offsets& at) {
      const auto a = static_cast<int64_t>(operands.Input<T>(0)[at[0]]);
      const auto b = static_cast<int64_t>(operands.Input<T>(1)[at[1]]);
      const int64_t result = layer.function(a, b);
      if (!range.Contains(result)) {
        Fail("element {} would be {}, from {} and {}, which does not fit {}", index, result, a, b,
             Name(layer.output_type));
      }
      if (is_word) {
        operands.Output<int32_t>()[index] = static_cast<int32_t>(result);
      } else {
        StoreInteger(layer.output_type, operands.outputs[0], index, result);
      }
    });
  });
}

void RunReference(const CheckedReduction& layer, const Operands& operands) {
  const auto [outer, length, inner] = layer.split;
  const auto* input = operands.Input<int32_t>();
  for (int64_t block = 0; block < outer; ++block) {
    int32_t* sums = operands.Output<int32_t>() + block * inner;
    std::fill_n(sums, inner, 0);
    for (int64_t term = 0; term < length; ++term) {
      for (int64_t i = 0; i < inner; ++i) {
        if (__builtin_add_overflow(sums[i], *input++, &sums[i]))
          Fail("the sum for element {} leaves int32 at its term {}", block * inner + i, term);
      }
    }
  }
}

void RunReference(const CheckedScattering& layer, const Operands& operands) {
  const size_t size = layer.slice_bytes;
  auto* output = operands.Output<uint8_t>();
  std::copy_n(operands.Input<uint8_t>(), layer.batches * layer.length * size, output);
  for (int64_t batch = 0; batch < layer.batches; ++batch) {
    std::vector<bool> written(layer.length);
    for (int64_t i = batch * layer.count; i < (batch + 1) * layer.count; ++i) {
      const int64_t index = operands.Input<int32_t>(1)[i];
      Require(index >= 0 && index < layer.length, "expected an index from 0 to {}, found {}",
              layer.length - 1, index);
      Require(!written[index], "the index {} comes twice", index);
      written[index] = true;
      std::copy_n(operands.Input<uint8_t>(2) + i * size, size,
                  output + (batch * layer.length + index) * size);
    }
  }
}

}  // namespace bittrue
