// Only Eigen's element-wise arithmetic is used. Its matrix products, reductions and exponentials
// round differently from one processor to the next.
#include "layers/float_layers.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace bittrue {
namespace {

using Vector = Eigen::ArrayXf;
using View = Eigen::Map<const Vector>;
using WritableView = Eigen::Map<Vector>;

View ViewOf(const Floats& values) { return {values.data(), std::ssize(values)}; }

Vector Product(const Kernel& product, const float* input, int outputs) {
  Vector sums(outputs);
  RunOnce(product, {input}, {sums.data()});
  return sums;
}

float Mean(const Vector& values) {
  return std::accumulate(values.begin(), values.end(), 0.0F) / static_cast<float>(values.size());
}

float Logistic(float x) { return 1 / (1 + std::exp(-x)); }

Vector Open(const FloatLstmGate& gate, const Vector& joined, const WritableView& cell,
            const std::function<float(float)>& activation = Logistic) {
  Vector sums = Product(gate.sums, joined.data(), static_cast<int>(cell.size()));
  if (!gate.peephole.empty()) sums += ViewOf(gate.peephole) * cell;
  if (!gate.normalization.empty()) {
    sums -= Mean(sums);
    sums *= ViewOf(gate.normalization) * (1 / std::sqrt(Mean(sums.square()) + 1e-8F));
  }
  return (sums + ViewOf(gate.bias)).unaryExpr(activation);
}

}  // namespace

void RunReference(const FloatSvdf& layer, const Operands& operands) {
  const int filters = layer.units * layer.rank;
  for (int64_t batch = 0; batch < layer.batches; ++batch) {
    const Vector features =
        Product(layer.features, operands.Input<float>() + batch * layer.inputs, filters);
    for (int64_t unit = 0; unit < layer.units; ++unit) {
      float sum = 0;
      for (int64_t filter = unit * layer.rank; filter < (unit + 1) * layer.rank; ++filter) {
        float* history = operands.Output<float>(1) + (batch * filters + filter) * layer.memory;
        *std::shift_left(history, history + layer.memory, 1) = features[filter];
        sum += std::inner_product(history, history + layer.memory,
                                  &layer.time_weights[filter * layer.memory], 0.0F);
      }
      operands.Output<float>()[batch * layer.units + unit] =
          layer.activation(sum + layer.bias[unit]);
    }
  }
}

void RunReference(const FloatGru& layer, const Operands& operands) {
  Vector joined(layer.inputs + layer.cells);
  for (int64_t row = 0; row < int64_t{layer.steps} * layer.batches; ++row) {
    WritableView state(operands.Output<float>(1) + row % layer.batches * layer.cells, layer.cells);
    joined << View(operands.Input<float>() + row * layer.inputs, layer.inputs), state;
    const Vector update = Product(layer.update, joined.data(), layer.cells).unaryExpr(&Logistic);
    const Vector reset = Product(layer.reset, joined.data(), layer.cells).unaryExpr(&Logistic);
    const Vector kept = layer.resets_product ? Vector(state) : reset * state;
    Vector candidate = Product(layer.remembered, kept.data(), layer.cells);
    if (layer.resets_product) candidate *= reset;
    candidate += Product(layer.fresh, joined.data(), layer.cells);
    for (float& value : candidate) value = std::tanh(value);
    state = (1 - update) * candidate + update * state;
    std::copy(state.begin(), state.end(), operands.Output<float>() + row * layer.cells);
  }
}

void RunReference(const FloatLstm& layer, const Operands& operands) {
  Vector joined(layer.inputs + layer.outputs);
  for (int64_t batch = 0; batch < layer.batches; ++batch) {
    WritableView output(operands.Output<float>(1) + batch * layer.outputs, layer.outputs);
    WritableView cell(operands.Output<float>(2) + batch * layer.cells, layer.cells);
    for (int64_t step = 0; step < layer.steps; ++step) {
      const int64_t row =
          layer.time_major ? step * layer.batches + batch : batch * layer.steps + step;
      joined << View(operands.Input<float>() + row * layer.inputs, layer.inputs), output;
      const Vector keep = Open(layer.forget_gate, joined, cell);
      const Vector admit = layer.input_gate ? Open(*layer.input_gate, joined, cell) : 1 - keep;
      cell = keep * cell + admit * Open(layer.cell_gate, joined, cell, layer.activation);
      for (float& value : cell) value = layer.cell_range.Clamp(value);
      const Vector hidden =
          Open(layer.output_gate, joined, cell) * cell.unaryExpr(layer.activation);
      output = layer.projection ? Product(*layer.projection, hidden.data(), layer.outputs) : hidden;
      std::copy(output.begin(), output.end(), operands.Output<float>() + row * layer.outputs);
    }
  }
}

}  // namespace bittrue
