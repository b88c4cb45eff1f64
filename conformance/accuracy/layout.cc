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

Layout LayoutByShapes(const ProgramTensor& tensor, const Program& other, TensorId partner) {
  const Shape& shape = tensor.info.shape;
  const Shape& theirs = other.info(partner).shape;
  if (shape.size() == 4 && shape != theirs &&
      theirs == Shape{shape[0], shape[3], shape[1], shape[2]} && tensor.channel_axis == -1)
    return {ElementCount(shape, 1, 3), shape[3]};
  if (other.channels_first || tensor.channel_axis != -3 || shape.size() < 3 || theirs.empty())
    return {};
  const int channels = shape[shape.size() - 3];
  if (theirs.back() != channels) return {};
  return {channels, ElementCount(shape, shape.size() - 2, shape.size())};
}

}  // namespace bittrue::accuracy
