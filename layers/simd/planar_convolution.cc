#include "layers/planar_convolution.h"

#include "base/bytes.h"
#include "base/error.h"
#include "layers/prepare.h"
#include "layers/simd/microkernels.h"
#include "layers/transposition.h"

namespace bittrue {
namespace {

int64_t LargestByteSum(const std::vector<int16_t>& weights, int64_t depth) {
  int64_t largest = 0;
  for (size_t first = 0; first < weights.size(); first += depth) {
    largest = std::max(largest, SumOfMagnitudes(std::span(weights).subspan(first, depth)));
  }
  return largest * UINT8_MAX;
}

size_t CoreScratch(const std::vector<Kernel>& cores) {
  return RoundUp(std::max(cores.front().scratch_bytes, cores.back().scratch_bytes),
                 kScratchAlignment);
}

}  // namespace

PlanarConvolution::PlanarConvolution(const ConvolutionGeometry& geometry, ElementType input_type,
                                     const std::vector<int16_t>& weights, InstructionSet set)
    : geometry_(geometry), set_(set), largest_sum_(LargestByteSum(weights, geometry.depth())) {
  std::vector<std::vector<int16_t>> parts = {weights};
  if (largest_sum_ > INT32_MAX) {
    parts.push_back(weights);
    for (int16_t& weight : parts[0]) weight = static_cast<int16_t>(weight % 256);
    for (int16_t& weight : parts[1]) weight = static_cast<int16_t>(weight / 256);
  }
  for (std::vector<int16_t>& part : parts) {
    if (parts.size() > 1 && LargestByteSum(part, geometry.depth()) > INT32_MAX) {
      Refuse("sums of {} products are not supported", geometry.depth());
    }
    cores_.push_back(
        Prepare(Convolution{geometry, input_type, 0, std::move(part),
                            std::vector<int64_t>(geometry.output_channels), OutputStage::Sums()},
                set));
  }
}

int64_t PlanarConvolution::input_pixels() const {
  return int64_t{geometry_.window.y.input} * geometry_.window.x.input;
}

size_t PlanarConvolution::output_count() const {
  return geometry_.window.output_pixels() * geometry_.output_channels;
}

size_t PlanarConvolution::sum_bytes() const {
  return RoundUp(cores_.size() * output_count() * sizeof(int32_t), kScratchAlignment);
}

// The sums, then the cores' own scratch, then the input or the output with its channels last.
size_t PlanarConvolution::scratch_bytes() const {
  return sum_bytes() + CoreScratch(cores_) +
         std::max<size_t>(input_pixels() * geometry_.input_channels, output_count());
}

Range PlanarConvolution::Run(const uint8_t* input, std::span<const int64_t> bias,
                             const MeasuredStage& stage, uint8_t* output, void* scratch,
                             Workers* workers) const {
  auto* sums = static_cast<int32_t*>(scratch);
  uint8_t* core_scratch = static_cast<uint8_t*>(scratch) + sum_bytes();
  uint8_t* interleaved = core_scratch + CoreScratch(cores_);
  Transpose({1, geometry_.input_channels, input_pixels()}, input, interleaved, workers);
  for (size_t part = 0; part < cores_.size(); ++part) {
    const void* from = interleaved;
    void* to = sums + part * output_count();
    cores_[part].run({{&from, 1}, {&to, 1}, core_scratch, workers});
  }
  const Range measured = Finish(sums, bias, stage, {interleaved, output_count()});
  Transpose({1, geometry_.window.output_pixels(), geometry_.output_channels}, interleaved, output,
            workers);
  return measured;
}

Range PlanarConvolution::Finish(const int32_t* sums, std::span<const int64_t> bias,
                                const MeasuredStage& stage, std::span<uint8_t> output) const {
  const simd::Microkernels* microkernels = simd::MicrokernelsFor(set_);
  const auto fits = [&](int64_t value) { return largest_sum_ + std::abs(value) <= INT32_MAX; };
  if (microkernels == nullptr || !std::ranges::all_of(bias, fits)) {
    const int32_t* high = cores_.size() > 1 ? sums + output.size() : nullptr;
    return stage.Store(output, [&](size_t i) {
      return bias[i % bias.size()] + sums[i] + (high == nullptr ? 0 : int64_t{256} * high[i]);
    });
  }
  // Repeated, so that few channels still make long rows.
  std::vector<int32_t> row(RoundUp<size_t>(1024, bias.size()));
  for (size_t i = 0; i < row.size(); ++i) row[i] = static_cast<int32_t>(bias[i % bias.size()]);
  const auto narrow = [](Range range) {
    const Range word = RangeOf(ElementType::kInt32);
    return simd::Bounds{static_cast<int32_t>(word.Clamp(range.min)),
                        static_cast<int32_t>(word.Clamp(range.max))};
  };
  const simd::Bounds measured = microkernels->measure(
      {sums, std::ssize(output), row.data(), std::ssize(row), narrow(stage.activation),
       stage.saturating_sum(), stage.multiplier, narrow(RangeOf(stage.type)), output.data()});
  return {measured.min, measured.max};
}

}  // namespace bittrue
