// The inputs and outputs of one subgraph, <S>_tidl_io_1.bin. It has no version: its size tells.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "formats/c7x/net.h"

namespace bittrue::c7x {

struct Buffer {
  std::string name;
  Tensor tensor;  // Its dimensions keep their meaning in either layout.
  bool channels_last = false;
  int channel_pitch = 0;  // It may be less than a padded plane: neighbours can share their pads.
  std::array<int, 4> pads{};  // Left, top, right, bottom.
  int extra_channels = 0;
};

struct Descriptor {
  size_t bytes = 0;
  int input_count = 0, output_count = 0;
  std::vector<Buffer> inputs, outputs;  // Empty for an unknown layout.
};

// Whether some release writes descriptors of this size.
bool IsDescriptorSize(size_t bytes);

Descriptor ReadDescriptor(ByteSpan file);

}  // namespace bittrue::c7x
