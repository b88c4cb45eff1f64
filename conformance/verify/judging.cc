#include "conformance/verify/judging.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "conformance/verify/reach.h"
#include "conformance/verify/tracing.h"
#include "sim/description.h"
#include "sim/overflow.h"

namespace bittrue::verify {

Range DefinedSums(const Convolution& core, int channel) {
  const Rounding rounding = core.stage.rounding_of(channel);
  const bool once =
      rounding == Rounding::kQ15 || rounding == Rounding::kSingle || IsFloatingPoint(rounding);
  const Multiplier multiplier = core.stage.multiplier(channel);
  const int bits = once ? (core.input_type == ElementType::kInt16 ? 47 : 31)
                        : 31 - std::max(multiplier.exponent, 0);
  const auto most = static_cast<int64_t>(
      std::min(std::ldexp(1, bits) - 1, 0.999 * INT32_MAX / std::abs(multiplier.real())));
  return {-most, most};
}

bool Judge::SourceIsDefined() const {
  const Side& side = source();
  const auto read = [&](TensorId id) { return side.Read(id); };
  return std::ranges::none_of(group_.source.layers, [&](size_t position) {
    const Layer& layer = side.layer(position);
    if (MayOverflow(side.program(), layer, read)) return true;
    if (!layer.formula.window || !layer.describe) return false;
    const LayerDescription description = layer.describe(side.session());
    const Convolution* core = description.convolution();
    if (core == nullptr) return false;
    const std::vector<int64_t> sums =
        SumsOf(description, read(description.inputs[0]), side.program().kernels);
    for (size_t i = 0; i < sums.size(); ++i) {
      if (!DefinedSums(*core, static_cast<int>(i % core->bias.size())).Contains(sums[i]))
        return true;
    }
    return false;
  });
}

bool Judge::KeepToReachableValues() {
  for (const TensorId id : group_.source.inputs) {
    if (!IsNarrow(source().info(id).type)) continue;
    const Range values = ValuesOf(id, source()), all = RangeOf(source().info(id).type);
    if (values.min > all.min || values.max < all.max) reachable_[id] = values;
  }
  tolerated_ = 0;
  return !reachable_.empty();
}

Range Judge::ValuesTried(TensorId id) const {
  return reachable_.empty() ? RangeOf(source().info(id).type) : ValuesOf(id, source());
}

std::optional<Witness> Judge::Try(const Values& inputs) {
  if (reachable_.empty()) return TryAsGiven(inputs);
  clamped_ = inputs;
  for (size_t k = 0; k < inputs.size(); ++k) {
    const auto range = reachable_.find(group_.source.inputs[k]);
    if (range == reachable_.end()) continue;
    VisitNarrowType(source().info(range->first).type, [&]<class T>(T) {
      for (T& value :
           std::span(reinterpret_cast<T*>(clamped_[k].data()), clamped_[k].size() / sizeof(T)))
        value = static_cast<T>(range->second.Clamp(value));
    });
  }
  return TryAsGiven(clamped_);
}

std::optional<Witness> Judge::TryAsGiven(const Values& inputs) {
  compared_ = false;
  ByteSpan expected, actual;
  try {
    expected = source().Run(group_.source, inputs);
    actual = compiled().Run(group_.compiled, inputs);
  } catch (const Error&) {
    return std::nullopt;  // Such as a divisor of zero, or an index out of range.
  }
  compared_ = true;
  if (std::ranges::equal(expected, actual)) return std::nullopt;
  Differences found =
      FindDifferences(source().info(group_.source.output), expected, actual, tolerance_);
  if (!found.differ()) {
    tolerated_ = std::max(tolerated_, found.max_abs);
    return std::nullopt;
  }
  if (compared_ = SourceIsDefined(); !compared_) return std::nullopt;
  return Witness{.inputs = group_.source.inputs,
                 .values = inputs,
                 .expected = ToBytes(expected),
                 .actual = ToBytes(actual),
                 .found = std::move(found),
                 .layer = source().layer(group_.source.layers.back()).index};
}

std::optional<Proof> ProveCopies(Judge& judge) {
  const Group& group = judge.group();
  if (!OnlyCopies(group.source, judge.source()) || !OnlyCopies(group.compiled, judge.compiled()) ||
      judge.source().info(group.source.output).type == ElementType::kBool)
    return std::nullopt;
  for (const Values& inputs : NumberedInputs(group.source, judge.source())) {
    if (std::optional<Witness> witness = judge.TryAsGiven(inputs))
      return Proof{.witness = std::move(witness)};
    if (!judge.compared() || judge.tolerated() > 0) return std::nullopt;
  }
  return Proof{Proof::Standing::kProved, "by tracing each value"};
}

}  // namespace bittrue::verify
