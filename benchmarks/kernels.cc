#include "benchmarks/kernels.h"

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <random>

#include "layers/prepare.h"

namespace bittrue {
namespace {

constexpr ElementType kType = ElementType::kInt8;
constexpr int kSide = 56;
constexpr int kChannels = 64;
constexpr int kElements = kSide * kSide * kChannels;

OutputStage Stage(double scale) {
  return {kType, {QuantizeMultiplier(scale)}, Rounding::kDouble, 3, RangeOf(kType)};
}

Window SquareWindow(int taps, int stride) {
  const WindowAxis axis{kSide, kSide / stride, taps, stride, 1, (taps - stride + 1) / 2};
  return {1, axis, axis};
}

// `work` is counted in multiply-accumulates or in elements.
template <class Description>
void Register(const char* name, const Description& layer, int64_t work) {
  for (const InstructionSet set : AvailableInstructionSets()) {
    const auto measure = [=](benchmark::State& state) {
      const Kernel kernel = Prepare(layer, set);
      Bytes input(kElements), output(kElements), scratch(kernel.scratch_bytes);
      std::generate(input.begin(), input.end(), std::minstd_rand(1));
      const std::array<const void*, 2> inputs = {input.data(), input.data()};
      const std::array<void*, 1> outputs = {output.data()};
      while (state.KeepRunning()) kernel.run({inputs, outputs, scratch.data()});
      state.SetItemsProcessed(state.iterations() * work);
    };
    benchmark::RegisterBenchmark(fmt::format("{}/{}", name, Name(set)).c_str(), measure)
        ->Unit(benchmark::kMicrosecond);
  }
}

void RegisterConvolution(const char* name, const ConvolutionGeometry& geometry) {
  Convolution layer{geometry,
                    kType,
                    -5,
                    std::vector<int16_t>(geometry.output_channels * geometry.depth(), 7),
                    std::vector<int64_t>(geometry.output_channels),
                    Stage(0.003)};
  Register(name, layer, geometry.macs());
}

}  // namespace

void RegisterKernelBenchmarks() {
  RegisterConvolution("convolution_1x1", {SquareWindow(1, 1), kChannels, kChannels});
  RegisterConvolution("convolution_3x3", {SquareWindow(3, 1), kChannels, kChannels});
  RegisterConvolution("convolution_first_layer", {SquareWindow(3, 2), 3, 32});
  RegisterConvolution("depthwise_3x3", {SquareWindow(3, 1), kChannels, kChannels, kChannels});
  RegisterConvolution("fully_connected", MatrixGeometry(1, 1024, 1000));
  Register("max_pool",
           Pooling{Pooling::Kind::kMaximum, kType, SquareWindow(2, 2), kChannels, RangeOf(kType)},
           kElements);
  Register("average_pool",
           Pooling{Pooling::Kind::kAverage, kType, SquareWindow(2, 2), kChannels, RangeOf(kType)},
           kElements);
  const OperandScaling operand{1, 20, QuantizeMultiplier(0.4)};
  Register("add",
           QuantizedBinary{QuantizedBinary::Kind::kAdd,
                           kType,
                           Walk::Broadcast({{kElements}, {kElements}}, {kElements}),
                           {operand, operand},
                           Stage(1e-6)},
           kElements);
  Register("requantize", Requantization{kType, 1, kElements, Stage(0.7)}, kElements);
  Register("table", Tabulate(kType, kElements, [](int32_t x) { return x / 2; }), kElements);
}

}  // namespace bittrue
