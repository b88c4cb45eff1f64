#include "formats/ethosu/payload.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace bittrue::ethosu {
namespace {

enum DriverAction { kConfiguration = 1, kStream = 2, kNoAction = 5 };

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

void TakeForU65(Npu& npu, Payload& payload) {
  npu.product = Product::kU65;
  payload.misnames_product = true;
}

void ReadConfiguration(ByteSpan bytes, size_t offset, Payload& payload) {
  const uint32_t config = WordAt(bytes, offset);
  const uint32_t version = WordAt(bytes, offset + 4);
  const uint32_t product = config >> 28;
  if (product > 2) Refuse("the Ethos-U product {} is not supported", product);
  if ((config >> 27) % 2 != 0) Refuse("a stream for a custom DMA is not supported");
  // Early payloads leave the size of SHRAM out, and it follows from the rest anyway.
  Npu named{static_cast<Product>(product), 1 << (config & 15)};
  if (named.product == Product::kU55 && named.macs == 512) TakeForU65(named, payload);
  const std::string name = named.name();
  const auto found = std::ranges::find(AllNpus(), name, &Npu::name);
  Require(found != AllNpus().end(), "there is no {}", name);
  const Npu& npu = payload.npu = *found;
  if (npu.is_u85()) payload.ports = {1 << (config >> 8 & 3), 1 << (config >> 10 & 1)};
  const uint32_t stream_version = (config >> 4) & 15;
  if (stream_version != (npu.is_u85() ? 1 : 0))
    Refuse("version {} of the command stream of {} is not supported", stream_version, npu.name());
  payload.architecture =
      fmt::format("{}.{}.{}", version >> 28, (version >> 20) & 255, (version >> 16) & 15);
  // Streams of early 2020 call themselves 0.169, and behave as 1.0.
  if (npu.is_u85() ? version >> 28 != 2 : version >> 28 > 1) {
    Refuse("the architecture {} of {} is not supported", payload.architecture, npu.name());
  }
}

// The driver goes on to the payload's end, so what follows the stream counts too.
void ReadActions(ByteSpan bytes, Payload& payload, bool to_the_end) {
  std::optional<ByteSpan> stream;
  for (size_t offset = 4; !stream || (to_the_end && offset < bytes.size()); offset += 4) {
    const uint32_t word = WordAt(bytes, offset);
    if ((word & 255) == kConfiguration) {
      if (stream) Refuse("a configuration after the command stream is not supported");
      ReadConfiguration(bytes, offset + 4, payload);
      offset += 8;
    } else if ((word & 255) == kStream) {
      const uint64_t words = ((word >> 8) & 255) << 16 | word >> 16;
      if (stream) Refuse("a driver payload with a second command stream is not supported");
      Require((offset + 4) % 16 == 0,
              "the command stream starts at byte {} of the payload, and the driver needs a "
              "multiple of 16",
              offset + 4);
      stream = payload.stream = StreamAt(bytes, offset + 4, offset + 4 + 4 * words);
      offset += 4 * words;
    } else {
      Require((word & 255) == kNoAction, "expected driver action 1, 2 or 5 at byte {}, found {}",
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

// Its architecture is empty if it names no NPU.
Payload ReadAnyPayload(ByteSpan bytes, bool to_the_end = true) {
  Require(IsPayload(bytes),
          "expected a driver payload that starts with COP1 or COP2, found other bytes");
  Payload payload{std::string(AsText(bytes).substr(0, 4))};
  payload.format == "COP1" ? ReadActions(bytes, payload, to_the_end) : ReadEntry(bytes, payload);
  // Only U65 has PARALLEL_MODE, with which Vela starts its streams.
  constexpr uint16_t kParallelMode = 0x123;
  if (payload.npu.product == Product::kU55 && payload.npu.macs == 256 &&
      payload.stream.size() >= 4 && LoadAt<uint16_t>(payload.stream.data()) == kParallelMode)
    TakeForU65(payload.npu, payload);
  return payload;
}

}  // namespace

std::string Npu::name() const {
  return fmt::format("ethos-u{}-{}", product == Product::kU55 ? 55 : is_u85() ? 85 : 65, macs);
}

std::span<const Npu> AllNpus() {
  using enum Product;
  static constexpr std::array<Npu, 11> kAll = {{{kU55, 32, 16},
                                                {kU55, 64, 16},
                                                {kU55, 128, 24},
                                                {kU55, 256, 48},
                                                {kU65, 256, 48},
                                                {kU65, 512, 48},
                                                {kU85, 128, 0},
                                                {kU85, 256, 0},
                                                {kU85, 512, 0},
                                                {kU85, 1024, 0},
                                                {kU85, 2048, 0}}};
  return kAll;
}

Npu FindNpu(std::string_view name) {
  std::vector<std::string> names;
  for (const Npu& npu : AllNpus()) {
    if (npu.name() == Lowercase(name) || npu.name() == "ethos-" + Lowercase(name)) return npu;
    names.push_back(npu.name());
  }
  Fail("expected one of the NPUs {}, found '{}'", Join(names, ", "), Printable(name));
}

AxiPorts PortsOf(const Npu& npu) {
  if (!npu.is_u85()) return {};
  return {npu.macs == 2048 ? 4 : 2, npu.macs >= 1024 ? 2 : 1};
}

bool IsPayload(ByteSpan bytes) {
  return AsText(bytes).starts_with("COP1") || AsText(bytes).starts_with("COP2");
}

Payload ReadPayload(ByteSpan bytes) {
  Payload payload = ReadAnyPayload(bytes);
  Require(!payload.architecture.empty(),
          "the driver payload names no NPU before its stream; say which it is for with --npu");
  return payload;
}

size_t PayloadSize(ByteSpan bytes) {
  try {
    const ByteSpan stream = ReadAnyPayload(bytes, false).stream;
    return stream.empty() ? 0 : stream.data() + stream.size() - bytes.data();
  } catch (const Error&) {
    return 0;
  }
}

Bytes PayloadFor(const Npu& npu, ByteSpan bytes) {
  const Payload given = IsPayload(bytes) ? ReadAnyPayload(bytes) : Payload{.stream = bytes};
  if (!given.architecture.empty()) {
    Require(given.npu == npu, "its stream is for {}, but --npu says {}", given.npu.name(),
            npu.name());
    return ToBytes(bytes);
  }
  const auto words = static_cast<uint32_t>(given.stream.size() / 4);
  Require(given.stream.size() % 4 == 0 && given.stream.size() < 1 << 26,
          "expected commands of 4 bytes each, and fewer than 2^24, found {} bytes",
          given.stream.size());
  const auto log2 = [](int count) { return std::bit_width(static_cast<uint32_t>(count / 2)); };
  const AxiPorts ports = PortsOf(npu);
  const uint32_t buffers = npu.is_u85()
                               ? 1 << 4 | log2(ports.sram) << 8 | log2(ports.external) << 10 |
                                     log2(std::min(npu.macs / 256, 4)) << 12
                               : npu.shram_kib * npu.cores() << 8;
  const std::vector<uint32_t> header = {
      LoadAt<uint32_t>("COP1"),
      kConfiguration | 1 << 20,
      static_cast<uint32_t>(npu.product) << 28 | buffers | log2(npu.macs),
      npu.is_u85() ? 0x2000'0000U : 0x1006'0000U,  // The architectures 2.0.0 and 1.0.6.
      kNoAction,
      kNoAction,
      kNoAction,
      kStream | (words >> 16) << 8 | words << 16};
  Bytes payload = ToBytes(AsBytes(header));
  payload.insert(payload.end(), given.stream.begin(), given.stream.end());
  return payload;
}

}  // namespace bittrue::ethosu
