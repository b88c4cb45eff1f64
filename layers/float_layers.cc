// Only Eigen's element-wise arithmetic is used. Its matrix products, reductions and exponentials
// round differently from one processor to the next.
#include "layers/float_layers.h"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/bytes.h"

namespace bittrue {
namespace {

using Vector = Eigen::ArrayXf;
using View = Eigen::Map<const Vector>;
using WritableView = Eigen::Map<Vector>;

View ViewOf(const Floats& values) { return {values.data(), std::ssize(values)}; }

// A block of channels by a tile of pixels fills eight 128-bit registers.
constexpr int kLanes = 8;
constexpr int kTilePixels = 4;
using Block = Eigen::Array<float, kLanes, 1>;

class DenseConvolution {
 public:
  DenseConvolution(const FloatConvolution& layer, const Floats& weights, Floats bias)
      : geometry_(layer.geometry),
        range_(layer.range),
        blocks_(DivideUp(geometry_.group_outputs(), kLanes)),
        weights_(int64_t{geometry_.groups} * blocks_ * geometry_.depth(), Block::Zero()),
        bias_(std::move(bias)),
        padding_(geometry_.input_channels) {
    for (int channel = 0; channel < geometry_.output_channels; ++channel) {
      const int group = channel / geometry_.group_outputs();
      const int member = channel % geometry_.group_outputs();
      Block* to = &weights_[FirstWeight(group, member / kLanes)];
      for (int64_t k = 0; k < geometry_.depth(); ++k)
        to[k][member % kLanes] = weights[channel * layer.channel_stride + k * layer.depth_stride];
    }
  }

  void operator()(const Operands& operands) const {
    const Window& window = geometry_.window;
    Tile tile{std::vector<Sources>(geometry_.taps())};
    // Columns one spacing apart use the same taps of a transposed layer, so they share a tile.
    for (int phase = 0; phase < std::min(window.x.spacing, window.x.output); ++phase) {
      window.ForEachOutput([&](int64_t pixel, int batch, int row, int column) {
        if (column % window.x.spacing != phase) return;
        for (Sources& sources : tile.taps) sources[tile.count] = padding_.data();
        window.ForEachTap(batch, row, column, [&](int tap, int64_t source) {
          tile.taps[tap][tile.count] = operands.Input<float>() + source * geometry_.input_channels;
        });
        tile.outputs[tile.count] = operands.Output<float>() + pixel * geometry_.output_channels;
        if (++tile.count < kTilePixels) return;
        Multiply<kTilePixels>(tile, 0);
        tile.count = 0;
      });
    }
    for (int pixel = 0; pixel < tile.count; ++pixel) Multiply<1>(tile, pixel);
  }

 private:
  using Sources = std::array<const float*, kTilePixels>;
  struct Tile {
    std::vector<Sources> taps;
    std::array<float*, kTilePixels> outputs{};
    int count = 0;
  };

  int64_t FirstWeight(int64_t group, int block) const {
    return (group * blocks_ + block) * geometry_.depth();
  }

  template <int kPixels>
  void Multiply(const Tile& tile, int first) const {
    const int inputs = geometry_.group_inputs();
    const int outputs = geometry_.group_outputs();
    const auto is_padding = [&](const float* source) { return source == padding_.data(); };
    for (int group = 0; group < geometry_.groups; ++group) {
      for (int block = 0; block < blocks_; ++block) {
        std::array<Block, kPixels> sums;
        sums.fill(Block::Zero());
        for (int64_t tap = 0; tap < std::ssize(tile.taps); ++tap) {
          const float* const* sources = &tile.taps[tap][first];
          if (std::all_of(sources, sources + kPixels, is_padding)) continue;
          const Block* weights = &weights_[FirstWeight(group, block) + tap * inputs];
          for (int64_t i = 0, at = int64_t{group} * inputs; i < inputs; ++i, ++at) {
#pragma GCC unroll 4
            for (int pixel = 0; pixel < kPixels; ++pixel)
              sums[pixel] += weights[i] * sources[pixel][at];
          }
        }
        const int channel = group * outputs + block * kLanes;
#pragma GCC unroll 4
        for (int pixel = 0; pixel < kPixels; ++pixel) {
          Store(Block(sums[pixel]), channel, std::min(kLanes, outputs - block * kLanes),
                tile.outputs[first + pixel]);
        }
      }
    }
  }

  void Store(const Block& sums, int channel, int count, float* output) const {
    for (int lane = 0; lane < count; ++lane)
      output[channel + lane] = range_.Clamp(sums[lane] + bias_[channel + lane]);
  }

  ConvolutionGeometry geometry_;
  RealRange range_;
  int blocks_;                  // In each group.
  std::vector<Block> weights_;  // [group][block][depth]
  Floats bias_, padding_;
};

// An output for each input channel, with weights as [tap][channel].
Kernel DepthwiseKernel(const FloatConvolution& layer, Floats weights, Floats bias) {
  return {[layer, weights = std::move(weights), bias = std::move(bias)](const Operands& operands) {
    const int64_t channels = layer.geometry.output_channels;
    const Window& window = layer.geometry.window;
    window.ForEachOutput([&](int64_t pixel, int batch, int row, int column) {
      WritableView sums(operands.Output<float>() + pixel * channels, channels);
      sums.setZero();
      window.ForEachTap(batch, row, column, [&](int tap, int64_t source) {
        sums += View(operands.Input<float>() + source * channels, channels) *
                View(&weights[tap * channels], channels);
      });
      sums += ViewOf(bias);
      for (float& sum : sums) sum = layer.range.Clamp(sum);
    });
  }};
}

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

Kernel Prepare(const FloatConvolution& layer, Floats weights, Floats bias, InstructionSet set) {
  const ConvolutionGeometry& geometry = layer.geometry;
  bias.resize(geometry.output_channels);
  // A tile multiplies padding by its weights, which must then give zero.
  if (set == InstructionSet::kReference || !ViewOf(weights).allFinite()) {
    return {[layer, weights = std::move(weights), bias = std::move(bias)](const Operands& given) {
      const std::array<const void*, 3> inputs = {given.inputs[0], weights.data(), bias.data()};
      RunReference(layer, {inputs, given.outputs});
    }};
  }
  if (geometry.is_depthwise() && layer.channel_stride == 1)
    return DepthwiseKernel(layer, std::move(weights), std::move(bias));
  return {DenseConvolution(layer, weights, std::move(bias))};
}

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
