#include "layers/matrix_product.h"

#include "layers/prepare.h"

namespace bittrue {

std::vector<int16_t> WeightsOf(const MatrixProduct& layer, const void* right) {
  std::vector<int16_t> weights(int64_t{layer.columns} * layer.depth);
  VisitNarrowType(layer.right_type, [&]<class T>(T) {
    for (int64_t column = 0; column < layer.columns; ++column) {
      for (int64_t k = 0; k < layer.depth; ++k) {
        const int64_t at = column * layer.depth + k;
        weights[at] = static_cast<int16_t>(
            LoadAt<T>(right, layer.right_transposed ? at : k * layer.columns + column));
      }
    }
  });
  return weights;
}

Kernel Prepare(MatrixProduct layer, InstructionSet set) {
  const int64_t count = int64_t{layer.rows} * layer.columns;
  const auto run = [=, layer = std::move(layer)](const Operands& operands) {
    const size_t left_bytes = SizeOf(layer.left_type) * layer.rows * layer.depth;
    const size_t right_bytes = SizeOf(layer.right_type) * layer.columns * layer.depth;
    auto* sums = static_cast<int64_t*>(operands.scratch);
    layer.matrices.ForEach([&](int64_t matrix, const Walk::Offsets& at) {
      Convolution core{MatrixGeometry(layer.rows, layer.depth, layer.columns),
                       layer.left_type,
                       0,
                       WeightsOf(layer, operands.Input<uint8_t>(1) + at[1] * right_bytes),
                       std::vector<int64_t>(layer.columns),
                       {.type = ElementType::kInt64, .rounding = Rounding::kSingle}};
      RunOnce(Prepare(std::move(core), set), {operands.Input<uint8_t>(0) + at[0] * left_bytes},
              {sums});
      for (int64_t i = 0; i < count; ++i) {
        const int64_t channel = at[1] % layer.channel_sets * layer.columns + i % layer.columns;
        const int64_t bias = layer.bias[i / layer.columns * layer.bias_row_stride +
                                        channel * layer.bias_channel_stride];
        StoreInteger(layer.stage.type, operands.outputs[0], matrix * count + i,
                     layer.stage.Apply(sums[i] + bias, channel));
      }
    });
  };
  return {run, count * sizeof(int64_t)};
}

}  // namespace bittrue
