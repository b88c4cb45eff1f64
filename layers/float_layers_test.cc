#include "layers/float_layers.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "base/bytes.h"

namespace bittrue {
namespace {

TEST(FloatLayers, FastConvolutionsHaveTheReferencesBits) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  const auto draw = [&](int64_t count) {
    Floats values(count);
    for (float& value : values) value = std::normal_distribution<float>()(random);
    return values;
  };
  for (int trial = 0; trial < 300; ++trial) {
    const auto axis = [&] {
      return WindowAxis{up_to(trial % 4 == 0 ? 20 : 6),
                        up_to(trial % 4 == 0 ? 21 : 7),
                        up_to(3),
                        up_to(2),
                        up_to(2),
                        up_to(3) - 1,
                        up_to(3)};
    };
    const bool depthwise = trial % 3 == 0;
    const int groups = up_to(depthwise ? 70 : 3);
    const ConvolutionGeometry geometry{{up_to(2), axis(), axis()},
                                       groups * (depthwise ? 1 : up_to(5)),
                                       groups * up_to(depthwise ? 2 : 70),
                                       groups};
    const FloatConvolution layer{geometry,
                                 depthwise ? 1 : geometry.depth(),
                                 depthwise ? geometry.output_channels : 1,
                                 {-2, 3}};
    const Window& window = geometry.window;
    const Floats input = draw(window.InputPixel(window.batches, 0, 0) * geometry.input_channels);
    const Floats bias = draw(geometry.output_channels);
    Floats weights = draw(geometry.output_channels * geometry.depth());
    if (trial % 10 == 1) weights[0] = INFINITY;
    Floats expected(window.output_pixels() * geometry.output_channels);
    RunOnce(ReferenceKernel(layer), {input.data(), weights.data(), bias.data()}, {expected.data()});
    for (const InstructionSet set : AvailableInstructionSets()) {
      Floats actual(expected.size(), NAN);
      RunOnce(Prepare(layer, weights, bias, set), {input.data()}, {actual.data()});
      ASSERT_EQ(ToBytes(AsBytes(actual)), ToBytes(AsBytes(expected)))
          << Name(set) << ", trial " << trial;
    }
  }
}

}  // namespace
}  // namespace bittrue
