// Pooling and resizing.
#include <cmath>
#include <numeric>

#include "layers/movement.h"
#include "layers/planar.h"
#include "layers/prepare.h"
#include "sim/c7x/site.h"

namespace bittrue::c7x {
namespace {

void RequireSamePlanes(const Site& site) {
  Shape shape = site.output.shape;
  std::copy(site.inputs[0].shape.begin(), site.inputs[0].shape.end() - 2, shape.begin());
  site.RequireShape(shape);
}

Window PoolingWindow(Site& site) {
  const Tensor& input = site.inputs[0];
  const WindowParameters& p = site.layer.window;
  if (p.taps == Pair{0, 0}) {
    // Before an inner product, the channels lie along the width.
    Require(ElementCount(site.output.shape) == input.batches() * input.channels(),
            "it cannot lead from {} to {}", ToString(input.shape), ToString(site.output.shape));
    return {1, {input.height(), 1, input.height()}, {input.width(), 1, input.width()}};
  }
  RequireSamePlanes(site);
  const Window window{1, site.Axis(0), site.Axis(1)};
  for (const WindowAxis& axis : {window.y, window.x}) {
    if (axis.padding >= axis.taps ||
        int64_t{axis.output - 1} * axis.stride >= axis.input + axis.padding)
      Refuse("a window that lies wholly in the padding is not known");
  }
  if (site.version() == kVersion8_2 && p.pad_before != Pair{0, 0})
    site.Assume("that a pooling's one pad for each direction comes before the input");
  return window;
}

Kernel PoolPlanes(Site& site, Pooling pooling) {
  const Tensor& input = site.inputs[0];
  pooling.range = RangeOf(input.type);
  pooling.channels = input.channels();
  Kernel kernel = PrepareOnPlanes(pooling, input.batches(), site.set);
  // As images of one channel each, planes need no turning.
  pooling.window.batches = static_cast<int>(input.batches()) * std::exchange(pooling.channels, 1);
  site.result.description = {pooling};
  return kernel;
}

Kernel SumWindows(Site& site, const Window& window, int64_t weight, int64_t bias,
                  ShortMultiplier multiplier) {
  const int channels = site.inputs[0].channels();
  const ConvolutionGeometry geometry{window, channels, channels, channels};
  return site.OnPlanes({geometry, site.inputs[0].type, 0,
                        std::vector(channels * geometry.depth(), static_cast<int16_t>(weight)),
                        std::vector(channels, bias), site.Stage({multiplier})});
}

Kernel Average(Site& site, const Window& window) {
  const WindowParameters& p = site.layer.window;
  const Tensor& input = site.inputs[0];
  const bool is_global = p.taps == Pair{0, 0};
  if (is_global && site.is_prequantized()) {
    const PrequantizedMean mean({input.scale, input.zero_point},
                                {site.output.scale, site.output.zero_point}, input.height(),
                                input.width());
    site.RestOn({});
    return SumWindows(site, window, 1, mean.bias, mean.multiplier);
  }
  site.SupportSymmetric();
  const bool narrows = site.layer.is_wide() && SizeOf(site.output.type) == 1;
  const ShortMultiplier shift{1, site.output.shift};
  if (is_global) {
    site.RestOn({{kVersion8_2}});
    if (narrows) site.Assume("that a global average goes from 16 bits to 8 in one step");
    return SumWindows(site, window, DivideTiesAway(4096, PlaneOf(input)), 0, shift);
  }
  if (narrows) Refuse("an average from 16 bits to 8 is not known");
  if (site.net.header.device == 0 && p.larger_pad != p.pad_before)
    Refuse("an average with uneven pads is not known on TDA4VM");
  site.RestOn({});
  const bool is_coarse = !site.layer.is_wide() && p.stride == Pair{2, 2} &&
                         (p.taps == Pair{2, 2} || p.taps == Pair{3, 3});
  const Pooling::Reciprocal reciprocal{is_coarse ? 8 : 12, shift.shift};
  const int64_t weight = reciprocal.Weight(window, 0, 0);
  if (weight == reciprocal.Weight(window, window.y.output - 1, window.x.output - 1))
    return SumWindows(site, window, weight, 0, shift);
  if (input.type != site.output.type)
    Refuse("an average that overhangs its input and changes its type is not known");
  shift.Check();
  return PoolPlanes(site, {.kind = Pooling::Kind::kAverage,
                           .type = input.type,
                           .window = window,
                           .reciprocal = reciprocal});
}

Kernel RepeatNearest(Site& site) {
  const Tensor& input = site.inputs[0];
  const auto planes = static_cast<int>(input.batches() * input.channels());
  AxisMapping mapping{SizeOf(input.type),
                      {planes, input.height(), input.width()},
                      {std::vector<int>(planes), std::vector<int>(site.output.height()),
                       std::vector<int>(site.output.width())}};
  std::iota(mapping.sources[0].begin(), mapping.sources[0].end(), 0);
  for (size_t axis = 1; axis < 3; ++axis) {
    const float ratio = site.layer.resize.ratios[axis - 1];
    Require(std::isfinite(ratio) && ratio > 0, "a ratio of {} is impossible", ratio);
    std::ranges::generate(mapping.sources[axis], [&, centre = -0.5F]() mutable {
      return static_cast<int>(TruncateSaturating(++centre / ratio, {0, mapping.input[axis] - 1}));
    });
  }
  site.RestOn({{kVersion11_0, kVersion11_1}});
  return Prepare(std::move(mapping), site.set);
}

Kernel Interpolate(Site& site) {
  const Tensor& input = site.inputs[0];
  const auto [down, across] = site.layer.resize.ratios;
  site.SupportShortTypes();
  if (down != across || (down != 2 && down != 4))
    Refuse("a bilinear resize is known for the ratios 2 and 4, and this has {} by {}", down,
           across);
  const auto ratio = static_cast<int>(down);
  Require(site.output.height() == int64_t{input.height()} * ratio &&
              site.output.width() == int64_t{input.width()} * ratio,
          "a ratio of {} does not lead from {} to {}", ratio, ToString(input.shape),
          ToString(site.output.shape));
  site.RestOn({{kVersion8_2, kVersion11_1}});
  return Prepare(PlanarEnlargement{input.type, input.batches() * input.channels(), input.height(),
                                   input.width(), ratio},
                 site.set);
}

Kernel InsertZeros(Site& site) {
  const Tensor& input = site.inputs[0];
  const Tensor& output = site.output;
  const ResizeParameters& p = site.layer.resize;
  if (site.version() == kVersion8_2) Refuse("its parameters in this release are not known");
  const auto step = [&](size_t axis, int cells, int room) {
    const int64_t ratio = TruncateSaturating(p.ratios[axis], {0, INT32_MAX});
    Require(ratio > 0 && static_cast<float>(ratio) == p.ratios[axis] && p.offset >= 0 &&
                (cells - 1) * ratio + p.offset < room,
            "a ratio of {} and an offset of {} do not lead from {} to {}", p.ratios[axis], p.offset,
            ToString(input.shape), ToString(output.shape));
    return ratio;
  };
  const int64_t down = step(0, input.height(), output.height()),
                across = step(1, input.width(), output.width());
  const Shape cells = {static_cast<int>(input.batches() * input.channels()), input.height(),
                       input.width()};
  const size_t size = SizeOf(input.type);
  Rearrangement spread{size, {}, ElementCount(output.shape), Bytes(size)};
  spread.Add(cells, {0, 0, Strides(cells)},
             {0,
              p.offset * int64_t{output.width() + 1},
              {PlaneOf(output), down * output.width(), across}});
  site.RestOn({});
  return Prepare(std::move(spread), site.set);
}

}  // namespace

Kernel Pool(Site& site) {
  const Tensor& input = site.OnlyInput();
  site.SupportShortTypes();
  const Window window = PoolingWindow(site);
  if (site.layer.averages) return Average(site, window);
  site.SupportKeptValues();
  const WindowParameters& p = site.layer.window;
  const bool halves = p.taps == Pair{2, 2} && p.stride == p.taps && p.pad_before == Pair{0, 0} &&
                      SizeOf(input.type) == 1;
  site.RestOn({{kVersion9_0, kVersion11_0, kVersion11_1}, {halves ? kVersion9_0 : 0}});
  return PoolPlanes(site, {.type = input.type, .window = window});
}

Kernel Resize(Site& site) {
  site.SupportKeptValues();
  RequireSamePlanes(site);
  switch (site.layer.resize.mode) {
    case ResizeParameters::Mode::kNearest:
      return RepeatNearest(site);
    case ResizeParameters::Mode::kBilinear:
      return Interpolate(site);
    case ResizeParameters::Mode::kZeroInsertion:
      return InsertZeros(site);
  }
  Refuse("the mode {} of a resize is not known", static_cast<int>(site.layer.resize.mode));
}

}  // namespace bittrue::c7x
