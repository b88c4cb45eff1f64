// The operators that place tensors inside a larger one.
#include <cmath>

#include "base/limits.h"
#include "quant/multiply_add.h"
#include "sim/graph/operators.h"
#include "sim/graph/reference.h"

namespace bittrue::graph {
namespace {

using enum ElementType;

// An input on the output's scale. Only uint8 is ever rescaled, in float32.
TensorId OnOutputScale(Op& op, int input) {
  const TensorInfo& tensor = op.In(input);
  if (!IsNarrow(tensor.type) || !tensor.quantized() || !op.Out().quantized() ||
      tensor.quantization.channels == op.Out().quantization.channels) {
    return op.InId(input);
  }
  if (tensor.type == kInt8)
    Refuse("input {} is supported with the output's quantisation only", input);
  if (tensor.type == kInt16) return op.InId(input);
  const Affine from = PerTensor(tensor);
  const Affine to = PerTensor(op.Out());
  const float ratio = from.scale * (1 / to.scale);
  const float offset = static_cast<float>(-from.zero_point) * ratio;
  const TensorId rescaled = op.Temporary(kUint8, tensor.shape);
  op.Emit(Tabulate(kUint8, tensor.elements(),
                   [&](int32_t x) {
                     const double steps = std::round(
                         MultiplyAdd(static_cast<float>(x), ratio, offset, op.rules().fused));
                     return TruncateSaturating(steps + to.zero_point, RangeOf(kUint8));
                   }),
          {op.InId(input)}, {rescaled});
  return rescaled;
}

// Joins all inputs along `axis`; with `new_axis`, each gets that axis first.
Rearrangement Concatenate(Op& op, int axis, bool new_axis) {
  op.SupportSameType(op.Out());
  std::vector<Shape> parts;
  Integers sizes;
  for (int i = 0; i < op.input_count(); ++i) {
    op.SupportSameType(op.In(i));
    Shape& part = parts.emplace_back(op.In(i).shape);
    Require(op.In(i).rank() == op.In().rank(), "expected input {} to have rank {}, found {}", i,
            op.In().rank(), op.In(i).rank());
    if (new_axis) part.insert(part.begin() + axis, 1);
    Shape aligned = part;
    aligned[axis] = parts[0][axis];
    Require(aligned == parts[0], "input {} ({}) does not join input 0 ({}) along axis {}", i,
            ToString(op.In(i).shape), ToString(op.In().shape), axis);
    if (i == 0)
      sizes.assign(part.begin(), part.end());
    else
      sizes[axis] += part[axis];
  }
  op.SetShape(CheckedShape(sizes));
  Rearrangement layer{SizeOf(op.Out().type)};
  View to{0, 0, Strides(op.Out().shape)};
  for (int i = 0; i < op.input_count(); ++i) {
    layer.Add(parts[i], {i, 0, Strides(parts[i])}, to);
    to.offset += parts[i][axis] * to.strides[axis];
  }
  return layer;
}

void EmitClamp(Op& op, TensorId input) {
  const TensorInfo& output = op.Out();
  const RealRange range = RealRangeOf(op.options().activation);
  op.SupportTypes({kInt8, kUint8, kInt16, kFloat32});
  if (output.type == kFloat32) {
    op.Emit(FloatMap{output.elements(), [range](float x) { return range.Clamp(x); }}, {input},
            {op.OutId()});
  } else {
    const OutputStage stage{
        output.type, {Multiplier()}, Rounding::kDouble, 0, StoredRange(output, range)};
    op.Emit(Requantization{output.type, 0, output.elements(), stage}, {input}, {op.OutId()});
  }
}

void LowerConcatenation(Op& op) {
  Rearrangement layer = DescribeConcatenation(op);
  const bool clamps = op.options().activation != Activation::kNone;
  if (op.In().rank() == 0 || (!clamps && !IsNarrow(op.Out().type)))
    return op.Emit(std::move(layer));
  std::vector<TensorId> inputs(op.input_count());
  for (int i = 0; i < op.input_count(); ++i) inputs[i] = OnOutputScale(op, i);
  const TensorId joined = clamps ? op.Temporary(op.Out().type, op.Out().shape) : op.OutId();
  op.Emit(std::move(layer), inputs, {joined});
  if (!clamps) return;
  EmitClamp(op, joined);
  op.Qualify(Basis::kDocumented,
             "runtimes refuse its fused activation, which the format allows; here it clamps the "
             "joined values");
}

Rearrangement FilledWithZeroPoint(const TensorInfo& output) {
  Rearrangement layer{.element_size = SizeOf(output.type),
                      .fill_count = output.elements(),
                      .fill = Bytes(SizeOf(output.type))};
  if (IsNarrow(output.type) && output.quantized()) {
    StoreInteger(output.type, layer.fill.data(), 0, output.quantization.channels[0].zero_point);
  }
  return layer;
}

// A (before, after) pair for each of `axes` axes.
Integers Margins(Op& op, int input, int axes) {
  Integers margins = op.Known(input);
  Require(std::ssize(margins) == int64_t{2} * axes,
          "expected two margins for each of {} axes, found {}", axes, margins.size());
  for (const int64_t margin : margins) {
    Require(margin >= 0, "expected margins of 0 or more, found {}", margin);
    limits::kTensorElements.Check(margin, "a margin of {}", margin);
  }
  return margins;
}

Integers SetPaddedShape(Op& op) {
  op.SupportSameType(op.Out());
  const Shape& input = op.In().shape;
  Integers margins = Margins(op, 1, op.In().rank());
  Integers sizes;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    sizes.push_back(margins[2 * axis] + input[axis] + margins[2 * axis + 1]);
  }
  op.SetShape(CheckedShape(sizes));
  return margins;
}

void LowerPad(Op& op) {
  op.RequireInputCount(2, 3);
  const Integers margins = SetPaddedShape(op);
  Rearrangement layer = FilledWithZeroPoint(op.Out());
  if (op.Has(2)) {
    op.SupportSameType(op.In(2));
    Require(op.In(2).elements() == 1, "expected one value to pad with, found {}",
            op.In(2).elements());
    layer.fill_input = 2;
  }
  View to{0, 0, Strides(op.Out().shape)};
  for (size_t axis = 0; axis < to.strides.size(); ++axis)
    to.offset += margins[2 * axis] * to.strides[axis];
  layer.Add(op.In().shape, {0, 0, Strides(op.In().shape)}, to);
  op.Emit(std::move(layer));
}

void LowerMirrorPad(Op& op) {
  op.RequireInputCount(2, 2);
  const Integers margins = SetPaddedShape(op);
  const int skip = op.options().symmetric ? 0 : 1;  // REFLECT does not repeat the edge.
  AxisMapping layer{SizeOf(op.In().type), op.In().shape};
  for (size_t axis = 0; axis < layer.input.size(); ++axis) {
    const int size = layer.input[axis];
    const int64_t widest = std::max(margins[2 * axis], margins[2 * axis + 1]);
    Require(widest <= std::max(size - skip, 0), "axis {} of {} is too short to mirror {} elements",
            axis, ToString(layer.input), widest);
    std::vector<int>& sources = layer.sources.emplace_back();
    for (int i = 0; i < op.Out().shape[axis]; ++i) {
      const int at = i - static_cast<int>(margins[2 * axis]);
      sources.push_back(at < 0 ? skip - 1 - at : at < size ? at : 2 * size - 1 - skip - at);
    }
  }
  op.Emit(std::move(layer));
}

}  // namespace

Rearrangement DescribeConcatenation(Op& op) {
  if (op.In().rank() == 0) return Concatenate(op, 0, true);  // Scalars join into a vector.
  return Concatenate(op, NormalizeAxis(op.options().axis, op.In().rank()), false);
}

// Each position within a block becomes a batch of its own. BATCH_TO_SPACE_ND is the same map
// backwards, with the margins cropped.
Rearrangement DescribeBlocksAsBatches(Op& op) {
  const bool to_batch = op.name() == "SPACE_TO_BATCH_ND";
  op.RequireInputCount(3, 3);
  op.SupportSameType(op.Out());
  const Shape& input = op.In().shape;
  const Shape block = CheckedShape(op.Known(1));
  const int64_t phases = ElementCount(block);
  Require(block.size() < input.size() && phases > 0 && phases <= limits::kWindowStep &&
              (to_batch || input[0] % phases == 0),
          "blocks of {} do not fit {}", ToString(block), ToString(input));
  const Integers margins = Margins(op, 2, static_cast<int>(block.size()));
  Integers sizes(input.begin(), input.end());
  sizes[0] = to_batch ? sizes[0] * phases : sizes[0] / phases;
  for (size_t i = 0; i < block.size(); ++i) {
    const int64_t margin = margins[2 * i] + margins[2 * i + 1];
    int64_t& size = sizes[i + 1];
    Require(!to_batch || (size + margin) % block[i] == 0, "blocks of {} do not divide {} cells",
            block[i], size + margin);
    size = to_batch ? (size + margin) / block[i] : size * block[i] - margin;
  }
  op.SetShape(CheckedShape(sizes));

  const Shape& space = to_batch ? input : op.Out().shape;
  const Shape& batch = to_batch ? op.Out().shape : input;
  Rearrangement layer =
      to_batch ? FilledWithZeroPoint(op.Out()) : Rearrangement{SizeOf(op.In().type)};
  for (int64_t phase = 0; phase < phases; ++phase) {
    const std::vector<int> position = Coordinates(block, phase);
    Shape extents = space;
    View in_space{0, 0, Strides(space)};
    View in_batch{0, phase * space[0] * Strides(batch)[0], Strides(batch)};
    for (size_t i = 0; i < block.size(); ++i) {
      // Cell j of this phase is cell j * block + start of the space.
      const int64_t start = position[i] - margins[2 * i];
      const int64_t first = DivideUp<int64_t>(std::max<int64_t>(-start, 0), block[i]);
      const int64_t end = DivideUp<int64_t>(std::max<int64_t>(space[i + 1] - start, 0), block[i]);
      extents[i + 1] = static_cast<int>(end - first);
      in_batch.offset += first * in_batch.strides[i + 1];
      in_space.offset += (first * block[i] + start) * in_space.strides[i + 1];
      in_space.strides[i + 1] *= block[i];
    }
    layer.Add(extents, to_batch ? in_space : in_batch, to_batch ? in_batch : in_space);
  }
  return layer;
}

OperatorTable JoiningOperators() {
  return {
      {"BATCH_TO_SPACE_ND", [](Op& op) { op.Emit(DescribeBlocksAsBatches(op)); }},
      {"CONCATENATION", LowerConcatenation},
      {"MIRROR_PAD", LowerMirrorPad},
      {"PACK",
       [](Op& op) {
         op.Emit(Concatenate(op, NormalizeAxis(op.options().axis, op.In().rank() + 1), true));
       }},
      {"PAD", LowerPad},
      {"PADV2", LowerPad},
      {"SPACE_TO_BATCH_ND", [](Op& op) { op.Emit(DescribeBlocksAsBatches(op)); }},
  };
}

}  // namespace bittrue::graph
