// The multiply-accumulate core for dynamic quantisation: planar (CHW) bytes in and out, with a bias
// and an output stage that are known only when a frame runs.
#pragma once

#include "layers/convolution.h"
#include "layers/instruction_set.h"
#include "layers/measured_stage.h"

namespace bittrue {

class PlanarConvolution {
 public:
  // `weights` are in the core's order: [output channel][tap row][tap column][channel of the group].
  PlanarConvolution(const ConvolutionGeometry& geometry, ElementType input_type,
                    const std::vector<int16_t>& weights, InstructionSet set);

  size_t scratch_bytes() const;

  // Returns the range of the sums after the bias and the activation.
  Range Run(const uint8_t* input, std::span<const int64_t> bias, const MeasuredStage& stage,
            uint8_t* output, void* scratch, Workers* workers = nullptr) const;

 private:
  int64_t input_pixels() const;
  size_t output_count() const;
  size_t sum_bytes() const;
  Range Finish(const int32_t* sums, std::span<const int64_t> bias, const MeasuredStage& stage,
               std::span<uint8_t> output) const;

  ConvolutionGeometry geometry_;
  InstructionSet set_;
  int64_t largest_sum_;
  // Each gives int32 sums. Where those could overflow there are two: for the low and for the high
  // bytes of the weights.
  std::vector<Kernel> cores_;
};

}  // namespace bittrue
