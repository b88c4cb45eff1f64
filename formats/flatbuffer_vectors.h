// FlatBuffers leaves an empty vector out, and does not verify the alignment of its elements.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include "base/bytes.h"
#include "base/error.h"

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

inline ByteSpan SpanOf(const flatbuffers::Vector<uint8_t>* bytes) {
  return bytes == nullptr ? ByteSpan() : ByteSpan(bytes->data(), bytes->size());
}

inline ByteSpan CheckedPart(ByteSpan bytes, uint64_t offset, uint64_t size) {
  Require(offset <= bytes.size() && size <= bytes.size() - offset,
          "expected {} bytes at offset {}, but the data ends at {}: it is truncated", size, offset,
          bytes.size());
  return bytes.subspan(offset, size);
}

// Data may lie behind a FlatBuffer, past the 2 GiB that it can address.
inline flatbuffers::Verifier VerifierOf(ByteSpan file) {
  return {file.data(), std::min<size_t>(file.size(), INT32_MAX - 1)};
}

// A FlatBuffer does not state its size. This is the least with which it verifies, or 0.
inline size_t VerifiedSize(ByteSpan bytes, bool (*verify)(flatbuffers::Verifier&)) {
  const auto verifies = [&](size_t size) {
    flatbuffers::Verifier verifier = VerifierOf(bytes.first(size));
    return verify(verifier);
  };
  size_t enough = bytes.size();
  if (!verifies(enough)) return 0;
  for (size_t too_few = 8; too_few + 1 < enough;) {
    const size_t middle = (too_few + enough) / 2;
    (verifies(middle) ? enough : too_few) = middle;
  }
  return std::min(RoundUp<size_t>(enough, 4), bytes.size());
}

}  // namespace bittrue
