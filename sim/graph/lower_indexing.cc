// The operators that move elements by indices that are data.
#include <algorithm>

#include "layers/movement.h"
#include "sim/graph/op.h"
#include "sim/graph/operators.h"

namespace bittrue::graph {
namespace {

Gathering PlanGather(Op& op, const TensorInfo& values, const TensorInfo& indices, int axis,
                     int batch_dims) {
  op.RequireInputCount(2, 2);
  op.SupportType(op.Out(), values.type);
  RequireIndexType(indices);
  axis = NormalizeAxis(axis, values.rank());
  if (batch_dims < 0) batch_dims += indices.rank();
  Require(batch_dims >= 0 && batch_dims <= std::min(axis, indices.rank()) &&
              std::equal(values.shape.begin(), values.shape.begin() + batch_dims,
                         indices.shape.begin()),
          "{} and {} do not share {} batch axes", ToString(values.shape), ToString(indices.shape),
          batch_dims);
  Shape shape = values.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin() + batch_dims,
               indices.shape.end());
  op.SetShape(shape);
  return {indices.type,
          ElementCount(values.shape, 0, batch_dims),
          ElementCount(values.shape, batch_dims, axis),
          values.shape[axis],
          ElementCount(indices.shape, batch_dims, indices.rank()),
          Strides(values.shape)[axis] * SizeOf(values.type)};
}

void LowerGather(Op& op) {
  op.Emit(PlanGather(op, op.In(0), op.In(1), op.options().axis, op.options().batch_dims));
}

void LowerEmbeddingLookup(Op& op) {
  op.Emit(PlanGather(op, op.In(1), op.In(0), 0, 0), {op.InId(1), op.InId(0)}, {op.OutId()});
}

// The indices into a tensor of `whole`, and the shape of all slices that they name.
std::pair<SliceIndices, Shape> PlanSlices(const TensorInfo& indices, const Shape& whole) {
  RequireIndexType(indices);
  Require(indices.rank() > 0 && indices.shape.back() <= std::ssize(whole),
          "indices of {} do not fit a tensor of {}", ToString(indices.shape), ToString(whole));
  const auto split = whole.begin() + indices.shape.back();
  Shape slices(indices.shape.begin(), indices.shape.end() - 1);
  const SliceIndices plan{indices.type,
                          ElementCount(slices),
                          {whole.begin(), split},
                          ElementCount({split, whole.end()})};
  slices.insert(slices.end(), split, whole.end());
  return {plan, slices};
}

void LowerGatherNd(Op& op) {
  op.RequireInputCount(2, 2);
  op.SupportSameType(op.Out());
  const auto [indices, shape] = PlanSlices(op.In(1), op.In(0).shape);
  op.SetShape(shape);
  op.Emit(GatheringNd{SizeOf(op.In().type), indices});
}

void LowerScatterNd(Op& op) {
  op.RequireInputCount(3, 3);
  op.SupportType(op.Out(), op.In(1).type);
  op.SetShape(CheckedShape(op.Known(2, Integers(op.Out().shape.begin(), op.Out().shape.end()))));
  const auto [indices, shape] = PlanSlices(op.In(0), op.Out().shape);
  Require(shape == op.In(1).shape, "expected updates of {}, found {}", ToString(shape),
          ToString(op.In(1).shape));
  op.Emit(ScatteringNd{op.Out().type, indices});
}

void LowerUpdateSlice(Op& op) {
  op.RequireInputCount(3, 3);
  op.SupportSameType(op.In(1));
  op.SupportSameType(op.Out());
  RequireIndexType(op.In(2));
  const Shape& whole = op.In(0).shape;
  const Shape& part = op.In(1).shape;
  Require(op.In(2).elements() == std::ssize(whole) &&
              std::equal(part.begin(), part.end(), whole.begin(), whole.end(), std::less_equal()),
          "an update of {} with {} indices does not fit {}", ToString(part), op.In(2).elements(),
          ToString(whole));
  op.SetShape(whole);
  op.Emit(SliceUpdate{SizeOf(op.In().type), op.In(2).type, whole, part});
}

}  // namespace

OperatorTable IndexingOperators() {
  return {{"DYNAMIC_UPDATE_SLICE", LowerUpdateSlice},
          {"EMBEDDING_LOOKUP", LowerEmbeddingLookup},
          {"GATHER", LowerGather},
          {"GATHER_ND", LowerGatherNd},
          {"SCATTER_ND", LowerScatterNd}};
}

}  // namespace bittrue::graph
