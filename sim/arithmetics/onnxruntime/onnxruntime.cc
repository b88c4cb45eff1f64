// The two arithmetics. They have the same kernels, and differ in the graph that those run.
#include "sim/arithmetics/onnxruntime/draft.h"
#include "sim/graph/arithmetic.h"

namespace bittrue::onnx {
namespace {

// The runtime repeats its first level until nothing changes. It repeats the second too, but by then
// it has fused what that left in float32.
void Optimise(graph::Model& model, const Program& survey) {
  constexpr int kRounds = 10;
  Draft draft(model, survey);
  bool changed = CopySharedDequantizers(draft);
  for (int round = 0; round == 0 || (changed && round < kRounds); ++round) {
    changed = false;
    for (const auto pass :
         {DropIdleNodes, JoinPadding, MergeDoublePairs, MergeEqualQuantizers, MakeGemms,
          MoveWeights, PropagatePairs, QuantizeConstants, CopySharedDequantizers})
      changed |= pass(draft);
    if (round == 0) changed |= DropEmptyPairs(draft);
  }
  for (const auto pass : {DoubtTransposes, DropClamps, DropEmptyPairs, ShiftToUnsigned, FuseGroups})
    pass(draft);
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
