#include "conformance/diagnose/effects.h"

#include <algorithm>

namespace bittrue {
namespace {

int64_t TopClass(const TensorInfo& tensor, ByteSpan scores) {
  int64_t top = 0;
  for (int64_t i = 1; i < tensor.elements(); ++i) {
    if (LoadReal(tensor.type, scores.data(), i) > LoadReal(tensor.type, scores.data(), top))
      top = i;
  }
  return top;
}

void Add(const TensorInfo& tensor, ByteSpan expected, ByteSpan actual, OutputEffect& effect) {
  const Differences found = FindDifferences(tensor, expected, actual);
  effect.elements += found.compared;
  effect.errors += found.errors;
  effect.max_abs = std::max(effect.max_abs, found.max_abs);
  const bool holds_scores = tensor.elements() > 1 && tensor.shape.back() == tensor.elements() &&
                            (IsNarrow(tensor.type) || tensor.type == ElementType::kFloat32);
  if (!holds_scores) return;
  const int64_t changes = effect.top_changes.value_or(0);
  const int64_t expected_top = TopClass(tensor, expected), actual_top = TopClass(tensor, actual);
  if (changes == 0) {
    effect.expected_top = expected_top;
    effect.actual_top = actual_top;
  }
  effect.top_changes = changes + (expected_top != actual_top ? 1 : 0);
}

}  // namespace

void EffectTally::AddFrame(const Search& search) {
  using enum OutputEffect::Source;
  const Program& program = replay_.program();
  for (int k = static_cast<int>(effects_.size()); k < std::ssize(program.outputs); ++k)
    effects_.push_back({k, kDumped});
  for (OutputEffect& effect : effects_) {
    const TensorId id = program.outputs[effect.output];
    const Value value = search.ReliableValue(id);
    const bool dumped = replay_.IsDumpedWhole(id);
    effect.source = std::max(effect.source, !value ? kUnknown : dumped ? kDumped : kSimulated);
    if (value) Add(program.info(id), replay_.Reference(id), *value, effect);
  }
}

}  // namespace bittrue
