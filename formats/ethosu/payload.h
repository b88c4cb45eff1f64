// What the Ethos-U driver is given: the NPU that the stream was made for, and the stream.
#pragma once

#include <string>

#include "base/bytes.h"

namespace bittrue::ethosu {

enum class Product { kU55, kU65, kU85 };

struct Npu {
  Product product = Product::kU55;
  int macs = 128;      // Per cycle, over all cores.
  int shram_kib = 24;  // Per core. Not on U85.

  bool is_u85() const { return product == Product::kU85; }
  int cores() const { return product == Product::kU65 && macs == 512 ? 2 : 1; }
  // "ethos-u55-128"
  std::string name() const;
  bool operator==(const Npu&) const = default;
};

struct Payload {
  std::string format;        // COP1 or COP2
  std::string architecture;  // "1.0.6"
  Npu npu;
  bool separate_io = false;  // All inputs are in region 3, and all outputs in region 4.
  ByteSpan stream;
};

Payload ReadPayload(ByteSpan bytes);

}  // namespace bittrue::ethosu
