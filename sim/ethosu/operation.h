// One operation of a command stream, with all that its registers held when it was issued.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "formats/ethosu/commands.h"
#include "formats/ethosu/weight_order.h"
#include "layers/window.h"
#include "sim/ethosu/memory.h"
#include "sim/ethosu/scaling.h"
#include "sim/program.h"

namespace bittrue::ethosu {

// The values of the operation's parameter.
enum PoolMode {
  kPoolMax,
  kPoolAverage,
  kPoolReduceSum,
  kPoolSum,
  kPoolNone,
  kPoolMin,
  kArgMaxX,
  kArgMaxY
};
enum ResizeMode { kBilinear, kReplicate, kNearest };
enum ElementwiseMode {
  kMul,
  kAdd,
  kSub,
  kMin,
  kMax,
  kLeakyRelu,
  kAbs,
  kClz,
  kShiftRight,
  kShiftLeft,
  kLogicalShiftRight,
  kDiv,
  kEqual = 16,
  kNotEqual,
  kGreaterEqual,
  kGreater,
  kAnd = 33,
  kOr,
  kXor,
  kNot,
  kAndNot = 42,
};

// Bytes that must be constant, and so are read when the model is loaded.
struct Extent {
  Region region;
  int64_t offset = 0;
  int64_t bytes = 0;
  int64_t set_at = 0;  // The offset of the command that gave the length.
};

struct Operand {
  std::optional<FeatureMap> map;  // 1 long on each axis that is broadcast.
  int64_t scalar = 0;             // Without a map. Less its zero point.
  Scale scale;
};

// What happens to a scaled value: add the zero point, clamp, apply the function, saturate.
struct Activation {
  enum class Function {
    kNone,
    kLookUp,       // 256 entries of the output's type.
    kInterpolate,  // 512 pairs of int16 base and slope.
    kBuiltInTanh,  // These two come before the zero point.
    kBuiltInSigmoid,
    kTableTanh,  // These two come before the clamp.
    kTableSigmoid,
  };

  Function function = Function::kNone;
  int32_t zero_point = 0;
  Range range{INT64_MIN, INT64_MAX};
  Range indices;  // Of a table.
  std::optional<Extent> table_extent;
  Bytes table;
};

// A DMA transfer: `rows` times `columns` runs of `bytes`.
struct Transfer {
  struct End {
    Region region;
    int64_t offset = 0;
    int64_t column_stride = 0, row_stride = 0;
    bool indexed = false;  // Its column is not counted, but read from `indices`.
  };

  End source, target;
  int64_t bytes = 0;
  int rows = 1, columns = 1;
  std::optional<FeatureMap> indices;  // int32, [row][column]
  int64_t largest_index = 0;
};

inline int64_t PaddingAfter(const WindowAxis& axis) {
  return axis.Span(axis.output) - axis.padding - axis.input;
}

struct ResizeSteps {
  int64_t numerator = 1, step = 0, offset = 0;
};

struct Operation {
  int64_t offset = 0;
  Code code = code::kStop;
  int mode = 0;      // For a wait, how many may stay unfinished.
  std::string name;  // "CONV", "POOL_MAX", "ADD"
  Basis basis = Basis::kConfirmed;
  // The scale registers that hold something other than one, and that it is taken not to use.
  std::vector<const char*> ignored;
  bool starts_chain_on_old_registers = false;

  Transfer transfer;

  std::array<Operand, 2> operands;    // For a convolution, the second holds any run-time weights.
  std::optional<FeatureMap> initial;  // What the sums start from, or the target of a scatter.
  Window window;
  int upscale = 0;                    // 1 repeats each input, 2 puts zeros between.
  std::array<ResizeSteps, 2> resize;  // y, x
  int accumulator_bits = 32;
  int64_t accumulator_set_at = 0;

  WeightLayout layout;
  std::vector<Extent> weight_streams, scale_streams;
  std::shared_ptr<const Weights> weights;
  std::vector<int64_t> bias;  // With scale streams, one for each channel; so is `scales`.
  std::vector<Scale> scales = {Scale()};
  bool divides = false;  // An average.

  // The result before it is reversed and transposed.
  int height = 1, width = 1, depth = 1;
  Activation activation;
  int reversed_axis = -1;
  std::array<int, 3> axis_order = {0, 1, 2};
  FeatureMap output;

  std::array<int, 3> block = {1, 1, 1};
  int block_dependency = 0;

  bool is_kernel() const { return code >= code::kConv && code <= code::kResize; }
  bool is_transfer() const { return code == code::kDmaStart; }
  bool convolves() const { return code == code::kConv || code == code::kDepthwise; }
  bool compares() const { return code == code::kElementwise && mode >= kEqual && mode <= kGreater; }
  bool rearranges() const { return reversed_axis >= 0 || axis_order != std::array{0, 1, 2}; }
  // Its output stays inside the NPU, for the next operation.
  bool continues() const { return is_kernel() && SpaceOf(output.region.start) >= kAccumulators; }
  int64_t macs() const { return convolves() ? int64_t{height} * width * layout.count() : 0; }
  // "CONV at offset 616"
  std::string Describe() const { return name + " at offset " + std::to_string(offset); }
};

}  // namespace bittrue::ethosu
