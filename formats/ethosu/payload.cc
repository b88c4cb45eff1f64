#include "formats/ethosu/payload.h"

#include <array>
#include <optional>

#include "base/error.h"
#include "base/files.h"

namespace bittrue::ethosu {
namespace {

uint32_t WordAt(ByteSpan bytes, size_t offset) {
  Require(offset + 4 <= bytes.size(),
          "expected a word at byte {} of the driver payload, which has {}", offset, bytes.size());
  return LoadAt<uint32_t>(&bytes[offset]);
}

ByteSpan StreamAt(ByteSpan bytes, uint64_t first, uint64_t end) {
  Require(first <= end && end <= bytes.size(),
          "expected a command stream from byte {} to {}, but the driver payload has {}", first, end,
          bytes.size());
  return bytes.subspan(first, end - first);
}

void ReadConfiguration(ByteSpan bytes, size_t offset, Payload& payload) {
  const uint32_t config = WordAt(bytes, offset);
  const uint32_t version = WordAt(bytes, offset + 4);
  const uint32_t product = config >> 28;
  if (product > 2) Refuse("the Ethos-U product {} is not supported", product);
  if ((config >> 27) % 2 != 0) Refuse("a stream for a custom DMA is not supported");
  Npu& npu = payload.npu = {static_cast<Product>(product), 1 << (config & 15)};
  constexpr std::array<std::array<int, 2>, 3> kSizes = {{{32, 256}, {256, 512}, {128, 2048}}};
  Require(npu.macs >= kSizes[product][0] && npu.macs <= kSizes[product][1], "there is no {}",
          npu.name());
  const uint32_t stream_version = (config >> 4) & 15;
  if (stream_version != (npu.is_u85() ? 1 : 0))
    Refuse("version {} of the command stream of {} is not supported", stream_version, npu.name());
  // Early payloads leave the size out, and it follows from the configuration anyway.
  npu.shram_kib = npu.is_u85() ? 0 : npu.macs <= 64 ? 16 : npu.macs == 128 ? 24 : 48;
  payload.architecture =
      fmt::format("{}.{}.{}", version >> 28, (version >> 20) & 255, (version >> 16) & 15);
  // Streams of early 2020 call themselves 0.169, and behave as 1.0.
  if (npu.is_u85() ? version >> 28 != 2 : version >> 28 > 1) {
    Refuse("the architecture {} of {} is not supported", payload.architecture, npu.name());
  }
}

// The driver goes on to the payload's end, so what follows the stream counts too.
void ReadActions(ByteSpan bytes, Payload& payload) {
  enum Action { kConfiguration = 1, kStream = 2, kPadding = 5 };
  std::optional<ByteSpan> stream;
  for (size_t offset = 4; !stream || offset < bytes.size(); offset += 4) {
    const uint32_t word = WordAt(bytes, offset);
    if ((word & 255) == kConfiguration) {
      if (stream) Refuse("a configuration after the command stream is not supported");
      ReadConfiguration(bytes, offset + 4, payload);
      offset += 8;
    } else if ((word & 255) == kStream) {
      Require(!payload.architecture.empty(), "the driver payload names no NPU before its stream");
      const uint64_t words = ((word >> 8) & 255) << 16 | word >> 16;
      if (stream) Refuse("a driver payload with a second command stream is not supported");
      Require((offset + 4) % 16 == 0,
              "the command stream starts at byte {} of the payload, and the driver needs a "
              "multiple of 16",
              offset + 4);
      stream = payload.stream = StreamAt(bytes, offset + 4, offset + 4 + 4 * words);
      offset += 4 * words;
    } else {
      Require((word & 255) == kPadding, "expected driver action 1, 2 or 5 at byte {}, found {}",
              offset, word & 255);
    }
  }
}

void ReadEntry(ByteSpan bytes, Payload& payload) {
  if (WordAt(bytes, 4) != 1) Refuse("only version 1.0 of COP2 is supported");
  Require(WordAt(bytes, 16) == 1 && WordAt(bytes, 28) == LoadAt<uint32_t>("VEUM"),
          "expected a command stream as the first COP2 entry");
  ReadConfiguration(bytes, 40, payload);
  const uint32_t addressing = WordAt(bytes, 48);
  if (addressing != 1 && addressing != 2)
    Refuse("the COP2 addressing mode {} is not supported", addressing);
  payload.separate_io = addressing == 2;
  payload.stream =
      StreamAt(bytes, uint64_t{28} + WordAt(bytes, 24), uint64_t{24} + WordAt(bytes, 20));
}

}  // namespace

std::string Npu::name() const {
  return fmt::format("ethos-u{}-{}", product == Product::kU55 ? 55 : is_u85() ? 85 : 65, macs);
}

Payload ReadPayload(ByteSpan bytes) {
  Payload payload{std::string(AsText(bytes).substr(0, 4))};
  Require(payload.format == "COP1" || payload.format == "COP2",
          "expected a driver payload that starts with COP1 or COP2, found other bytes");
  payload.format == "COP1" ? ReadActions(bytes, payload) : ReadEntry(bytes, payload);
  return payload;
}

}  // namespace bittrue::ethosu
