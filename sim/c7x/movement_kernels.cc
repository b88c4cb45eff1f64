// Layers that only move values.
#include "layers/movement.h"
#include "layers/prepare.h"
#include "sim/c7x/site.h"

namespace bittrue::c7x {
namespace {

// Where `part` lies in `whole` if it starts at `corner`, which is given for the last axes.
View PartOf(const Tensor& whole, const Tensor& part, Shape corner) {
  corner.insert(corner.begin(), whole.shape.size() - corner.size(), 0);
  View view{0, 0, Strides(whole.shape)};
  for (size_t axis = 0; axis < corner.size(); ++axis) {
    Require(corner[axis] >= 0 && int64_t{corner[axis]} + part.shape[axis] <= whole.shape[axis],
            "{} at {} is no part of {}", ToString(part.shape), ToString(corner),
            ToString(whole.shape));
    view.offset += corner[axis] * view.strides[axis];
  }
  return view;
}

Kernel CopyFrom(Site& site, const Shape& extents, const View& from, const Shown& shown = {}) {
  site.SupportKeptValues();
  site.RestOn(shown);
  return Prepare(DenseCopy(SizeOf(site.output.type), extents, from), site.set);
}

}  // namespace

// A second input is the new shape.
Kernel Reshape(Site& site) {
  const Tensor& output = site.output;
  Require(ElementCount(site.inputs[0].shape) == ElementCount(output.shape),
          "it changes the number of elements");
  return CopyFrom(site, output.shape, {0, 0, Strides(output.shape)},
                  {{}, {site.layer.type == LayerType::kReshape ? kVersion9_0 : 0}});
}

Kernel Slice(Site& site) {
  const MovementParameters& p = site.layer.movement;
  const Tensor& input = site.OnlyInput();
  Require(p.axis >= 0 && p.axis < std::ssize(input.shape), "it has no axis {}", p.axis);
  if (p.step != 1) Refuse("a slice with the step {} is not known", p.step);
  Shape shape = input.shape, corner(shape.size());
  shape[p.axis] = site.output.shape[p.axis];
  site.RequireShape(shape);
  corner[p.axis] = p.start;
  return CopyFrom(site, shape, PartOf(input, site.output, corner), {{kVersion10_0, kVersion11_0}});
}

Kernel Crop(Site& site) {
  const Pair corner = site.layer.movement.corner;
  return CopyFrom(site, site.output.shape,
                  PartOf(site.OnlyInput(), site.output, {corner[0], corner[1]}));
}

Kernel Pad(Site& site) {
  const MovementParameters& p = site.layer.movement;
  const Tensor& input = site.OnlyInput();
  const Tensor& output = site.output;
  site.SupportKeptValues();
  if (p.pad_kind != 0 && (p.pad_values.empty() || !IsShort(input) || site.is_prequantized()))
    Refuse("the kind {} of a pad is not known", p.pad_kind);
  if (!std::equal(input.shape.begin(), input.shape.end() - 2, output.shape.begin()))
    Refuse("only a pad of height and width is known");
  const size_t size = SizeOf(output.type);
  // The fill is the integer 0, whatever the zero point.
  Rearrangement pad{size, {}, ElementCount(output.shape), Bytes(size)};
  if (!p.pad_values.empty()) {
    Bytes& fills = site.result.constants.emplace_back(size * output.channels());
    for (int channel = 0; channel < output.channels(); ++channel) {
      const int64_t fill = TruncateSaturating(p.pad_values.real(channel) * input.scale,
                                              RangeOf(ElementType::kInt32));
      if (!RangeOf(output.type).Contains(fill)) Refuse("a pad value past its type is not known");
      StoreInteger(output.type, fills.data(), channel, fill);
    }
    View by_channel{1, 0, std::vector<int64_t>(output.shape.size())};
    by_channel.strides[output.shape.size() - 3] = 1;
    pad.Add(output.shape, by_channel, {0, 0, Strides(output.shape)});
  }
  pad.Add(input.shape, {0, 0, Strides(input.shape)},
          PartOf(output, input, {p.corner[0], p.corner[1]}));
  site.RestOn({});
  return Prepare(std::move(pad), site.set);
}

Kernel Permute(Site& site) {
  const Tensor& input = site.OnlyInput();
  const std::vector<int>& axes = site.layer.movement.axes;
  const std::vector<int64_t> strides = Strides(input.shape);
  Shape shape;
  View from;
  for (const int axis : axes) {
    Require(axis >= 0 && axis < std::ssize(axes) && std::ranges::count(axes, axis) == 1,
            "its axes, {}, are no permutation", ToString(axes));
    shape.push_back(input.shape[axis]);
    from.strides.push_back(strides[axis]);
  }
  site.RequireShape(shape);
  return CopyFrom(site, shape, from);
}

// Each output channel takes block * block neighbouring ones, which is not TFLite's order.
Kernel DepthToSpace(Site& site) {
  const Tensor& input = site.OnlyInput();
  const Tensor& output = site.output;
  const int block = site.layer.movement.block;
  Require(block > 0 && output.height() == int64_t{input.height()} * block &&
              output.width() == int64_t{input.width()} * block &&
              output.batches() == input.batches() &&
              ElementCount(output.shape) == ElementCount(input.shape),
          "blocks of {} do not lead from {} to {}", block, ToString(input.shape),
          ToString(output.shape));
  const int64_t plane = PlaneOf(input);
  const auto planes = static_cast<int>(output.batches() * output.channels());
  return CopyFrom(site, {planes, input.height(), block, input.width(), block},
                  {0, 0, {PlaneOf(output), input.width(), block * plane, 1, plane}});
}

}  // namespace bittrue::c7x
