#include "sim/overflow.h"

#include <algorithm>
#include <cmath>

namespace bittrue {

bool IsWideInteger(ElementType type) { return SizeOf(type) > 2 && type != ElementType::kFloat32; }

Range Within(ElementType type, int64_t magnitude) {
  return {RangeOf(type).Clamp(-magnitude), RangeOf(type).Clamp(magnitude)};
}

bool Loops(const Program& program, const Layer& layer) {
  const auto steps =
      std::span(program.steps).subspan(layer.first_step, layer.end_step - layer.first_step);
  return std::ranges::any_of(steps, [](const Step& step) { return step.loop_work > 0; });
}

bool MayOverflow(const Program& program, const Layer& layer,
                 const std::function<ByteSpan(TensorId)>& read) {
  using enum Traits::Growth;
  const Traits& traits = layer.traits;
  if (traits.moves_values || traits.measures || traits.growth == kNone || layer.outputs.empty())
    return false;
  const double outputs =
      std::max<double>(1, static_cast<double>(program.info(layer.outputs[0]).elements()));
  double sum = 0, product = 1, limit = INFINITY;
  bool takes_wide_values = false;
  for (const TensorId id : layer.inputs) {
    const TensorInfo& info = program.info(id);
    if (!IsWideInteger(info.type)) continue;
    const ByteSpan values = read(id);
    double largest = 0;
    for (size_t i = 0; i < values.size() / SizeOf(info.type); ++i)
      largest = std::max(largest, std::abs(LoadReal(info.type, values.data(), i)));
    sum += largest * std::max(1.0, static_cast<double>(info.elements()) / outputs);
    product *= largest;
    limit = std::min(limit, static_cast<double>(RangeOf(info.type).max));
    takes_wide_values |= program.tensors[id].storage != Storage::kConstant;
  }
  const double result = traits.growth == kSum       ? sum
                        : traits.growth == kProduct ? product
                                                    : sum * sum;
  // A command may hold its second operand itself, which can be of any size.
  const bool has_immediate = program.renumbers_layers && layer.inputs.size() == 1 &&
                             traits.elementwise && traits.growth != kSquare;
  return takes_wide_values && (has_immediate || result >= limit);
}

}  // namespace bittrue
