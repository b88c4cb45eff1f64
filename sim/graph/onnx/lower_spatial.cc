// Pooling and resizing, unquantised or on stored values.
#include <numeric>

#include "layers/interpolation.h"
#include "sim/graph/onnx/channels_last.h"
#include "sim/graph/onnx/windows.h"

namespace bittrue::onnx {
namespace {

using enum ElementType;

void LowerMaxPool(Node& node) {
  node.SupportTypes({kFloat32, kInt8, kUint8});
  if (node.output_count() > 1) Refuse("its indices are not supported as an output");
  node.Values("storage_order");  // Of those indices.
  const Pooling layer = DescribePooling(node, Pooling::Kind::kMaximum);
  node.DefineLike(PooledShape(node, layer));
  node.NoteSignOfZero();
  if (layer.window.y.dilation == 1 && layer.window.x.dilation == 1)
    return FinishChannelsLast(node, Prepare(layer, node.program().kernels), {ChannelsLast(node)});
  // Only the kernel that also gives indices takes a dilation.
  const auto without_indices =
      [indexed =
           IndexedMaxPooling{layer.type, layer.window, layer.channels}](const Operands& operands) {
        RunReference(indexed, {operands.inputs, std::array{operands.outputs[0], operands.scratch}});
      };
  FinishChannelsLast(node, {without_indices, node.Out().elements() * sizeof(int64_t)},
                     {ChannelsLast(node)});
}

void LowerAveragePool(Node& node) {
  node.SupportTypes({kFloat32});
  const Pooling layer = DescribePooling(node, Pooling::Kind::kAverage);
  node.Define(kFloat32, PooledShape(node, layer));
  FinishChannelsLast(node, ReferenceKernel(layer), {ChannelsLast(node)});
  node.NoteInexact(FloatError::kSum, int64_t{layer.window.y.taps} * layer.window.x.taps);
}

struct StretchedAxis {
  int input = 1, output = 1;
  float scale = 1;

  bool is_same() const { return input == output && scale == 1; }

  // Where an output cell lies in the input, in float32 as the runtime works it out.
  float Source(std::string_view transform, int position) const {
    const auto at = static_cast<float>(position), from = static_cast<float>(input),
               to = static_cast<float>(output);
    if (transform == "asymmetric") return at / scale;
    if (transform == "align_corners") return output == 1 ? 0 : at * (from - 1) / (to - 1);
    if (transform == "tf_half_pixel_for_nn") return (at + 0.5F) / scale;
    if (transform == "pytorch_half_pixel" && output == 1) return 0;
    return (at + 0.5F) / scale - 0.5F;
  }
  int Inside(float cell) const {
    return static_cast<int>(TruncateSaturating(cell, {0, input - 1}));
  }
};

// Before operator set 11, its scales are input 1. Upsample once had them as an attribute.
std::vector<StretchedAxis> StretchedAxes(Node& node, bool is_early) {
  const Shape& shape = node.In().shape;
  Integers axes = node.Values("axes").integers;
  if (axes.empty()) {
    axes.resize(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
  }
  node.Choice("keep_aspect_ratio_policy", {"stretch"});
  const int place = is_early ? 1 : 2;
  const std::vector<float> scales =
      node.Has(place) ? node.Floats(place) : node.Values("scales").reals;
  const Integers sizes = node.Has(3) ? node.Known(3) : Integers();
  Require((sizes.empty() ? scales.size() : sizes.size()) == axes.size(),
          "expected a scale or a size for each of {} axes", axes.size());
  std::vector<StretchedAxis> result;
  for (const int size : shape) result.push_back({size, size});
  for (size_t k = 0; k < axes.size(); ++k) {
    StretchedAxis& axis = result[NormalizeAxis(axes[k], node.In().rank())];
    const auto cells = static_cast<float>(axis.input);
    axis.scale = sizes.empty() ? scales[k] : static_cast<float>(sizes[k]) / cells;
    axis.output = CheckedShape(
        {sizes.empty() ? TruncateSaturating(axis.scale * cells, {0, INT32_MAX}) : sizes[k]})[0];
    Require(axis.output > 0, "it would leave nothing of axis {}", axes[k]);
  }
  return result;
}

float NearestCell(std::string_view rounding, float at) {
  if (rounding == "floor") return std::floor(at);
  if (rounding == "ceil") return std::ceil(at);
  constexpr float kNearTie = 1e-6F;
  if (std::abs(at - std::floor(at) - 0.5F) > kNearTie) return std::round(at);
  return rounding == "round_prefer_floor" ? std::floor(at) : std::ceil(at);
}

// Keys' cubic, at a distance of up to 2.
float CubicWeight(float distance, float a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

std::vector<AxisFilter::Tap> TapsAt(const StretchedAxis& axis, float at,
                                    std::optional<float> cubic) {
  if (!cubic) {
    at = std::clamp(at, 0.0F, static_cast<float>(axis.input - 1));
    const int low = axis.Inside(at), high = std::min(low + 1, axis.input - 1);
    if (low == high) return {{low, 0.5F}, {high, 0.5F}};
    return {{low, static_cast<float>(high) - at}, {high, at - static_cast<float>(low)}};
  }
  std::vector<AxisFilter::Tap> taps;
  for (int step = -1; step <= 2; ++step) {
    const float cell = std::floor(at) + static_cast<float>(step);
    taps.push_back({axis.Inside(cell), CubicWeight(std::abs(at - cell), *cubic)});
  }
  return taps;
}

// An image is resized as the runtime does it, and anything else one axis after the other. The
// runtime cuts the fraction off an integer result.
void FinishInterpolated(Node& node, const std::vector<StretchedAxis>& axes,
                        std::string_view transform, std::optional<float> cubic) {
  node.SupportTypes({kFloat32, kInt8, kUint8});
  const ElementType type = node.In().type;
  Shape shape = node.In().shape;
  TensorId values =
      node.Step(Cast{type, kFloat32, node.In().elements()}, {node.InId(0)}, kFloat32, shape);
  const auto filter = [&](int k) {
    const StretchedAxis& axis = axes[k];
    AxisFilter layer{SplitAt(shape, k)};
    for (int i = 0; i < axis.output; ++i)
      layer.taps.push_back(
          TapsAt(axis, axis.scale == 1 ? static_cast<float>(i) : axis.Source(transform, i), cubic));
    shape[k] = axis.output;
    return layer;
  };
  const bool is_image = !cubic && axes.size() == 4 && axes[0].is_same() && axes[1].is_same();
  if (is_image)
    values = node.Step(PlaneFilter{filter(2), filter(3)}, {values}, kFloat32, node.Out().shape);
  for (int k = 0; k < std::ssize(axes) && !is_image; ++k) {
    if (axes[k].is_same()) continue;
    AxisFilter layer = filter(k);
    values = node.Step(std::move(layer), {values}, kFloat32, shape);
  }
  node.Finish(Cast{kFloat32, type, node.Out().elements()}, {values});
  type == kFloat32 ? node.NoteInexact(FloatError::kSum) : node.NoteInexact(ErrorBound{1});
}

void LowerResize(Node& node, bool is_early) {
  node.SupportFilled(0, 1);
  const std::vector<StretchedAxis> axes = StretchedAxes(node, is_early);
  const std::string_view mode = node.Choice("mode", {"nearest", "linear", "cubic"});
  const std::string_view transform =
      is_early ? "asymmetric"
               : node.Choice("coordinate_transformation_mode",
                             {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric",
                              "tf_half_pixel_for_nn"});
  const std::string_view rounding =
      node.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  const float cubic = node.Real("cubic_coeff_a", -0.75F);
  if (node.Flag("antialias") || node.Flag("exclude_outside"))
    Refuse("antialias and exclude_outside are not supported");
  node.Values("extrapolation_value");  // Only cropping reaches outside.
  Shape shape;
  for (const StretchedAxis& axis : axes) shape.push_back(axis.output);
  node.DefineLike(shape);
  if (shape == node.In().shape) return node.FinishWithCopy(node.InId(0));
  if (mode != "nearest")
    return FinishInterpolated(node, axes, transform,
                              mode == "cubic" ? std::optional(cubic) : std::nullopt);
  const EitherOrder operands(node, {0});
  AxisMapping layer{SizeOf(node.In().type), operands.shape(0),
                    std::vector<std::vector<int>>(axes.size())};
  for (int k = 0; k < std::ssize(axes); ++k) {
    const StretchedAxis& axis = axes[k];
    const std::string_view rule = !is_early ? rounding : axis.scale < 1 ? "ceil" : "floor";
    for (int i = 0; i < axis.output; ++i) {
      layer.sources[operands.Place(k)].push_back(
          axis.is_same() ? i : axis.Inside(NearestCell(rule, axis.Source(transform, i))));
    }
  }
  // Whole pixels are copied at once.
  if (operands.channels_last() && axes[1].is_same()) layer.sources.pop_back();
  operands.Finish(std::move(layer));
}

}  // namespace

Lowerings SpatialLowerings() {
  constexpr int kFirstWithTransforms = 11;
  return {
      {"AveragePool", LowerAveragePool},
      {"MaxPool", LowerMaxPool},
      {"Resize", [](Node& node) { LowerResize(node, node.opset() < kFirstWithTransforms); }},
      {"Upsample", [](Node& node) { LowerResize(node, true); }},
  };
}

}  // namespace bittrue::onnx
