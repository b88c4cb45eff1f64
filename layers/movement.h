// Layers that move elements without changing them.
#pragma once

#include "base/bytes.h"
#include "layers/kernel.h"
#include "layers/walk.h"

namespace bittrue {

// Where a block's elements lie in one operand.
struct View {
  int operand = 0;
  int64_t offset = 0;
  std::vector<int64_t> strides;
};

// Copies between strided views: slices, transposes, tiles, joins, pads and the like.
struct Rearrangement {
  struct Copy {
    int input, output;
    int64_t from, to;
    Walk walk;  // Tensor 0 is the input, tensor 1 the output.
  };

  size_t element_size = 1;
  std::vector<Copy> copies;
  // First, so many elements of output 0 get `fill`, or the first value of input `fill_input`.
  int64_t fill_count = 0;
  Bytes fill;
  int fill_input = -1;

  void Add(const Shape& extents, const View& from, const View& to);
};

// The extents and the strides that read a dense tensor with its axes in `order`.
std::pair<Shape, std::vector<int64_t>> Permuted(const Shape& source, const std::vector<int>& order);

// Input 0 to output 0, whole.
Rearrangement PlainCopy(size_t bytes);
// A view of an input to output 0, which has its extents.
Rearrangement DenseCopy(size_t element_size, const Shape& extents, const View& from);

// Along each axis, output position i reads input position sources[axis][i].
struct AxisMapping {
  size_t element_size = 1;
  Shape input;
  std::vector<std::vector<int>> sources;
};

// Operands: values [batches][outer][length][slice], and indices [batches][count].
// An index out of range fails.
struct Gathering {
  ElementType index_type = ElementType::kInt32;
  int64_t batches = 1, outer = 1, length = 1, count = 1;
  size_t slice_bytes = 1;
  bool counts_back = false;  // A negative index counts from the end.
};

// Operands: values, and indices along one axis, one for each output. A negative one counts from the
// end. `walk` goes over the output, with the values' strides but for 0 along that axis.
struct ElementGathering {
  size_t element_size = 1;
  ElementType index_type = ElementType::kInt64;
  Walk walk;
  int64_t length = 1, stride = 1;  // Of that axis.
};

// `count` tuples of indices into the leading axes of a tensor, each naming one slice.
struct SliceIndices {
  ElementType type = ElementType::kInt32;
  int64_t count = 0;
  Shape leading;
  int64_t slice = 1;
  bool counts_back = false;  // As in Gathering.
};

// Operands: values, indices.
struct GatheringNd {
  size_t element_size = 1;
  SliceIndices indices;
};

// Operands: the tensor, indices, and the slices that replace those which they name.
struct SliceReplacement {
  size_t element_size = 1;
  SliceIndices indices;
};

// Operands: indices, updates. Updates add up, starting from zero.
struct ScatteringNd {
  ElementType type = ElementType::kInt8;
  SliceIndices indices;
};

// Operands: the tensor, the update, and its corner, which is clamped so that it fits.
struct SliceUpdate {
  size_t element_size = 1;
  ElementType index_type = ElementType::kInt32;
  Shape whole, part;
};

void RunReference(const Rearrangement& layer, const Operands& operands);
void RunReference(const AxisMapping& layer, const Operands& operands);
void RunReference(const Gathering& layer, const Operands& operands);
void RunReference(const ElementGathering& layer, const Operands& operands);
void RunReference(const SliceReplacement& layer, const Operands& operands);
void RunReference(const GatheringNd& layer, const Operands& operands);
void RunReference(const ScatteringNd& layer, const Operands& operands);
void RunReference(const SliceUpdate& layer, const Operands& operands);

}  // namespace bittrue
