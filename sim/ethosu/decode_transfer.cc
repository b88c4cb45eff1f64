#include "base/error.h"
#include "base/limits.h"
#include "sim/ethosu/decode.h"

namespace bittrue::ethosu {
namespace {

Transfer::End DecodeEnd(Registers& r, Code region, Code address, Code strides, int dimensions) {
  const Command command = r.Read(region);
  Transfer::End end{command.Get(field::kInternal) != 0 ? r.TableRegion() : r.RegionAt(region),
                    r.Read(address).wide()};
  end.indexed = r.npu().is_u85() && command.Get(field::kIndexed) != 0;
  if (dimensions >= 1 || end.indexed) end.column_stride = r.Stride(strides);
  if (dimensions == 2) end.row_stride = r.Stride(strides + 1);
  return end;
}

}  // namespace

void DecodeTransfer(Registers& r, Operation& op) {
  const int dimensions = r.Value(code::kDmaSourceRegion, field::kDimensions);
  if (!r.npu().is_u85() && dimensions + r.Value(code::kDmaTargetRegion, field::kDimensions) > 0) {
    Refuse("a DMA transfer of more than one dimension is not supported on {}", r.npu().name());
  }
  Transfer& transfer = op.transfer;
  transfer.source =
      DecodeEnd(r, code::kDmaSourceRegion, code::kDmaSource, code::kDmaSourceStride0, dimensions);
  transfer.target =
      DecodeEnd(r, code::kDmaTargetRegion, code::kDmaTarget, code::kDmaTargetStride0, dimensions);
  transfer.target.region = Writable(transfer.target.region);
  transfer.bytes = r.Read(code::kDmaLength).wide();
  if (dimensions >= 1) transfer.columns = r.Value(code::kDmaSize0);
  if (dimensions == 2) transfer.rows = r.Value(code::kDmaSize1);
  const auto product = [](int64_t a, int64_t b) {
    return static_cast<double>(std::max<int64_t>(a, 1)) *
           static_cast<double>(std::max<int64_t>(b, 1));
  };
  limits::kTensorElements.Check(product(transfer.bytes, int64_t{transfer.rows} * transfer.columns),
                                "the transfer");
  if (!transfer.source.indexed && !transfer.target.indexed) return;

  transfer.largest_index = r.Read(code::kDmaIndexMax).data & INT32_MAX;
  const int64_t stride =
      std::abs((transfer.source.indexed ? transfer.source : transfer.target).column_stride);
  limits::kTensorElements.Check(product(transfer.largest_index, stride),
                                "a table with the largest index {}", transfer.largest_index);
  FeatureMap indices =
      FeatureMap::Dense(r.RegionAt(code::kDmaIndexRegion), r.Read(code::kDmaIndex).wide(),
                        ElementType::kInt32, transfer.rows, transfer.columns, 1);
  if (dimensions == 2) indices.stride_y += r.Stride(code::kDmaIndexSkip);
  transfer.indices = indices;
}

}  // namespace bittrue::ethosu
