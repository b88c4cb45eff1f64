// The instruction sets of Ethos-U55, U65 and U85. One table serves decoding and disassembly.
//
// formats/ethosu/ takes what a compiler writes for the NPU: a driver payload, its container and its
// compressed weights. It gives the commands and the plain weights, and writes new streams for
// probes. It runs nothing: sim/ethosu/ calls it for that, and sim/load/ to open a bare stream.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "formats/ethosu/payload.h"

namespace bittrue::ethosu {

// A command's opcode, plus kWide if it has a second word.
using Code = int;
inline constexpr Code kWide = 0x400;

namespace code {
inline constexpr Code kStop = 0x000, kConv = 0x002, kDepthwise = 0x003, kPool = 0x005,
                      kElementwise = 0x006, kResize = 0x007, kDmaStart = 0x010, kDmaWait = 0x011,
                      kKernelWait = 0x012, kPmuMask = 0x013, kBranch = kWide + 0x100;
inline constexpr Code kPadTop = 0x100, kPadLeft = 0x101, kPadRight = 0x102, kPadBottom = 0x103,
                      kIfmDepth = 0x104, kUpscale = 0x107, kIfmBroadcast = 0x108,
                      kIfm2Broadcast = 0x180, kIfm2Scalar = 0x181;
inline constexpr Code kOfmWidth = 0x111, kOfmHeight = 0x112, kOfmDepth = 0x113, kBlockWidth = 0x115,
                      kBlockHeight = 0x116, kBlockDepth = 0x117, kBlockDep = 0x12F;
inline constexpr Code kKernelWidth = 0x120, kKernelHeight = 0x121, kKernelStride = 0x122,
                      kParallelMode = 0x123, kAccFormat = 0x124, kActivation = 0x125,
                      kActivationMin = 0x126, kActivationMax = 0x127;
inline constexpr Code kWeightRegion = 0x128, kScaleRegion = 0x129, kWeightFormat = 0x12E,
                      kWeightBase = kWide + 0x20, kScaleBase = kWide + 0x22,
                      kWeight1Base = kWide + 0x90,
                      kScale1Base = kWide + 0x92;  // Each length follows its base.
inline constexpr Code kOfmScale = kWide + 0x24, kIfmScale = kWide + 0x25, kIfm2Scale = kWide + 0x26,
                      kOpScalar = kWide + 0x27;
inline constexpr Code kResizeXNumerator = 0x12A, kResizeXOffset = 0x12C,
                      kResizeXStep = kWide + 0x96;  // Each for Y follows that for X.
inline constexpr Code kDmaSourceRegion = 0x130, kDmaTargetRegion = 0x131, kDmaSize0 = 0x132,
                      kDmaSize1 = 0x133, kDmaIndexRegion = 0x134, kDmaSource = kWide + 0x30,
                      kDmaTarget = kWide + 0x31, kDmaLength = kWide + 0x32,
                      kDmaSourceStride0 = kWide + 0x33,
                      kDmaTargetStride0 = kWide + 0x35,  // Stride 1 follows each.
    kDmaIndex = kWide + 0x37, kDmaIndexMax = kWide + 0x38, kDmaIndexSkip = kWide + 0x39;
}  // namespace code

// The registers of one feature map.
struct MapCodes {
  const char* name;
  Code precision, zero_point;
  Code tiles;  // WIDTH0, HEIGHT0, HEIGHT1
  Code region;
  Code bases;  // Four, then STRIDE_X, STRIDE_Y, STRIDE_C.
};
inline constexpr MapCodes kIfm{"IFM", 0x105, 0x109, 0x10A, 0x10F, kWide + 0x00};
inline constexpr MapCodes kIfm2{"IFM2", 0x185, 0x189, 0x18A, 0x18F, kWide + 0x80};
inline constexpr MapCodes kOfm{"OFM", 0x114, 0x118, 0x11A, 0x11F, kWide + 0x10};

// Bits of a command's 16-bit parameter, and the largest value that is not reserved.
struct Field {
  const char* name;
  int low, bits, largest = (1 << bits) - 1;
};

// Where U85 keeps a feature map: the values of field::kStorage.
enum MapStorage { kInTiles, kInThreeTiles, kChained, kNoStorage };

namespace field {
inline constexpr Field kSigned{"signed", 0, 1}, kIfmSize{"size", 2, 2}, kOfmSize{"size", 1, 2},
    kBricks{"nhcwb16", 6, 2, 1}, kOperandMode{"scale_mode", 8, 2, 2},
    kGlobalScale{"global_scale", 8, 1}, kRounding{"rounding", 14, 2, 2}, kStorage{"storage", 14, 2},
    kReverse{"reverse", 9, 2}, kTranspose{"transpose", 11, 3};
inline constexpr Field kStrideX{"stride_x_low", 0, 1}, kStrideY{"stride_y_low", 1, 1},
    kKernelFirst{"kernel_first", 2, 1}, kDilationX{"dilation_x", 3, 1},
    kDilationY{"dilation_y", 4, 1}, kSmallSubKernel{"sub_kernel_4", 5, 1},
    kStrideXHigh{"stride_x_high", 6, 3, 1}, kStrideYHigh{"stride_y_high", 9, 3, 1};
inline constexpr Field kAccumulator{"format", 0, 2, 2}, kAccumulatorInput{"input", 4, 2, 2},
    kNoOutput{"no_output", 6, 1}, kMicroBlock{"micro_block", 8, 3, 5};
inline constexpr Field kFunction{"function", 0, 5}, kTable{"table", 5, 3},
    kForcedRange{"range", 12, 3, 5}, kNoClamp{"no_clamp", 12, 1};
inline constexpr Field kBroadcastY{"h", 0, 1}, kBroadcastX{"w", 1, 1}, kBroadcastC{"c", 2, 1},
    kScalar85{"scalar", 3, 1}, kSwap{"swap", 6, 1}, kScalar{"scalar", 7, 1};
inline constexpr Field kShift{"shift", 0, 6}, kDoubleShift{"double_shift", 6, 5},
    kScaleRounding{"rounding", 13, 3, 5}, kOperandRounding{"rounding", 13, 1};
inline constexpr Field kRegion{"region", 0, 3}, kInternal{"internal", 8, 1},
    kDimensions{"dimensions", 9, 2, 2}, kIndexed{"indexed", 11, 1};
inline constexpr Field kFastWeights{"fast", 0, 1}, kSparseWeights{"sparse", 4, 1},
    kUpscaleMode{"mode", 0, 2, 2}, kWholeStep{"whole", 0, 4}, kWholeBlockStep{"block_whole", 4, 11};
}  // namespace field

struct Command {
  int64_t offset = 0;  // In bytes, from the start of the stream.
  Code code = 0;
  int parameter = 0;
  uint32_t data = 0;

  // Fails on a reserved value.
  int Get(const Field& field) const;
  // As an address, a length or a stride.
  int64_t wide() const { return int64_t{parameter & 255} << 32 | data; }
  bool is_kernel() const { return code >= code::kConv && code <= code::kResize; }
  bool writes_register() const { return code > code::kPmuMask; }
  bool operator==(const Command&) const = default;
};

// Up to and including STOP. Fails on an opcode that this NPU lacks.
std::vector<Command> ReadCommands(ByteSpan stream, const Npu& npu);

// Without the bits that lie in no field of this NPU, which therefore cannot see them.
Command CutToFields(Command command, const Npu& npu);

std::string CommandName(Code code, const Npu& npu);
// Of a POOL, ELEMENTWISE or RESIZE; empty for a mode that this NPU lacks.
std::string ModeName(Code code, int mode, const Npu& npu);
std::string Disassemble(const Command& command, const Npu& npu);

// Around a chained operation, U85 needs the registers of its inputs and OFM_PRECISION set again,
// even to the values that they hold. Vela and Mesa's driver both do so; no manual says why.
// This follows the commands of one stream.
class ChainRegisters {
 public:
  explicit ChainRegisters(const Npu& npu) : has_chains_(npu.is_u85()) {}

  void Follow(const Command& command);
  // Those that a kernel operation, if it came next, could not rely on.
  std::set<Code> Stale() const;
  // Whether the last kernel operation was in a chain.
  bool follows_chain() const { return last_is_chained_; }

 private:
  bool has_chains_;
  std::set<Code> older_;  // Not set since the last kernel operation.
  std::set<Code> set_since_;
  bool output_is_chained_ = false;
  bool last_continues_ = false, last_is_chained_ = false;
};

}  // namespace bittrue::ethosu
