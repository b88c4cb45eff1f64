// The passes that copy, merge, move and drop pairs of a QuantizeLinear and a DequantizeLinear.
#include <cfloat>
#include <cmath>

#include "sim/arithmetics/onnxruntime/draft.h"

namespace bittrue::onnx {
namespace {

using graph::Operator;

int AddLike(Draft& draft, int tensor) {
  return draft.AddTensor(draft.Info(tensor).type, draft.Info(tensor).shape);
}

std::pair<float, float> RealRangeOf(Affine affine, ElementType type) {
  return {static_cast<float>(RangeOf(type).min - affine.zero_point) * affine.scale,
          static_cast<float>(RangeOf(type).max - affine.zero_point) * affine.scale};
}

// For the range that both can hold.
Affine CommonAffine(Affine a, Affine b, ElementType type) {
  const Range range = RangeOf(type);
  const float low = std::max(RealRangeOf(a, type).first, RealRangeOf(b, type).first),
              high = std::min(RealRangeOf(a, type).second, RealRangeOf(b, type).second);
  const float scale = (high - low) / static_cast<float>(range.max - range.min);
  return {scale, static_cast<int32_t>(TruncateSaturating(
                     std::round(static_cast<float>(range.min) - low / scale), range))};
}

bool Propagates(const Draft& draft, const Operator* node) {
  constexpr int kFirstToPoolBytes = 12;
  return node != nullptr && node->outputs.size() == 1 &&
         draft.Writer(node->outputs[0], "MaxPool Reshape Slice Squeeze Transpose Unsqueeze") ==
             node &&
         (!Is(*node, "MaxPool") || draft.opset() >= kFirstToPoolBytes);
}

// Puts a pair with the parameters of `like` before these readers of a tensor.
void InsertPair(Draft& draft, int tensor, const Operator& like,
                const std::vector<Operator*>& readers, bool also_for_output = false) {
  const int scale = like.inputs[1], zero_point = InputAt(like, 2);
  const ElementType type = zero_point < 0 ? ElementType::kUint8 : draft.Info(zero_point).type;
  const int stored = draft.AddTensor(type, draft.Info(tensor).shape);
  const auto dequantized = [&] {
    return draft.Add(kDequantize, {stored, scale, zero_point}, {AddLike(draft, tensor)}).outputs[0];
  };
  draft.Add(kQuantize, {tensor, scale, zero_point}, {stored});
  for (Operator* reader : readers) {
    const size_t position = std::ranges::find(reader->inputs, tensor) - reader->inputs.begin();
    draft.SetInput(*reader, position, dequantized());
  }
  if (also_for_output) dequantized();
}

bool PropagateBackward(Draft& draft, const Operator& quantize) {
  Operator* node = draft.Writer(quantize.inputs[0]);
  if (!draft.AffineOf(quantize) || !Propagates(draft, node) ||
      draft.SoleReader(node->outputs[0]) == nullptr)
    return false;
  const int input = node->inputs[0];
  const Operator* before = draft.Writer(input);
  if (before != nullptr && (Is(*before, kDequantize) || draft.SoleReader(input) == nullptr))
    return false;
  InsertPair(draft, input, quantize, {node});
  return true;
}

bool PropagateForward(Draft& draft, const Operator& dequantize) {
  const Operator* node = draft.SoleReader(dequantize.outputs[0]);
  if (!draft.AffineOf(dequantize) || !Propagates(draft, node) ||
      draft.IsConstant(dequantize.inputs[0]))
    return false;
  const int output = node->outputs[0];
  const std::vector<Operator*> readers = draft.Readers(output);
  if (std::ranges::any_of(readers, [](const Operator* reader) { return Is(*reader, kQuantize); }))
    return false;
  const Operator& like = dequantize;
  if (InputAt(like, 2) < 0 && draft.Info(like.inputs[0]).type != ElementType::kUint8) return false;
  InsertPair(draft, output, like, readers, draft.IsOutput(output));
  return true;
}

}  // namespace

bool CopySharedDequantizers(Draft& draft) {
  return draft.ForEach(kDequantize, [&](Operator& node) {
    const int output = node.outputs[0];
    std::vector<Operator*> readers = draft.Readers(output);
    if (!readers.empty() && !draft.IsOutput(output)) readers.pop_back();
    for (Operator* reader : readers) {
      const Operator& copy =
          draft.Add(kDequantize, node.inputs, {AddLike(draft, output)}, *node.options.onnx);
      draft.SetInput(*reader, std::ranges::find(reader->inputs, output) - reader->inputs.begin(),
                     copy.outputs[0]);
    }
    return !readers.empty();
  });
}

// Two pairs in a row become one. The inner nodes then only pass its values on.
bool MergeDoublePairs(Draft& draft) {
  return draft.ForEach(kQuantize, [&](Operator& first) {
    Operator* between = draft.SoleReader(first.outputs[0], kDequantize);
    Operator* second =
        between == nullptr ? nullptr : draft.SoleReader(between->outputs[0], kQuantize);
    if (second == nullptr || !draft.AreAlike(first, *between) || draft.IsOutput(second->outputs[0]))
      return false;
    const ElementType type = draft.Info(first.outputs[0]).type;
    std::vector<Operator*> nodes = draft.Readers(second->outputs[0]);
    const auto undoes = [&](const Operator* node) {
      return Is(*node, kDequantize) && draft.AreAlike(*second, *node);
    };
    if (nodes.empty() || !std::ranges::all_of(nodes, undoes) ||
        draft.Info(second->outputs[0]).type != type)
      return false;
    if (!draft.AreAlike(first, *second)) {
      const Affine affine =
          CommonAffine(draft.AffineOf(first).value(), draft.AffineOf(*second).value(), type);
      const int scale = draft.AddConstant(ElementType::kFloat32, draft.Info(first.inputs[1]).shape,
                                          {affine.scale}),
                zero_point = draft.AddConstant(type, draft.Info(first.inputs[2]).shape,
                                               {1.0 * affine.zero_point});
      nodes.insert(nodes.end(), {&first, between, second});
      for (Operator* node : nodes) {
        draft.SetInput(*node, 1, scale);
        draft.SetInput(*node, 2, zero_point);
      }
    }
    draft.Drop(*between);
    draft.Bypass(*second, first.outputs[0]);
    return true;
  });
}

// Equal scales count as one constant, but zero points only if they are one.
bool MergeEqualQuantizers(Draft& draft) {
  std::map<std::tuple<int, float, int, int>, int> outputs;
  return draft.ForEach(kQuantize, [&](Operator& node) {
    const std::optional<Affine> affine = draft.AffineOf(node);
    if (!affine) return false;
    const int output = node.outputs[0];
    const auto [entry, is_new] = outputs.try_emplace(
        {node.inputs[0], affine->scale, draft.Info(node.inputs[1]).rank(), InputAt(node, 2)},
        output);
    if (is_new || draft.IsOutput(output) ||
        draft.Info(entry->second).type != draft.Info(output).type ||
        draft.Writer(entry->second)->options.onnx->values != node.options.onnx->values)
      return false;
    draft.Bypass(node, entry->second);
    draft.Drop(draft.Add("Identity", {entry->second}, {output}));
    return true;
  });
}

// Each new pair is met later in the same walk, and so moves on.
bool PropagatePairs(Draft& draft) {
  const bool backward =
      draft.ForEach(kQuantize, [&](Operator& node) { return PropagateBackward(draft, node); });
  return draft.ForEach(kDequantize, [&](Operator& node) {
    return PropagateForward(draft, node);
  }) || backward;
}

// The runtime moves a Transpose by costs that are not modelled. Between two pairs that differ, that
// may bring them together, and so merge them.
bool DoubtTransposes(Draft& draft) {
  return draft.ForEach("Transpose", [&](Operator& node) {
    const Operator *before = draft.Writer(node.inputs[0], kDequantize),
                   *after = draft.SoleReader(node.outputs[0], kQuantize);
    if (before == nullptr || after == nullptr || draft.AffineOf(*before) == draft.AffineOf(*after))
      return false;
    for (Operator* doubted : {&node, draft.Writer(before->inputs[0], kQuantize)}) {
      if (doubted != nullptr) OwnAttributes(*doubted).is_unmodelled = true;
    }
    return true;
  });
}

bool DropEmptyPairs(Draft& draft) {
  return draft.ForEach(kDequantize, [&](Operator& node) {
    Operator* quantize = draft.SoleReader(node.outputs[0], kQuantize);
    if (quantize == nullptr || !draft.AreAlike(node, *quantize)) return false;
    const int output = quantize->outputs[0];
    if (draft.Readers(output).size() != (draft.IsOutput(output) ? 0 : 1)) return false;
    draft.Drop(node);
    draft.Bypass(*quantize, node.inputs[0]);
    return true;
  });
}

std::optional<std::pair<float, float>> BoundsOf(const Draft& draft, const graph::Operator& clamp) {
  if (Is(clamp, "Relu")) return std::pair(0.0F, FLT_MAX);
  std::array<float, 2> bounds = {-FLT_MAX, FLT_MAX};
  for (size_t k = 0; k < 2; ++k) {
    for (const float value : AttributeOf(clamp, k == 0 ? "min" : "max").reals) bounds[k] = value;
    if (InputAt(clamp, k + 1) >= 0 && draft.Values(clamp.inputs[k + 1]).empty())
      return std::nullopt;
    for (const double value : draft.Values(InputAt(clamp, k + 1)))
      bounds[k] = static_cast<float>(value);
  }
  return std::pair(bounds[0], bounds[1]);
}

// Those that the next QuantizeLinear makes needless.
bool DropClamps(Draft& draft) {
  return draft.ForEach("Clip Relu", [&](Operator& node) {
    const Operator* quantize = draft.SoleReader(node.outputs[0], kQuantize);
    const std::optional<std::pair<float, float>> bounds = BoundsOf(draft, node);
    const std::optional<Affine> affine =
        quantize == nullptr ? std::nullopt : draft.AffineOf(*quantize);
    if (!affine || !bounds || InputAt(*quantize, 2) < 0) return false;
    const auto [low, high] = RealRangeOf(*affine, draft.Info(quantize->outputs[0]).type);
    const bool is_needless = Is(node, "Relu") ? low == 0
                                              : bounds->first - low <= FLT_EPSILON &&
                                                    high - bounds->second <= FLT_EPSILON &&
                                                    draft.Writer(node.inputs[0]) != nullptr;
    if (is_needless) draft.Bypass(node, node.inputs[0]);
    return is_needless;
  });
}

// x86 multiplies unsigned activations faster. A tensor with two readers stays as it is.
bool ShiftToUnsigned(Draft& draft) {
  return draft.ForEach(kQuantize, [&](Operator& node) {
    const int tensor = node.outputs[0];
    Operator* reader = draft.SoleReader(tensor, kDequantize);
    if (reader == nullptr || draft.Info(tensor).type != ElementType::kInt8) return false;
    const std::vector<double> zero_point = draft.Values(InputAt(node, 2));
    const bool is_implied = InputAt(*reader, 2) < 0 && zero_point == std::vector{0.0};
    if (!is_implied && (zero_point.size() != 1 || zero_point != draft.Values(InputAt(*reader, 2))))
      return false;
    if (is_implied) draft.SetInput(*reader, 2, node.inputs[2]);
    return draft.shifted.insert(tensor).second;
  });
}

}  // namespace bittrue::onnx
