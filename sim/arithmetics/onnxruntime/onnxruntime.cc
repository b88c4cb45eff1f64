// The two arithmetics. They have the same kernels, and differ in the graph that those run.
#include "sim/arithmetics/onnxruntime/draft.h"
#include "sim/graph/arithmetic.h"

namespace bittrue::onnx {
namespace {

// The runtime repeats each level until nothing changes.
void Repeat(Draft& draft, std::initializer_list<bool (*)(Draft&)> passes) {
  constexpr int kRounds = 10;
  bool changed = true;
  for (int round = 0; changed && round < kRounds; ++round) {
    changed = false;
    for (const auto pass : passes) changed |= pass(draft);
    if (round == 0) changed |= DropEmptyPairs(draft);
  }
}

void Optimise(graph::Model& model, const Program& survey) {
  Draft draft(model, survey);
  CopySharedDequantizers(draft);
  Repeat(draft, {DropIdleNodes, JoinPadding, MergeDoublePairs, MergeEqualQuantizers, MakeGemms,
                 MoveWeights, PropagatePairs, QuantizeConstants, CopySharedDequantizers});
  Repeat(draft, {DropClamps, DropEmptyPairs, ShiftToUnsigned, FuseGroups});
  draft.Finish();
}

}  // namespace
}  // namespace bittrue::onnx

namespace bittrue::graph {

Arithmetic OnnxRuntimeAsStored(const Arithmetic& base) {
  Arithmetic arithmetic = base;
  arithmetic.target = "onnx";
  return arithmetic;
}

Arithmetic OnnxRuntime(const Arithmetic& base) {
  Arithmetic arithmetic = Over(base);
  arithmetic.optimise = onnx::Optimise;
  return arithmetic;
}

}  // namespace bittrue::graph
