#include "sim/ethosu/decode.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/ethosu/commands.h"

namespace bittrue::ethosu {
namespace {

// No register holds the input's size: it follows from the output's and the padding.
WindowAxis DecodeAxis(Registers& r, int output, bool vertical) {
  using namespace field;
  const Command kernel = r.Read(code::kKernelStride);
  const int extent = r.Value(vertical ? code::kKernelHeight : code::kKernelWidth) + 1;
  WindowAxis axis{.output = output};
  axis.stride = 1 + kernel.Get(vertical ? kStrideY : kStrideX) +
                2 * kernel.Get(vertical ? kStrideYHigh : kStrideXHigh);
  axis.dilation = 1 + kernel.Get(vertical ? kDilationY : kDilationX);
  axis.taps = (extent - 1) / axis.dilation + 1;
  axis.padding = r.Value(vertical ? code::kPadTop : code::kPadLeft);
  const int after = r.Value(vertical ? code::kPadBottom : code::kPadRight);
  axis.input = std::max((output - 1) * axis.stride + extent - axis.padding - after, 0);
  return axis;
}

void DecodeWindow(Registers& r, Operation& op, bool all_channels) {
  op.window = {1, DecodeAxis(r, op.height, true), DecodeAxis(r, op.width, false)};
  op.upscale = r.Value(code::kUpscale, field::kUpscaleMode);
  const int factor = op.upscale == 0 ? 1 : 2;
  op.operands[0].map =
      r.Map(kIfm, DivideUp(op.window.y.input, factor), DivideUp(op.window.x.input, factor),
            all_channels ? r.Value(code::kIfmDepth) + 1 : op.depth);
}

void DecodeAccumulators(Registers& r, Operation& op) {
  enum Start { kZero, kPrevious, kFromIfm2 };
  const Command format = r.Read(code::kAccFormat);
  if (format.Get(field::kAccumulator) == 2) Refuse("float16 accumulators are not supported");
  op.accumulator_bits = format.Get(field::kAccumulator) == 0 ? 32 : r.npu().is_u85() ? 48 : 40;
  op.accumulator_set_at = format.offset;
  const int start = r.npu().is_u85() ? format.Get(field::kAccumulatorInput) : kZero;
  if (start == kPrevious)
    op.initial = InternalMap(kAccumulators, ElementType::kInt64, op.height, op.width, op.depth);
  if (start == kFromIfm2) op.initial = r.Map(kIfm2, op.height, op.width, op.depth);
}

// Scale records if the output asks for them, otherwise OFM_SCALE.
void DecodeScales(Registers& r, Operation& op) {
  if (SpaceOf(op.output.region.start) == kAccumulators) return;
  const bool global = r.Value(kOfm.precision, field::kGlobalScale) != 0;
  if (global || r.npu().is_u85()) {
    op.scales = {ReadScale(r, code::kOfmScale)};
  } else {
    op.scales[0].mode = ReadRounding(r, kOfm);
  }
  if (global) return;
  op.scale_streams = {r.ExtentAt(code::kScaleRegion, code::kScaleBase)};
  if (!r.npu().is_u85() && op.layout.streams == 2 && op.depth > 1) {
    op.scale_streams.push_back(r.ExtentAt(code::kScaleRegion, code::kScale1Base));
  }
}

void DecodeLayout(Registers& r, Operation& op, const FeatureMap& input) {
  const Npu& npu = r.npu();
  const Command kernel = r.Read(code::kKernelStride);
  const int limit = kernel.Get(field::kSmallSubKernel) != 0 ? 4 : 8;
  const Window& window = op.window;
  const bool depthwise = op.code == code::kDepthwise;
  WeightLayout& layout = op.layout = {op.depth,
                                      depthwise ? 1 : input.depth,
                                      window.y.taps,
                                      window.x.taps,
                                      window.y.stride,
                                      window.x.stride,
                                      limit / window.y.dilation,
                                      limit / window.x.dilation,
                                      r.Value(code::kBlockDepth) + 1};
  layout.depthwise = depthwise;
  layout.kernel_first = kernel.Get(field::kKernelFirst) != 0;
  layout.wide_input = input.element_size() > 1;
  if (npu.is_u85()) {
    constexpr std::array kPixels = {1, 2, 4, 4, 8, 16};
    layout.streams = std::clamp(npu.macs / 256, 1, 4);
    layout.micro_block_depth =
        npu.macs / 8 / kPixels[r.Value(code::kAccFormat, field::kMicroBlock)];
  } else {
    layout.streams = npu.cores() == 2 && r.Value(code::kParallelMode) != 0 ? 2 : 1;
    layout.micro_block_depth = npu.macs == 32 ? 4 : 8;
  }
}

void DecodeConvolution(Registers& r, Operation& op) {
  DecodeWindow(r, op, op.code == code::kConv);
  const FeatureMap& input = *op.operands[0].map;
  Require(input.element_size() <= 2, "expected an input of 8 or 16 bits, found {}",
          Name(input.type));
  DecodeLayout(r, op, input);
  WeightLayout& layout = op.layout;
  Require(int64_t{layout.height} * layout.width <= limits::kWindowStep,
          "expected a kernel of at most {} taps, found {}x{}", limits::kWindowStep, layout.height,
          layout.width);
  limits::kNpuElements.Check(layout.count(), "a kernel of {}x{} over these channels", layout.height,
                             layout.width);
  if (r.npu().is_u85() && op.code == code::kConv && op.mode % 2 == 1) {
    Require(layout.height * layout.width == 1, "expected a 1x1 kernel for weights in IFM2");
    op.operands[1].map = r.Map(kIfm2, 1, op.depth, input.depth);
    Require(op.operands[1].map->element_size() <= 2, "expected weights of 8 or 16 bits in IFM2");
  } else {
    layout.fast = r.npu().is_u85() && r.Value(code::kWeightFormat, field::kFastWeights) != 0;
    layout.sparse = r.npu().is_u85() && r.Value(code::kWeightFormat, field::kSparseWeights) != 0;
    op.weight_streams = {r.ExtentAt(code::kWeightRegion, code::kWeightBase)};
    for (int stream = 1; stream < layout.streams && !layout.fast; ++stream) {
      const bool idle_core = !r.npu().is_u85() && op.depth == 1;
      op.weight_streams.push_back(
          idle_core ? Extent()
                    : r.ExtentAt(code::kWeightRegion, code::kWeight1Base + 2 * (stream - 1)));
    }
  }
  DecodeScales(r, op);
}

void DecodePool(Registers& r, Operation& op) {
  if (op.mode != kPoolNone) DecodeWindow(r, op, op.mode == kPoolReduceSum);
  limits::kNpuElements.Check(int64_t{op.window.y.taps} * op.window.x.taps, "a window of {}x{}",
                             op.window.y.taps, op.window.x.taps);
  if (op.mode >= kArgMaxX && op.initial)
    Refuse("an ARGMAX that continues earlier sums is not supported");
  // On U55 and U65 only a padded average divides. Otherwise the multiplier holds the reciprocal.
  const bool is_u85 = r.npu().is_u85();
  const auto pads = {code::kPadTop, code::kPadLeft, code::kPadRight, code::kPadBottom};
  op.divides = op.mode == kPoolAverage &&
               (is_u85 || std::ranges::any_of(pads, [&](Code pad) { return r.Value(pad) != 0; }));
  // Some releases of Vela write 1/N for these, and their models are right only if it has no effect.
  const bool unscaled = op.divides || (op.mode == kPoolMax && !is_u85);
  if (!unscaled) return DecodeScales(r, op);
  if (r.Value(kOfm.precision, field::kGlobalScale) != 0) IgnoreScale(r, code::kOfmScale, op);
}

void DecodeResize(Registers& r, Operation& op) {
  if (op.mode == kReplicate) Refuse("RESIZE in the mode REPLICATE is not supported");
  op.operands[0].map =
      r.Map(kIfm, r.Value(code::kKernelHeight) + 1, r.Value(code::kKernelWidth) + 1, op.depth);
  Require(op.operands[0].map->element_size() <= 2, "expected an input of 8 or 16 bits");
  for (int axis = 0; axis < 2; ++axis) {
    const int from_x = 1 - axis;
    const Command step = r.Read(code::kResizeXStep + from_x);
    const int64_t numerator = r.Value(code::kResizeXNumerator + from_x) + 1;
    op.resize[axis] = {numerator, step.Get(field::kWholeStep) * numerator + (step.data & 0x7FF),
                       static_cast<int16_t>(r.Value(code::kResizeXOffset + from_x) << 4) >> 4};
    // The NPU takes a block's last position from a step of its own.
    const int block = op.block[axis];
    const int64_t across = step.Get(field::kWholeBlockStep) * numerator + (step.data >> 16 & 0x7FF);
    if (block < (axis == 0 ? op.height : op.width) && across != (block - 1) * op.resize[axis].step)
      Refuse("a block step other than the steps within a block is not supported");
  }
  DecodeScales(r, op);
}

void DecodeKernel(Registers& r, Operation& op) {
  if (op.code >= code::kPool) {
    const std::string mode = ModeName(op.code, op.mode, r.npu());
    Require(!mode.empty(), "{} has no mode {} on {}", op.name, op.mode, r.npu().name());
    op.name = op.code == code::kElementwise ? mode : op.name + "_" + mode;
  }
  DecodeOutput(r, op);
  op.block = {r.Value(code::kBlockHeight) + 1, r.Value(code::kBlockWidth) + 1,
              r.Value(code::kBlockDepth) + 1};
  if (op.code == code::kElementwise) {
    DecodeElementwise(r, op);
  } else if (op.code == code::kResize) {
    DecodeResize(r, op);
  } else {
    DecodeAccumulators(r, op);
    op.code == code::kPool ? DecodePool(r, op) : DecodeConvolution(r, op);
  }
  op.block_dependency = r.Optional(code::kBlockDep).parameter;
}

Transfer::End DecodeEnd(Registers& r, Code region, Code address, Code strides, int dimensions) {
  const Command command = r.Read(region);
  Transfer::End end{command.Get(field::kInternal) != 0 ? r.TableRegion() : r.RegionAt(region),
                    r.Read(address).wide()};
  end.indexed = r.npu().is_u85() && command.Get(field::kIndexed) != 0;
  if (dimensions >= 1 || end.indexed) end.column_stride = r.Stride(strides);
  if (dimensions == 2) end.row_stride = r.Stride(strides + 1);
  return end;
}

// Every run that a scatter may reach. Those that no index names keep their bytes, so the result
// starts from them.
FeatureMap ScatterTarget(const Transfer& transfer) {
  const Transfer::End& end = transfer.target;
  const int rows = end.row_stride == 0 ? std::min(transfer.rows, 1) : transfer.rows;
  const int64_t columns = transfer.largest_index + 1;
  limits::kNpuElements.Check(4 * columns * std::max(rows, 1),
                             "a transfer of {} runs, each counted 4 times,", columns * rows);
  FeatureMap map = FeatureMap::Dense(end.region, end.offset, ElementType::kUint8, rows,
                                     static_cast<int>(columns), static_cast<int>(transfer.bytes));
  map.stride_x = end.column_stride;
  map.stride_y = end.row_stride;
  return map;
}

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
  if (transfer.target.indexed) op.initial = ScatterTarget(transfer);
}

Hazard OverflowOf(const Command& written, const Command& seen, const Npu& npu) {
  const bool in_data = written.parameter == seen.parameter;
  const auto value = [&](const Command& c) { return in_data ? int64_t{c.data} : c.parameter; };
  return {"field_overflow",
          fmt::format("{} at offset {} is {}, of which the NPU sees {}",
                      CommandName(written.code, npu), written.offset, value(written), value(seen)),
          written.offset};
}

// Of the registers that `op` has just read.
void CheckRegisters(Registers& r, const ChainRegisters& chain, Operation& op,
                    std::vector<Hazard>& hazards) {
  const std::set<Code> stale = op.is_kernel() ? chain.Stale() : std::set<Code>();
  std::vector<std::string> unwritten, not_repeated;
  for (const Code code : r.TakeUsed()) {
    if (!r.IsWritten(code)) unwritten.push_back(CommandName(code, r.npu()));
    if (stale.contains(code)) not_repeated.push_back(CommandName(code, r.npu()));
  }
  if (!unwritten.empty()) {
    hazards.push_back({"unwritten_register",
                       fmt::format("{} uses {}, which no earlier command sets", op.Describe(),
                                   Join(unwritten, ", ")),
                       op.offset});
  }
  // Vela 4.0 starts chains so, and Arm's test vector for U85 is such a stream.
  op.starts_chain_on_old_registers = !not_repeated.empty() && !chain.follows_chain();
  if (not_repeated.empty() || !chain.follows_chain()) return;
  hazards.push_back({"chain_register",
                     fmt::format("{} follows a chained operation, and uses {} as set for an "
                                 "earlier operation",
                                 op.Describe(), Join(not_repeated, ", ")),
                     op.offset});
}

}  // namespace

std::vector<Operation> DecodeStream(const Payload& payload, const Regions& regions,
                                    std::vector<Hazard>& hazards) {
  const auto registers = std::make_unique<Registers>(payload.npu, regions);
  ChainRegisters chain(payload.npu);
  std::vector<Operation> operations;
  if (const AxiPorts ports = PortsOf(payload.npu); payload.ports != ports) {
    hazards.push_back(
        {"axi_ports",
         fmt::format(
             "the payload names {} AXI ports for SRAM and {} for external memory, but {} has "
             "{} and {}, so the driver refuses it",
             payload.ports.sram, payload.ports.external, payload.npu.name(), ports.sram,
             ports.external)});
  }
  for (const Command& written : ReadCommands(payload.stream, payload.npu)) {
    const Command command = CutToFields(written, payload.npu);
    if (command.code == code::kBranch)
      Refuse("command at offset {}: BRANCH is not supported", command.offset);
    if (command != written) hazards.push_back(OverflowOf(written, command, payload.npu));
    if (command.writes_register()) {
      registers->Write(command);
      chain.Follow(command);
    }
    if (command.code < code::kConv || command.code >= code::kPmuMask) continue;
    Operation& op = operations.emplace_back();
    op.offset = command.offset;
    op.code = command.code;
    op.mode = command.parameter;
    op.name = CommandName(command.code, payload.npu);
    AtPlace(op.Describe(), [&] {
      if (op.is_kernel()) DecodeKernel(*registers, op);
      if (op.is_transfer()) DecodeTransfer(*registers, op);
    });
    CheckRegisters(*registers, chain, op, hazards);
    chain.Follow(command);
  }
  return operations;
}

}  // namespace bittrue::ethosu
