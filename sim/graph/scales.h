// From a model's scales and fused activations to output stages.
#pragma once

#include "formats/graph/model.h"
#include "layers/output_stage.h"

namespace bittrue::graph {

// The tensor's one scale and zero point. Fails if they are missing or absurd.
Affine PerTensor(const TensorInfo& tensor);
// One for each index along `axis`, whether the tensor has that many or one for all.
std::vector<Affine> PerChannel(const TensorInfo& tensor, int axis);

RealRange RealRangeOf(Activation activation);
// The stored values of `output` that lie in `range`.
Range StoredRange(const TensorInfo& output, RealRange range);

OutputStage MakeStage(const TensorInfo& output, std::vector<Multiplier> multipliers,
                      Rounding rounding, RealRange range = {});

}  // namespace bittrue::graph
