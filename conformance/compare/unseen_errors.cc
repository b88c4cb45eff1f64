#include "conformance/compare/unseen_errors.h"

#include <algorithm>
#include <cmath>

#include "conformance/compare/tolerance.h"

namespace bittrue {
namespace {

// An error that no dump has shown spreads through later layers. Up to this, it may be that error.
constexpr ErrorBound kSpreadInFloats{0, 0.01}, kSpreadInIntegers{8, 0};

}  // namespace

std::optional<ErrorBound> OwnBound(const Layer& layer, const Session& session) {
  std::optional<ErrorBound> bound = layer.unmodelled;
  if (bound && layer.further_error) bound->absolute += layer.further_error(session);
  return bound;
}

void UnseenErrors::CarryIntoState(TensorId id) {
  if (contains(id)) AddToState(is_unlimited_[id]);
}

std::optional<ErrorBound> UnseenErrors::Widened(std::optional<ErrorBound> bound, const Layer& layer,
                                                TensorId output) const {
  const TensorInfo& info = program_.info(output);
  // An index or a flag can tip at the least error.
  const bool decides = IsIndexOrFlag(layer, info.type);
  ErrorBound spread = info.type == ElementType::kFloat32 ? kSpreadInFloats : kSpreadInIntegers;
  for (const TensorId id : layer.inputs) {
    if (info.type != ElementType::kFloat32 || !is_unlimited_.contains(id)) continue;
    const float step = program_.info(id).quantization.largest_scale();
    spread.absolute = std::max(spread.absolute, kSpreadInIntegers.absolute * step);
  }
  const auto inherit = [&](bool unlimited) {
    const ErrorBound own = bound.value_or(spread);
    bound = {unlimited || decides ? INFINITY : std::max(own.absolute, spread.absolute),
             std::max(own.relative, spread.relative)};
  };
  for (const TensorId id : layer.inputs) {
    if (const auto found = is_unlimited_.find(id); found != is_unlimited_.end())
      inherit(found->second);
  }
  if (layer.stateful && in_state_) inherit(*in_state_);
  return bound;
}

}  // namespace bittrue
