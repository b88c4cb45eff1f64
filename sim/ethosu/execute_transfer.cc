#include "sim/ethosu/execute.h"

namespace bittrue::ethosu {

Routine MakeTransfer(const Operation& op) {
  const Transfer& transfer = op.transfer;
  const auto run = [&transfer](const Memory& memory, uint8_t* scratch, Workers*) {
    if (transfer.indices) Gather(*transfer.indices, memory, scratch);
    bool valid = true;
    for (int64_t i = 0; i < int64_t{transfer.rows} * transfer.columns; ++i) {
      const int64_t index = transfer.indices ? LoadAt<int32_t>(scratch, i) : 0;
      if (index < 0 || index > transfer.largest_index) {
        valid = false;
        continue;
      }
      const auto find = [&](const Transfer::End& end) {
        const int64_t offset = end.offset + i / transfer.columns * end.row_stride +
                               (end.indexed ? index : i % transfer.columns) * end.column_stride;
        return end.region.Holds(offset, transfer.bytes) ? memory.At(end.region.start + offset)
                                                        : nullptr;
      };
      const uint8_t* from = find(transfer.source);
      uint8_t* to = find(transfer.target);
      if (from != nullptr && to != nullptr) std::memmove(to, from, transfer.bytes);
    }
    return valid;
  };
  return {run, transfer.indices ? static_cast<size_t>(transfer.indices->bytes()) : 0,
          transfer.indices.has_value()};
}

}  // namespace bittrue::ethosu
