#include "layers/movement.h"

#include <algorithm>

#include "base/error.h"
#include "layers/reference/wrapping.h"

namespace bittrue {
namespace {

template <class Action>
void VisitSize(size_t element_size, Action action) {
  if (element_size == 1) return action(uint8_t{});
  if (element_size == 2) return action(uint16_t{});
  if (element_size == 4) return action(uint32_t{});
  return action(uint64_t{});
}

template <class T>
void CopyBlock(const Walk& walk, const T* from, T* to) {
  if (walk.run_strides()[0] == 1 && walk.run_strides()[1] == 1) {
    walk.ForEachRun([=, length = walk.run_length()](int64_t, const Walk::Offsets& at) {
      std::copy_n(from + at[0], length, to + at[1]);
    });
  } else {
    walk.ForEach([=](int64_t, const Walk::Offsets& at) { to[at[1]] = from[at[0]]; });
  }
}

// Writes the part of the output under one position of the earlier axes. Returns its end.
uint8_t* MapAxis(const AxisMapping& layer, size_t axis, const uint8_t* from, uint8_t* to) {
  const size_t slice = ElementCount(layer.input, axis, layer.input.size()) * layer.element_size;
  if (axis == layer.sources.size()) return std::copy_n(from, slice, to);
  for (const int source : layer.sources[axis]) {
    to = MapAxis(layer, axis + 1, from + source * (slice / layer.input[axis]), to);
  }
  return to;
}

int64_t CheckedIndex(ElementType type, const void* indices, int64_t position, int64_t length,
                     bool counts_back) {
  const int64_t index = LoadInteger(type, indices, position), lowest = counts_back ? -length : 0;
  Require(index >= lowest && index < length, "expected an index from {} to {}, found {}", lowest,
          length - 1, index);
  return index < 0 ? index + length : index;
}

int64_t SliceStart(const SliceIndices& indices, const void* data, int64_t tuple) {
  int64_t position = tuple * std::ssize(indices.leading);
  int64_t slice = 0;
  for (const int length : indices.leading) {
    slice =
        slice * length + CheckedIndex(indices.type, data, position++, length, indices.counts_back);
  }
  return slice * indices.slice;
}

}  // namespace

void Rearrangement::Add(const Shape& extents, const View& from, const View& to) {
  if (ElementCount(extents) == 0) return;
  copies.push_back({from.operand, to.operand, from.offset, to.offset,
                    Walk(extents, {from.strides, to.strides})});
}

std::pair<Shape, std::vector<int64_t>> Permuted(const Shape& source,
                                                const std::vector<int>& order) {
  std::pair<Shape, std::vector<int64_t>> view;
  for (const int axis : order) {
    view.first.push_back(source[axis]);
    view.second.push_back(Strides(source)[axis]);
  }
  return view;
}

Rearrangement DenseCopy(size_t element_size, const Shape& extents, const View& from) {
  Rearrangement layer{element_size};
  layer.Add(extents, from, {0, 0, Strides(extents)});
  return layer;
}

Rearrangement PlainCopy(size_t bytes) {
  // Two axes, since a tensor's bytes may not fit an int.
  const int unit = bytes % 8 == 0 ? 8 : bytes % 4 == 0 ? 4 : 1;
  return DenseCopy(1, {static_cast<int>(bytes / unit), unit}, {0, 0, {unit, 1}});
}

void RunReference(const Rearrangement& layer, const Operands& operands) {
  VisitSize(layer.element_size, [&]<class T>(T) {
    if (layer.fill_count > 0) {
      const void* fill =
          layer.fill_input < 0 ? layer.fill.data() : operands.inputs[layer.fill_input];
      std::fill_n(operands.Output<T>(), layer.fill_count, LoadAt<T>(fill));
    }
    for (const Rearrangement::Copy& copy : layer.copies) {
      CopyBlock(copy.walk, operands.Input<T>(copy.input) + copy.from,
                operands.Output<T>(copy.output) + copy.to);
    }
  });
}

void RunReference(const AxisMapping& layer, const Operands& operands) {
  MapAxis(layer, 0, operands.Input<uint8_t>(), operands.Output<uint8_t>());
}

void RunReference(const Gathering& layer, const Operands& operands) {
  auto* output = operands.Output<uint8_t>();
  for (int64_t line = 0; line < layer.batches * layer.outer; ++line) {
    for (int64_t i = 0; i < layer.count; ++i) {
      const int64_t index =
          CheckedIndex(layer.index_type, operands.inputs[1], line / layer.outer * layer.count + i,
                       layer.length, layer.counts_back);
      const size_t start = (line * layer.length + index) * layer.slice_bytes;
      output = std::copy_n(operands.Input<uint8_t>() + start, layer.slice_bytes, output);
    }
  }
}

void RunReference(const ElementGathering& layer, const Operands& operands) {
  VisitSize(layer.element_size, [&]<class T>(T) {
    layer.walk.ForEach([&](int64_t i, const Walk::Offsets& at) {
      const int64_t index =
          CheckedIndex(layer.index_type, operands.inputs[1], i, layer.length, true);
      operands.Output<T>()[i] = operands.Input<T>()[at[0] + index * layer.stride];
    });
  });
}

void RunReference(const SliceReplacement& layer, const Operands& operands) {
  const SliceIndices& indices = layer.indices;
  const size_t slice_bytes = indices.slice * layer.element_size;
  auto* output = operands.Output<uint8_t>();
  std::copy_n(operands.Input<uint8_t>(), ElementCount(indices.leading) * slice_bytes, output);
  for (int64_t tuple = 0; tuple < indices.count; ++tuple) {
    std::copy_n(operands.Input<uint8_t>(2) + tuple * slice_bytes, slice_bytes,
                output + SliceStart(indices, operands.inputs[1], tuple) * layer.element_size);
  }
}

void RunReference(const GatheringNd& layer, const Operands& operands) {
  auto* output = operands.Output<uint8_t>();
  for (int64_t tuple = 0; tuple < layer.indices.count; ++tuple) {
    const size_t start = SliceStart(layer.indices, operands.inputs[1], tuple) * layer.element_size;
    output = std::copy_n(operands.Input<uint8_t>() + start,
                         layer.indices.slice * layer.element_size, output);
  }
}

void RunReference(const ScatteringNd& layer, const Operands& operands) {
  const SliceIndices& indices = layer.indices;
  VisitType(layer.type, [&]<class T>(T) {
    std::fill_n(operands.Output<T>(), ElementCount(indices.leading) * indices.slice, T{0});
    for (int64_t tuple = 0; tuple < indices.count; ++tuple) {
      T* target = operands.Output<T>() + SliceStart(indices, operands.inputs[0], tuple);
      for (int64_t i = 0; i < indices.slice; ++i) {
        target[i] = WrappingAdd(target[i], operands.Input<T>(1)[tuple * indices.slice + i]);
        if (layer.type == ElementType::kBool) target[i] = std::min(target[i], T{1});
      }
    }
  });
}

void RunReference(const SliceUpdate& layer, const Operands& operands) {
  const std::vector<int64_t> strides = Strides(layer.whole);
  int64_t corner = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const Range fits{0, layer.whole[axis] - layer.part[axis]};
    corner += fits.Clamp(LoadInteger(layer.index_type, operands.inputs[2], axis)) * strides[axis];
  }
  Rearrangement copies;
  copies.element_size = layer.element_size;
  copies.Add(layer.whole, {0, 0, strides}, {0, 0, strides});
  copies.Add(layer.part, {1, 0, Strides(layer.part)}, {0, corner, strides});
  RunReference(copies, operands);
}

}  // namespace bittrue
