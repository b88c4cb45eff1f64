// How the elements of a tensor lie, against those of its partner in another model.
#pragma once

#include "sim/program.h"

namespace bittrue::accuracy {

// Each item of a batch is [channels][plane] in the tensor, and [plane][channels] in its partner.
struct Layout {
  int64_t channels = 1, plane = 1;

  bool is_same() const { return channels <= 1 || plane <= 1; }
  int64_t PartnerIndex(int64_t index) const {
    if (is_same()) return index;
    const int64_t cell = index % (channels * plane);
    return index - cell + cell % plane * channels + cell / plane;
  }
  Bytes ToPartner(ByteSpan values, ElementType type) const;
  Bytes FromPartner(ByteSpan values, ElementType type) const {
    return Layout{plane, channels}.ToPartner(values, type);
  }
};

// Turned if the tensor is planar and its channels are the partner's last axis, or the other way
// round.
Layout LayoutByShapes(const ProgramTensor& tensor, const Program& other, TensorId partner);

}  // namespace bittrue::accuracy
