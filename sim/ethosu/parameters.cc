#include "sim/ethosu/parameters.h"

#include "base/error.h"

namespace bittrue::ethosu {
namespace {

constexpr size_t kRecordBytes = 10;

// A signed bias, an unsigned multiplier, then a shift. How many bytes each has varies.
void ReadRecord(const uint8_t* record, const Npu& npu, int accumulator_bits, int64_t& bias,
                Scale& scale) {
  const int bias_bytes = !npu.is_u85() ? 5 : accumulator_bits == 32 ? 4 : 6;
  const int multiplier_bytes = bias_bytes == 6 ? 2 : 4;
  const int unused = 64 - 8 * bias_bytes;
  bias = (LoadAt<int64_t>(record) << unused) >> unused;
  scale.multiplier = multiplier_bytes == 2 ? LoadAt<uint16_t>(record + bias_bytes)
                                           : LoadAt<uint32_t>(record + bias_bytes);
  scale.shift = record[bias_bytes + multiplier_bytes] & 63;
}

// Two cores take the channels in turn, each from a stream of its own.
void LoadRecords(Operation& op, const Npu& npu, const ParameterLoader::Reader& read,
                 std::vector<Hazard>& hazards) {
  const int streams = static_cast<int>(op.scale_streams.size());
  op.bias.resize(op.depth);
  op.scales.resize(op.depth, op.scales[0]);
  for (int stream = 0; stream < streams; ++stream) {
    const Extent& extent = op.scale_streams[stream];
    const size_t wanted = DivideUp(op.depth - stream, streams) * kRecordBytes;
    if (std::cmp_less(extent.bytes, wanted)) {
      hazards.push_back(
          {"scale_stream_length",
           fmt::format(
               "{} needs {} bytes of scale records, but the command at offset {} gives it {}",
               op.Describe(), wanted, extent.set_at, extent.bytes),
           op.offset, extent.set_at});
    }
    Bytes records = read(extent);
    records.resize(wanted);
    for (int channel = stream; channel < op.depth; channel += streams) {
      ReadRecord(&records[channel / streams * kRecordBytes], npu, op.accumulator_bits,
                 op.bias[channel], op.scales[channel]);
    }
  }
}

}  // namespace

void ParameterLoader::Load(Operation& op, const Npu& npu, const Reader& read,
                           std::vector<Hazard>& hazards) {
  if (op.activation.table_extent) {
    op.activation.table = read(*op.activation.table_extent);
    op.activation.table.resize(op.activation.table_extent->bytes);
  }
  if (!op.scale_streams.empty()) LoadRecords(op, npu, read, hazards);
  if (op.weight_streams.empty()) return;

  std::vector<Bytes> streams(op.weight_streams.size());
  std::transform(op.weight_streams.begin(), op.weight_streams.end(), streams.begin(), read);
  auto& [key, weights] = *decoded_.try_emplace({op.layout, std::move(streams)}).first;
  if (!weights)
    weights = std::make_shared<const Weights>(
        ReadWeights({key.second.begin(), key.second.end()}, op.layout, npu));
  op.weights = weights;
  if (weights->fault.empty()) return;
  const int64_t set_at = op.weight_streams[0].set_at;
  hazards.push_back({"weight_stream_length",
                     fmt::format("{}: the weight stream that the command at offset {} gives it {}. "
                                 "This is a fault of the compiler, or a damaged file",
                                 op.Describe(), set_at, weights->fault),
                     op.offset, set_at});
}

}  // namespace bittrue::ethosu
