#include "layers/recurrent.h"

#include <algorithm>

#include "layers/activations.h"
#include "quant/fixed_point.h"

namespace bittrue {
namespace {

int16_t SaturateWord(int64_t value) {
  return static_cast<int16_t>(Range{INT16_MIN, INT16_MAX}.Clamp(value));
}

template <class T>
std::vector<int32_t> Project(const Projection& projection, const T* vector, int64_t outputs,
                             void* scratch) {
  std::vector<int32_t> results(outputs);
  if (projection.products) {
    projection.products->run(
        {std::array<const void*, 1>{vector}, std::array<void*, 1>{results.data()}, scratch});
  }
  for (int64_t output = 0; output < outputs; ++output) {
    const int16_t* weights = projection.weights.data() + output * projection.inputs;
    uint64_t sum = projection.bias.empty() ? 0 : projection.bias[output];  // Wraps.
    sum += results[output];
    for (int i = 0; !projection.products && i < projection.inputs; ++i) {
      sum += int64_t{weights[i]} * (vector[i] - projection.zero_point);
    }
    const int64_t held = sizeof(T) == 1 ? static_cast<int32_t>(sum) : static_cast<int64_t>(sum);
    results[output] = Rescale(held, projection.multiplier, projection.rounding);
  }
  return results;
}

// Mean and deviation carry 10 fraction bits.
void Normalize(const LstmGate::Normalization& norm, Rounding rounding, std::vector<int16_t>& gate) {
  const int64_t count = std::ssize(gate);
  int64_t sum = 0;
  int64_t squares = 0;
  for (const int64_t value : gate) {
    sum += value;
    squares += value * value;
  }
  constexpr int64_t kOne = 1 << 10;
  const int64_t mean = sum * kOne / count;
  const auto variance =
      static_cast<int32_t>((squares * (kOne * kOne / count) - mean * mean) / (kOne * kOne));
  const Multiplier inverse = FixedInverseSqrt(variance < 1 ? norm.variance_floor : variance);
  const Multiplier to_q3{norm.multiplier.fraction, norm.multiplier.exponent + 12};
  for (int64_t i = 0; i < count; ++i) {
    const int64_t standard = Rescale(gate[i] * kOne - mean, inverse, rounding);
    const auto weighted = static_cast<int32_t>(standard * norm.weights[i] + norm.bias[i]);
    gate[i] = SaturateWord(Rescale(ShiftRightTiesAway(weighted, 10), to_q3, rounding));
  }
}

// The gate before its activation, in Q3. Each term is added with saturation.
template <class T>
std::vector<int16_t> GateSums(const Lstm& layer, const LstmGate& gate, const T* input,
                              const T* previous, std::span<const int16_t> cell, int64_t batch,
                              void* scratch) {
  std::vector<int16_t> sums(cell.size());
  const std::vector<int32_t> fed = Project(gate.from_input, input, layer.cells, scratch);
  const std::vector<int32_t> fed_back = Project(gate.from_output, previous, layer.cells, scratch);
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    sums[i] = SaturateWord(fed[i]);
    const int64_t recurrent = fed_back[i];
    sums[i] = SaturateWord(sums[i] + (layer.from_operators ? SaturateWord(recurrent) : recurrent));
    if (gate.peephole.empty()) continue;
    const int64_t weight = gate.peephole[batch * cell.size() + i];
    const int64_t peep = Rescale(weight * cell[i], gate.peephole_multiplier, layer.rounding);
    sums[i] = SaturateWord(sums[i] + peep);
  }
  if (gate.normalization) Normalize(*gate.normalization, layer.rounding, sums);
  return sums;
}

int64_t Logistic(const Lstm& layer, int16_t x) {
  if (layer.tables.logistic != nullptr) return layer.tables.logistic[x];
  return layer.from_operators ? LogisticOfScaled(int64_t{3} * x) : FixedLogistic(x);
}

int64_t Tanh(const Lstm& layer, int16_t x, int integer_bits, const int16_t* table) {
  if (table != nullptr) return table[x];
  if (!layer.from_operators) return FixedTanh(x, integer_bits);
  return TanhOfScaled(ShiftRightTiesUp(int64_t{3} * x << integer_bits, 3));
}

int64_t Product(const Lstm& layer, int64_t a, int64_t b, int shift) {
  return layer.from_operators ? SaturateWord(Rescale(a * b, {1 << 30, 1 - shift}, layer.rounding))
                              : ShiftRightTiesAway(a * b, shift);
}

template <class T>
void LstmStep(const Lstm& layer, const T* input, T* state, std::span<int16_t> cell, int64_t batch,
              void* scratch) {
  const auto sums = [&](const LstmGate& gate) {
    return GateSums(layer, gate, input, state, cell, batch, scratch);
  };
  const std::vector<int16_t> forget = sums(layer.forget_gate);
  const std::vector<int16_t> update = sums(layer.cell_gate);
  std::vector<int16_t> admit;
  if (layer.input_gate) admit = sums(*layer.input_gate);
  for (size_t i = 0; i < cell.size(); ++i) {
    const int64_t keep = Logistic(layer, forget[i]);
    const int64_t take = layer.input_gate ? Logistic(layer, admit[i]) : INT16_MAX - keep;
    const int64_t next = Product(layer, keep, cell[i], 15) +
                         Product(layer, take, Tanh(layer, update[i], 3, layer.tables.gate_tanh),
                                 30 + layer.cell_exponent);
    cell[i] = static_cast<int16_t>(layer.cell_range.Clamp(next));
  }

  const std::vector<int16_t> expose = sums(layer.output_gate);
  std::vector<T> hidden(cell.size());
  for (size_t i = 0; i < cell.size(); ++i) {
    const int64_t product = Logistic(layer, expose[i]) *
                            Tanh(layer, cell[i], 15 + layer.cell_exponent, layer.tables.cell_tanh);
    const int64_t value = int64_t{Rescale(product, layer.hidden_multiplier, layer.rounding)} +
                          layer.hidden_zero_point;
    hidden[i] = static_cast<T>(RangeOf(layer.type).Clamp(value));
  }
  if (!layer.projection) {
    std::copy_n(hidden.begin(), layer.outputs, state);
    return;
  }
  for (const int64_t value : Project(*layer.projection, hidden.data(), layer.outputs, scratch))
    *state++ = static_cast<T>(layer.projection_range.Clamp(value + layer.output_zero_point));
}

template <class State>
void RunSvdf(const Svdf& layer, const Operands& operands) {
  auto* history = operands.Output<State>(1);
  auto* output = operands.Output<int8_t>(0);
  for (int64_t batch = 0; batch < layer.batches; ++batch) {
    const int8_t* input = operands.Input<int8_t>() + batch * layer.features.inputs;
    const std::vector<int32_t> features =
        Project(layer.features, input, int64_t{layer.units} * layer.rank, operands.scratch);
    // One move ages every filter; each one's last cell is then overwritten.
    std::shift_left(history, history + std::ssize(features) * layer.memory, 1);
    for (int64_t filter = 0; filter < std::ssize(features); ++filter) {
      history[(filter + 1) * layer.memory - 1] =
          static_cast<State>(layer.feature_range.Clamp(features[filter]) + layer.state_zero_point);
    }
    for (int64_t unit = 0; unit < layer.units; ++unit) {
      int64_t sum = layer.bias[unit];
      for (int64_t filter = unit * layer.rank; filter < (unit + 1) * layer.rank; ++filter) {
        for (int t = 0; t < layer.memory; ++t) {
          sum += (int64_t{history[t]} - layer.state_zero_point) *
                 layer.time_weights[filter * layer.memory + t];
        }
        history += layer.memory;
      }
      *output++ = static_cast<int8_t>(layer.stage.Apply(static_cast<int32_t>(sum)));  // Wraps.
    }
  }
}

template <class T>
void RunLstm(const Lstm& layer, const Operands& operands) {
  for (int64_t batch = 0; batch < layer.batches; ++batch) {
    T* state = operands.Output<T>(1) + batch * layer.outputs;
    const std::span<int16_t> cell(operands.Output<int16_t>(2) + batch * layer.cells, layer.cells);
    for (int64_t step = 0; step < layer.steps; ++step) {
      const int64_t at =
          layer.time_major ? step * layer.batches + batch : batch * layer.steps + step;
      LstmStep(layer, operands.Input<T>() + at * layer.cell_gate.from_input.inputs, state, cell,
               batch, operands.scratch);
      std::copy_n(state, layer.outputs, operands.Output<T>(0) + at * layer.outputs);
    }
  }
}

}  // namespace

void RunReference(const Svdf& layer, const Operands& operands) {
  (layer.state_type == ElementType::kInt8 ? RunSvdf<int8_t> : RunSvdf<int16_t>)(layer, operands);
}

void RunReference(const Lstm& layer, const Operands& operands) {
  (layer.type == ElementType::kInt8 ? RunLstm<int8_t> : RunLstm<int16_t>)(layer, operands);
}

}  // namespace bittrue
