#include "formats/ethosu/commands.h"

#include <map>

#include "base/error.h"

namespace bittrue::ethosu {
namespace {

struct Entry {
  std::string name;
  std::vector<Field> fields;
  int bits = 16;  // Of a parameter that is one number, and has no fields.
  int data_bits = 32;
};
using Table = std::map<Code, Entry>;

constexpr int kScaleLengthBits = 20;

void AddRun(Table& table, Code first, const std::string& prefix,
            std::initializer_list<const char*> names) {
  for (const char* name : names) table[first++] = {prefix + name};
}

void SetWidths(Table& table, std::initializer_list<std::pair<Code, int>> widths) {
  for (const auto& [code, bits] : widths) table.at(code).bits = bits;
}

Table SharedCommands() {
  using namespace code;
  using namespace field;
  Table table = {{kPool, {"POOL"}},
                 {kElementwise, {"ELEMENTWISE"}},
                 {kIfmDepth, {"IFM_DEPTH_M1"}},
                 {kUpscale, {"IFM_UPSCALE", {kUpscaleMode}}},
                 {kKernelStride,
                  {"KERNEL_STRIDE",
                   {kStrideX, kStrideXHigh, kStrideY, kStrideYHigh, kDilationX, kDilationY,
                    kKernelFirst, kSmallSubKernel}}}};
  AddRun(table, kStop, "", {"STOP", "IRQ", "CONV", "DEPTHWISE"});
  AddRun(table, kBlockDep, "", {"BLOCKDEP"});
  AddRun(table, kDmaStart, "", {"DMA_START", "DMA_WAIT", "KERNEL_WAIT", "PMU_MASK"});
  AddRun(table, kPadTop, "IFM_PAD_", {"TOP", "LEFT", "RIGHT", "BOTTOM"});
  AddRun(table, kOfmWidth, "OFM_", {"WIDTH_M1", "HEIGHT_M1", "DEPTH_M1"});
  AddRun(table, kBlockWidth, "OFM_BLK_", {"WIDTH_M1", "HEIGHT_M1", "DEPTH_M1"});
  AddRun(table, kKernelWidth, "KERNEL_", {"WIDTH_M1", "HEIGHT_M1"});
  AddRun(table, kActivationMin, "",
         {"ACTIVATION_MIN", "ACTIVATION_MAX", "WEIGHT_REGION", "SCALE_REGION"});
  AddRun(table, kWeightBase, "", {"WEIGHT_BASE", "WEIGHT_LENGTH", "SCALE_BASE", "SCALE_LENGTH"});
  AddRun(table, kDmaSize0, "DMA_", {"SIZE0", "SIZE1"});
  AddRun(table, kDmaSource, "DMA_", {"SRC", "DST", "LEN"});
  for (const MapCodes& map : {kIfm, kIfm2, kOfm}) {
    const std::string prefix = std::string(map.name) + "_";
    AddRun(table, map.zero_point, prefix, {"ZERO_POINT"});
    AddRun(table, map.tiles, prefix, {"WIDTH0_M1", "HEIGHT0_M1", "HEIGHT1_M1"});
    AddRun(table, map.region, prefix, {"REGION"});
    AddRun(table, map.bases, prefix,
           {"BASE0", "BASE1", "BASE2", "BASE3", "STRIDE_X", "STRIDE_Y", "STRIDE_C"});
  }
  SetWidths(table, {{kPadTop, 7}, {kPadLeft, 7}, {kPadRight, 8}, {kPadBottom, 8}});
  for (const Code region : {kIfm.region, kIfm2.region, kOfm.region, kWeightRegion, kScaleRegion})
    table.at(region).bits = kRegion.bits;
  table.at(kScaleBase + 1).data_bits = kScaleLengthBits;
  return table;
}

Table U55AndU65Commands() {
  using namespace code;
  using namespace field;
  Table table = {
      {kIfm.precision, {"IFM_PRECISION", {kSigned, kIfmSize, kBricks, kOperandMode, kRounding}}},
      {kIfm2.precision, {"IFM2_PRECISION", {kSigned, kIfmSize, kBricks}}},
      {kOfm.precision, {"OFM_PRECISION", {kSigned, kOfmSize, kBricks, kGlobalScale, kRounding}}},
      {kIfm2Broadcast, {"IFM2_BROADCAST", {kBroadcastY, kBroadcastX, kBroadcastC, kSwap, kScalar}}},
      {kIfm2Scalar, {"IFM2_SCALAR"}},
      {kAccFormat, {"ACC_FORMAT", {kAccumulator}}},
      {kActivation, {"ACTIVATION", {kFunction, kForcedRange}}},
      {kOfmScale, {"OFM_SCALE", {kShift}}},
      {kIfmScale, {"OPA_SCALE", {kShift}}},
      {kIfm2Scale, {"OPB_SCALE"}},
      {kDmaSourceRegion, {"DMA_SRC_REGION", {kRegion, kInternal, kDimensions}}},
      {kDmaTargetRegion, {"DMA_DST_REGION", {kRegion, kInternal, kDimensions}}},
      // These only steer buffering.
      {0x10D, {"IFM_IB_END", {}, 6}},
      {0x12D, {"AB_START", {}, 6}},
      {0x18D, {"IFM2_IB_START", {}, 6}}};
  table.merge(SharedCommands());
  SetWidths(table, {{kBlockWidth, 6},
                    {kBlockHeight, 5},
                    {kBlockDepth, 7},
                    {kBlockDep, 2},
                    {kDmaWait, 4},
                    {kKernelWait, 2}});
  return table;
}

Table U55Commands() {
  Table table = U55AndU65Commands();
  // Only a custom DMA, which payloads are refused for, reads these.
  AddRun(table, kWide + 0xA0, "USER_DEFINED", {"0", "1", "2", "3", "4", "5", "6", "7"});
  return table;
}

Table U65Commands() {
  using namespace code;
  Table table = U55AndU65Commands();
  table[kParallelMode] = {"PARALLEL_MODE", {}, 1};
  AddRun(table, kWeight1Base, "",
         {"WEIGHT1_BASE", "WEIGHT1_LENGTH", "SCALE1_BASE", "SCALE1_LENGTH"});
  AddRun(table, kDmaSourceStride0, "DMA_", {"SKIP0", "SKIP1"});
  SetWidths(table, {{kDmaWait, 1}});
  table.at(kScale1Base + 1).data_bits = kScaleLengthBits;
  return table;
}

Table U85Commands() {
  using namespace code;
  using namespace field;
  const std::vector<Field> input = {kSigned, kIfmSize, kBricks, kStorage};
  const std::vector<Field> broadcast = {kBroadcastY, kBroadcastX, kBroadcastC, kScalar85};
  const std::vector<Field> operand_scale = {kShift, kDoubleShift, kOperandRounding};
  Table table = {
      {kResize, {"RESIZE"}},
      {kBranch, {"BRANCH"}},
      {kIfm.precision, {"IFM_PRECISION", input}},
      {kIfm2.precision, {"IFM2_PRECISION", input}},
      {kOfm.precision,
       {"OFM_PRECISION",
        {kSigned, kOfmSize, kBricks, kGlobalScale, kReverse, kTranspose, kStorage}}},
      {kIfmBroadcast, {"IFM_BROADCAST", broadcast}},
      {kIfm2Broadcast, {"IFM2_BROADCAST", broadcast}},
      {kAccFormat, {"ACC_FORMAT", {kAccumulator, kAccumulatorInput, kNoOutput, kMicroBlock}}},
      {kActivation, {"ACTIVATION", {kFunction, kTable, kNoClamp}}},
      {kWeightFormat, {"WEIGHT_FORMAT", {kFastWeights, kSparseWeights}}},
      {kOfmScale, {"OFM_SCALE", {kShift, kDoubleShift, kScaleRounding}}},
      {kIfmScale, {"IFM_SCALE", operand_scale}},
      {kIfm2Scale, {"IFM2_SCALE", operand_scale}},
      {kDmaSourceRegion, {"DMA_SRC_REGION", {kRegion, kInternal, kDimensions, kIndexed}}},
      {kDmaTargetRegion, {"DMA_DST_REGION", {kRegion, kInternal, kIndexed}}},
      {kOpScalar, {"OP_SCALAR"}},
      {kDmaIndexRegion, {"DMA_IDX_REGION"}},
      {kResizeXStep, {"RESIZE_X_STEP", {kWholeStep, kWholeBlockStep}}},
      {kResizeXStep + 1, {"RESIZE_Y_STEP", {kWholeStep, kWholeBlockStep}}}};
  AddRun(table, kResizeXNumerator, "RESIZE_",
         {"X_SCALE_N_M1", "Y_SCALE_N_M1", "X_OFFSET", "Y_OFFSET"});
  AddRun(table, kWeight1Base, "WEIGHT",
         {"1_BASE", "1_LENGTH", "2_BASE", "2_LENGTH", "3_BASE", "3_LENGTH"});
  AddRun(
      table, kDmaSourceStride0, "DMA_",
      {"SRC_STRIDE0", "SRC_STRIDE1", "DST_STRIDE0", "DST_STRIDE1", "IDX", "IDX_MAX", "IDX_SKIP1"});
  table.merge(SharedCommands());
  SetWidths(table, {{kBlockWidth, 7},
                    {kBlockHeight, 7},
                    {kBlockDepth, 10},
                    {kBlockDep, 3},
                    {kDmaWait, 2},
                    {kKernelWait, 1},
                    {kDmaIndexRegion, kRegion.bits},
                    {kResizeXNumerator, 11},
                    {kResizeXNumerator + 1, 11},
                    {kResizeXOffset, 12},
                    {kResizeXOffset + 1, 12}});
  return table;
}

const Table& TableOf(const Npu& npu) {
  static const Table kU55 = U55Commands();
  static const Table kU65 = U65Commands();
  static const Table kU85 = U85Commands();
  return npu.is_u85() ? kU85 : npu.product == Product::kU65 ? kU65 : kU55;
}

int Extract(int parameter, const Field& field) {
  return (parameter >> field.low) & ((1 << field.bits) - 1);
}

bool IsOfMap(Code code, const MapCodes& map) {
  return code == map.precision || code == map.zero_point || code == map.region ||
         (code >= map.tiles && code < map.tiles + 3) || (code >= map.bases && code < map.bases + 7);
}

}  // namespace

int Command::Get(const Field& field) const {
  const int value = Extract(parameter, field);
  Require(value <= field.largest, "the command at offset {} sets {} to the reserved value {}",
          offset, field.name, value);
  return value;
}

std::vector<Command> ReadCommands(ByteSpan stream, const Npu& npu) {
  std::vector<Command> commands;
  for (size_t offset = 0; commands.empty() || commands.back().code != code::kStop;) {
    Require(offset + 4 <= stream.size(), "the command stream ends at offset {} without a STOP",
            offset);
    const auto word = LoadAt<uint32_t>(&stream[offset]);
    const uint32_t kind = (word >> 14) & 3;
    Command command{static_cast<int64_t>(offset), static_cast<Code>((word & 0x3FF) + kind * kWide),
                    static_cast<int>(word >> 16)};
    Require(TableOf(npu).contains(command.code) && (word & 0x3C00) == 0,
            "command at offset {}: expected an opcode of {}, found the word {:#010x}", offset,
            npu.name(), word);
    if (kind == 1) {
      Require(offset + 8 <= stream.size(), "command at offset {}: the stream ends inside it",
              offset);
      command.data = LoadAt<uint32_t>(&stream[offset + 4]);
    }
    commands.push_back(command);
    offset += kind == 1 ? 8 : 4;
  }
  return commands;
}

Command CutToFields(Command command, const Npu& npu) {
  const Entry& entry = TableOf(npu).at(command.code);
  int seen = entry.fields.empty() ? (1 << entry.bits) - 1 : 0;
  for (const Field& field : entry.fields) seen |= ((1 << field.bits) - 1) << field.low;
  command.parameter &= seen;
  command.data &= UINT32_MAX >> (32 - entry.data_bits);
  return command;
}

std::string CommandName(Code code, const Npu& npu) { return TableOf(npu).at(code).name; }

std::string ModeName(Code code, int mode, const Npu& npu) {
  static const std::map<Code, std::map<int, const char*>> kModes = {
      {code::kPool,
       {{0, "MAX"},
        {1, "AVERAGE"},
        {2, "REDUCE_SUM"},
        {3, "SUM"},
        {4, "NONE"},
        {5, "MIN"},
        {6, "ARGMAX_X"},
        {7, "ARGMAX_Y"}}},
      {code::kElementwise,
       {{0, "MUL"},  {1, "ADD"},  {2, "SUB"},     {3, "MIN"}, {4, "MAX"},  {5, "LRELU"},
        {6, "ABS"},  {7, "CLZ"},  {8, "SHR"},     {9, "SHL"}, {10, "LSR"}, {11, "DIV"},
        {16, "EQ"},  {17, "NE"},  {18, "GE"},     {19, "GT"}, {33, "AND"}, {34, "OR"},
        {35, "XOR"}, {36, "NOT"}, {42, "AND_NOT"}}},
      {code::kResize, {{0, "BILINEAR"}, {1, "REPLICATE"}, {2, "NEAREST"}}}};
  const auto modes = kModes.find(code);
  if (modes == kModes.end() || !modes->second.contains(mode)) return "";
  return npu.is_u85() || mode <= (code == code::kPool ? 2 : 9) ? modes->second.at(mode) : "";
}

std::string Disassemble(const Command& command, const Npu& npu) {
  const Entry& entry = TableOf(npu).at(command.code);
  std::string operands = ModeName(command.code, command.parameter, npu);
  if (command.code >= kWide) {
    operands = std::to_string(entry.fields.empty() ? command.wide() : command.data);
  } else if (operands.empty() && entry.fields.empty()) {
    operands = std::to_string(command.parameter);
  }
  for (const Field& field : entry.fields) {
    operands += fmt::format("{}{}={}", operands.empty() ? "" : " ", field.name,
                            Extract(command.parameter, field));
  }
  return fmt::format("{:8}  {:20} {}", command.offset, entry.name, operands);
}

void ChainRegisters::Follow(const Command& command) {
  if (!has_chains_) return;
  if (command.is_kernel()) {
    last_is_chained_ = last_continues_ || output_is_chained_;
    last_continues_ = output_is_chained_;
    older_.merge(set_since_);
    return;
  }
  if (command.code == kOfm.precision) {
    output_is_chained_ = command.Get(field::kStorage) == kChained;
  } else if (!IsOfMap(command.code, kIfm) && !IsOfMap(command.code, kIfm2)) {
    return;
  }
  older_.erase(command.code);
  set_since_.insert(command.code);
}

std::set<Code> ChainRegisters::Stale() const {
  return last_is_chained_ || output_is_chained_ ? older_ : std::set<Code>();
}

}  // namespace bittrue::ethosu
