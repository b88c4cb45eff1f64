#include "conformance/accuracy/layout.h"

#include "layers/transposition.h"

namespace bittrue::accuracy {

Bytes Layout::ToPartner(ByteSpan values, ElementType type) const {
  if (is_same()) return ToBytes(values);
  const auto elements = static_cast<int64_t>(values.size() / SizeOf(type));
  Bytes turned(values.size());
  Transpose({elements / (channels * plane), channels, plane, SizeOf(type)}, values.data(),
            turned.data());
  return turned;
}

Layout LayoutByShapes(const ProgramTensor& tensor, const TensorInfo& partner) {
  const Shape& shape = tensor.info.shape;
  if (tensor.channel_axis != -3 || shape.size() < 3 || partner.shape.empty()) return {};
  const int channels = shape[shape.size() - 3];
  if (partner.shape.back() != channels) return {};
  return {channels, ElementCount(shape, shape.size() - 2, shape.size())};
}

}  // namespace bittrue::accuracy
