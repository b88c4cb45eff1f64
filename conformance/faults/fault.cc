#include "conformance/faults/fault.h"

#include <algorithm>
#include <cstring>

#include "conformance/faults/lists.h"

namespace bittrue {

const std::vector<Fault>& Faults() {
  static const std::vector<Fault> kFaults = [] {
    std::vector<Fault> list;
    for (const auto add : {ListRoundings, ListInputFaults, ListWindowFaults, ListOperationFaults,
                           ListStageFaults, ListProductFaults, ListOutputFaults})
      add(list);
    std::ranges::stable_sort(list, {}, &Fault::rarity);
    return list;
  }();
  return kFaults;
}

const Fault& FindFault(std::string_view id) { return *std::ranges::find(Faults(), id, &Fault::id); }

Fault OnConvolution(std::string id, std::string summary,
                    std::function<bool(Convolution&, AlteredLayer&)> alter) {
  return OnLayer(std::move(id), std::move(summary),
                 [alter = std::move(alter)](AlteredLayer& layer) {
                   return layer.convolution() != nullptr && alter(*layer.convolution(), layer);
                 });
}

Fault OnValues(std::string id, std::string summary, std::function<int64_t(int64_t)> change) {
  const auto alter = [change = std::move(change)](AlteredLayer& layer) {
    const ElementType type = layer.output.type;
    layer.alter_output = [change, type](const LayerFrame&, Bytes& bytes) {
      for (size_t i = 0; i < bytes.size() / SizeOf(type); ++i)
        StoreInteger(type, bytes.data(), i, change(LoadInteger(type, bytes.data(), i)));
    };
    return SizeOf(type) <= 2 && type != ElementType::kBool;
  };
  return {std::move(id), std::move(summary), Fault::Kind::kOutput, alter};
}

void Rearrange(AlteredLayer& layer, std::function<int64_t(int64_t)> source) {
  layer.alter_output = [source = std::move(source), size = SizeOf(layer.output.type)](
                           const LayerFrame&, Bytes& bytes) {
    const Bytes right = bytes;
    for (size_t i = 0; i < bytes.size() / size; ++i)
      std::memcpy(&bytes[i * size], &right[source(static_cast<int64_t>(i)) * size], size);
  };
}

Fault FillFault(uint8_t byte, size_t first, size_t end) {
  return {"buffer-unwritten",
          end == SIZE_MAX && first == 0 ? fmt::format("the whole output holds 0x{:02X}", byte)
          : end == SIZE_MAX
              ? fmt::format("the output holds 0x{:02X} from byte {} on", byte, first)
              : fmt::format("bytes {} to {} of the output hold 0x{:02X}", first, end - 1, byte),
          Fault::Kind::kOutput, [=](AlteredLayer& layer) {
            layer.alter_output = [=](const LayerFrame&, Bytes& bytes) {
              std::fill(bytes.data() + first, bytes.data() + std::min(end, bytes.size()), byte);
            };
            return first < layer.output.bytes();
          }};
}

Fault BitFault(size_t byte, int bit) {
  return {"bit-flip", fmt::format("bit {} of byte {} of the output is inverted", bit, byte),
          Fault::Kind::kOutput, [=](AlteredLayer& layer) {
            layer.alter_output = [=](const LayerFrame&, Bytes& bytes) { bytes[byte] ^= 1 << bit; };
            return byte < layer.output.bytes();
          }};
}

Fault ValuesFault(std::string id, std::string summary, Bytes values) {
  return {std::move(id), std::move(summary), Fault::Kind::kOutput,
          [kept = std::make_shared<const Bytes>(std::move(values))](AlteredLayer& layer) {
            layer.alter_output = [kept](const LayerFrame&, Bytes& bytes) { bytes = *kept; };
            return true;
          }};
}

}  // namespace bittrue
