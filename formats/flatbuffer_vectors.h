// FlatBuffers leaves an empty vector out, and does not verify the alignment of its elements.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include "base/bytes.h"

namespace bittrue {

template <class T>
uint32_t Length(const flatbuffers::Vector<T>* vector) {
  return vector == nullptr ? 0 : vector->size();
}

template <class T>
std::vector<T> Values(const flatbuffers::Vector<T>* vector) {
  std::vector<T> values(Length(vector));
  for (size_t i = 0; i < values.size(); ++i) values[i] = LoadAt<T>(vector->Data(), i);
  return values;
}

// Data may lie behind a FlatBuffer, past the 2 GiB that it can address.
inline flatbuffers::Verifier VerifierOf(ByteSpan file) {
  return {file.data(), std::min<size_t>(file.size(), INT32_MAX - 1)};
}

}  // namespace bittrue
