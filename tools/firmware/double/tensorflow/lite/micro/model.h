// Just enough of FlatBuffers to walk a trusted .tflite file.
#pragma once

#include <cstring>

#include "micro_op_resolver.h"

namespace tflite {

class Table {
 public:
  // `offset` is the place of the offset that leads to it.
  explicit Table(const void* offset) : start_(Follow(offset)) {}

  template <typename T>
  T Scalar(int field) const {
    return Place(field) == nullptr ? T{} : Read<T>(Place(field));
  }
  const TfLiteIntArray* Vector(int field) const {
    if (Place(field) == nullptr) return nullptr;
    return static_cast<const TfLiteIntArray*>(static_cast<const void*>(Follow(Place(field))));
  }
  int Count(int field) const { return Vector(field) == nullptr ? 0 : Vector(field)->size; }
  Table Item(int field, int index) const { return Table(Follow(Place(field)) + 4 + 4 * index); }
  const char* Text(int field) const { return Follow(Place(field)) + 4; }

 private:
  template <typename T>
  static T Read(const void* place) {
    T value;
    std::memcpy(&value, place, sizeof value);
    return value;
  }
  static const char* Follow(const void* offset) {
    return static_cast<const char*>(offset) + Read<uint32_t>(offset);
  }
  const char* Place(int field) const {
    const char* fields = start_ - Read<int32_t>(start_);
    const int entry = 4 + 2 * field;
    const int offset = entry < Read<uint16_t>(fields) ? Read<uint16_t>(fields + entry) : 0;
    return offset == 0 ? nullptr : start_ + offset;
  }

  const char* start_;
};

// The fields of the tables, in the order of formats/tflite/schema.fbs.
enum ModelField { kCodes = 1, kSubgraphs };
enum CodeField { kSmallCode, kCustomName, kCode = 3 };
enum SubgraphField { kTensors, kInputs, kOutputs, kOperators };
enum TensorField { kShape, kType };
enum OperatorField { kCodeIndex, kOperands, kResults };

struct Model;
inline const Model* GetModel(const void* file) { return static_cast<const Model*>(file); }

}  // namespace tflite
