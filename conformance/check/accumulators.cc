// Bounds each layer's integer sums over all inputs that its input's type can hold. With constant
// weights the bound is reached: each input takes the extreme that suits its weight's sign.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "conformance/check/rules.h"

namespace bittrue::checks {
namespace {

using enum Severity;
using graph::Tensor;
using Wide = __int128_t;

// TFLite sums 16x8 layers in 64 bits, and its rescaling takes 48 of them.
constexpr int64_t kWideLimit = (int64_t{1} << 47) - 1;

// The values less the zero point, and 0, which padding contributes.
Range Centred(const Tensor& tensor) {
  const Range type = tensor.was_int4 ? Range{-8, 7} : RangeOf(tensor.info.type);
  const int64_t zero_point = AffineOf(tensor).zero_point;
  return {std::min<int64_t>(type.min - zero_point, 0), std::max<int64_t>(type.max - zero_point, 0)};
}

Wide Magnitude(const Tensor& tensor) { return std::max(-Centred(tensor).min, Centred(tensor).max); }

struct WeightedSum {
  int input, weights, bias;  // Positions among the inputs.
  int channel_axis = 0;
};

// For each output channel, or one for all where the weights are not constant.
std::vector<Wide> BoundProduct(const Node& node, const WeightedSum& product) {
  const Tensor& input = node.In(product.input);
  const Tensor& weights = node.In(product.weights);
  const int64_t channels = SizeAt(weights, product.channel_axis);
  if (!HasNarrowType(input) || !HasNarrowType(weights) || channels == 0) return {};
  const std::vector<int64_t> bias = node.Integers(product.bias);
  const std::vector<WeightSums> sums = SumWeights(weights, product.channel_axis);
  if (sums.empty()) {
    Wide largest_bias = 0;
    for (const Wide value : bias) largest_bias = std::max({largest_bias, value, -value});
    return {largest_bias +
            Magnitude(input) * Magnitude(weights) * (weights.info.elements() / channels)};
  }
  const Range x = Centred(input);
  std::vector<Wide> bounds;
  for (size_t channel = 0; channel < sums.size(); ++channel) {
    const Wide offset = channel < bias.size() ? bias[channel] : 0;
    const Wide positive = sums[channel].positive;
    const Wide negative = sums[channel].negative;
    bounds.push_back(std::max(offset + positive * x.max - negative * x.min,
                              negative * x.max - positive * x.min - offset));
  }
  return bounds;
}

Wide Largest(const std::vector<Wide>& bounds) {
  return bounds.empty() ? 0 : *std::max_element(bounds.begin(), bounds.end());
}

// A multiplier above 1 shifts the sum left within its 32 bits before anything scales it down.
Wide LargestAfterShift(const Node& node, std::vector<Wide> bounds) {
  const std::vector<Affine>& weights = node.In(1).info.quantization.channels;
  const double ratio = double{AffineOf(node.Data()).scale} / AffineOf(node.Out()).scale;
  for (size_t channel = 0; channel < bounds.size() && !weights.empty(); ++channel) {
    const double multiplier = ratio * weights[channel % weights.size()].scale;
    if (multiplier >= 1 && multiplier < 0x1p30) bounds[channel] <<= std::ilogb(multiplier) + 1;
  }
  return Largest(bounds);
}

struct Bound {
  Wide value = 0;
  int64_t limit = INT32_MAX;
};

Bound BoundRecurrent(const Node& node) {
  if (node.Is("SVDF")) {
    const int no_bias = node.input_count();
    Wide bias = 0;
    for (const Wide value : node.Integers(3)) bias = std::max({bias, value, -value});
    return {std::max(
        Largest(BoundProduct(node, {0, 1, no_bias})),
        bias + Largest(BoundProduct(node, {4, 2, no_bias})) * std::max(node.options().rank, 1))};
  }
  // An LSTM rescales each gate's two products apart.
  Bound bound{0, TypeOf(node.Data()) == "int16" ? kWideLimit : INT32_MAX};
  for (int gate = 0; gate < 4; ++gate) {
    bound.value = std::max({bound.value, Largest(BoundProduct(node, {0, 1 + gate, 12 + gate})),
                            Largest(BoundProduct(node, {18, 5 + gate, node.input_count()}))});
  }
  return bound;
}

std::optional<Bound> BoundOf(const Node& node) {
  const Tensor& input = node.Data();
  if (!HasNarrowType(input)) return {};
  const bool is_int16 = TypeOf(input) == "int16";
  if (node.HasWeights()) {
    const std::vector<Wide> bounds =
        BoundProduct(node, {node.DataInputs()[0], 1, node.bias_input(), node.channel_axis()});
    if (bounds.empty()) return {};
    const bool wide = node.Has(node.bias_input()) ? TypeOf(node.In(node.bias_input())) == "int64"
                                                  : !node.options().int32_bias;
    return is_int16 && wide ? Bound{Largest(bounds), kWideLimit}
                            : Bound{LargestAfterShift(node, bounds)};
  }
  if (node.Is("SVDF UNIDIRECTIONAL_SEQUENCE_LSTM")) return BoundRecurrent(node);
  if (node.Is("BATCH_MATMUL") && HasNarrowType(node.In(1))) {
    const Wide sum = Magnitude(input) * Magnitude(node.In(1)) *
                     SizeAt(input, node.options().transpose_left ? -2 : -1);
    return is_int16 ? Bound{sum, kWideLimit} : Bound{LargestAfterShift(node, {sum})};
  }
  // These add stored values, and some then take the zero points off.
  const Range type = RangeOf(input.info.type);
  const Wide term = std::max<Wide>({Magnitude(input), -type.min, type.max});
  if (node.Is("MEAN SUM"))
    return Bound{term * (input.info.elements() / std::max<int64_t>(node.Out().info.elements(), 1))};
  if (node.Is("AVERAGE_POOL_2D")) {
    const auto cells = [&](int axis) {
      return std::clamp<int64_t>(node.options().taps[axis], 0, SizeAt(input, axis + 1));
    };
    return Bound{term * cells(0) * cells(1)};
  }
  return {};
}

}  // namespace

void BoundAccumulators(const std::vector<Node>& nodes, CheckReport& report) {
  std::vector<AccumulatorBound> rows;
  for (const Node& node : nodes) {
    if (const std::optional<Bound> bound = BoundOf(node)) {
      rows.push_back({node.index(), node.name(),
                      static_cast<int64_t>(std::min<Wide>(bound->value, INT64_MAX)), bound->limit,
                      node.graph()});
    }
  }
  ReportAccumulators(std::move(rows), report);
}

void ReportAccumulators(std::vector<AccumulatorBound> rows, CheckReport& report) {
  report.accumulators = std::move(rows);
  std::optional<AccumulatorBound> tightest;
  const auto share = [](const AccumulatorBound& row) {
    return static_cast<double>(row.bound) / static_cast<double>(row.limit);
  };
  int proved = 0;
  for (const AccumulatorBound& row : report.accumulators) {
    if (row.bound <= row.limit) {
      ++proved;
      if (!tightest || share(row) > share(*tightest)) tightest = row;
      continue;
    }
    report.Add({"accumulator-overflow", kWarning,
                fmt::format("cannot prove that its accumulator never overflows: the worst "
                            "input gives {}, and {} bits hold {}",
                            row.bound, row.limit == INT32_MAX ? 32 : 48, row.limit),
                "Sum fewer products (a smaller kernel or fewer input channels), or shrink the "
                "weights or the bias. For int16 activations, use an int64 bias.",
                std::to_string(row.bound), std::to_string(row.limit), row.layer, row.op,
                row.graph});
  }
  if (!tightest) return;
  report.Add(
      {"accumulator-bound", kNote,
       fmt::format("no input can overflow the accumulator in {} of {} with integer sums; the "
                   "closest is layer {} ({}), at {:.2g}% of its limit",
                   proved, Counted(std::ssize(report.accumulators), "layer"), tightest->layer,
                   tightest->op, 100 * share(*tightest)),
       "Nothing. --layers lists each layer's largest possible sum.",
       std::to_string(tightest->bound), std::to_string(tightest->limit)});
}

}  // namespace bittrue::checks
