// What the Ethos-U driver is given: the NPU that the stream was made for, and the stream.
#pragma once

#include <span>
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

std::span<const Npu> AllNpus();
// By its name in any letter case, with or without "ethos-".
Npu FindNpu(std::string_view name);

// Of U85. The driver refuses a stream whose counts differ from the NPU's.
struct AxiPorts {
  int sram = 0, external = 0;

  bool operator==(const AxiPorts&) const = default;
};

AxiPorts PortsOf(const Npu& npu);

struct Payload {
  std::string format;        // COP1 or COP2
  std::string architecture;  // "1.0.6"
  Npu npu;
  AxiPorts ports;
  bool misnames_product = false;  // It calls a U65 a U55, as Vela did up to 3.2.
  bool separate_io = false;       // All inputs are in region 3, and all outputs in region 4.
  ByteSpan stream;
};

bool IsPayload(ByteSpan bytes);
Payload ReadPayload(ByteSpan bytes);

// Up to the end of its stream, for a payload that other bytes follow. 0 if it is none.
size_t PayloadSize(ByteSpan bytes);

// A payload for `npu`, from one that names no NPU or from bare commands. One that names this NPU
// stays as it is.
Bytes PayloadFor(const Npu& npu, ByteSpan bytes);

}  // namespace bittrue::ethosu
