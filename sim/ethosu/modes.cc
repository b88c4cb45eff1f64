#include "sim/ethosu/modes.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "sim/ethosu/accesses.h"
#include "sim/ethosu/datapath.h"

namespace bittrue::ethosu {
namespace {

class ModeList {
 public:
  ModeList(const Operation& op, const Npu& npu) : op_(op), npu_(npu) {
    if (op.is_transfer()) AddTransfer();
    if (!op.is_kernel()) return;
    AddTypes();
    AddScales();
    AddActivation();
    AddLayouts();
    if (op.convolves() || op.code == code::kPool) AddWindow();
    if (op.convolves()) AddWeights();
  }

  std::vector<std::string> modes;

 private:
  template <class... Args>
  void Add(bool used, fmt::format_string<Args...> format, Args&&... args) {
    if (!used) return;
    modes.push_back((npu_.is_u85() ? "U85 " : "U55 ") +
                    fmt::format(format, std::forward<Args>(args)...));
  }

  // The part of the NPU that runs it.
  const char* Unit() const {
    if (op_.convolves()) return "convolution";
    return op_.code == code::kPool     ? "pooling"
           : op_.code == code::kResize ? "resize"
                                       : "elementwise";
  }

  void AddTransfer() {
    const Transfer& transfer = op_.transfer;
    Add(true, "transfer in {}D", transfer.rows > 1 ? 3 : transfer.columns > 1 ? 2 : 1);
    Add(transfer.source.indexed, "transfer that gathers");
    Add(transfer.target.indexed, "transfer that scatters");
    Add(transfer.source.region.number < 0, "transfer from table memory");
  }

  void AddMapType(const char* role, const FeatureMap& map) {
    Add(true, "{} of {}", role, Name(map.type));
    Add(map.zero_point != 0 && map.element_size() > 1, "{} of {} with a zero point", role,
        Name(map.type));
  }

  void AddTypes() {
    const bool is_logical_shift = op_.code == code::kElementwise &&
                                  (op_.mode == kShiftLeft || op_.mode == kLogicalShiftRight);
    for (const Operand& operand : op_.operands) {
      if (!operand.map) continue;
      Add(true, "{} on {} bits", op_.name, 8 * operand.map->element_size());
      AddMapType("input", *operand.map);
      // Vela writes the same registers for a shift at either width, so one of the two is wrong.
      Add(is_logical_shift && operand.map->element_size() < op_.output.element_size(),
          "{} to a wider type", op_.name);
    }
    const bool is_kept = SpaceOf(op_.output.region.start) == kAccumulators;
    Add(true, "{} to {}", Unit(),
        is_kept ? "sums" : fmt::format("{} bits", 8 * op_.output.element_size()));
    if (!is_kept) AddMapType("output", op_.output);
  }

  void AddRounding(const char* of, const Scale& scale) {
    constexpr std::array kNames = {"double",    "natural",    "asymmetric double",
                                   "symmetric", "truncating", "floor"};
    Add(true, "{} with {} rounding", of, kNames[static_cast<size_t>(scale.mode)]);
    Add(scale.double_shift != 0 && scale.mode == RoundingMode::kDouble,
        "{} with a moved double rounding", of);
  }

  void AddScales() {
    const bool per_channel = !op_.scale_streams.empty();
    const bool is_scaled = !per_channel && !op_.scales[0].is_one();
    Add(per_channel, "{} with scale records", op_.name);
    Add(is_scaled, "{} with OFM_SCALE", op_.name);
    Add(op_.convolves() && !per_channel, "convolution without scale records");
    const bool shifts = op_.code == code::kElementwise && op_.mode == kShiftRight;
    if (per_channel || shifts || (is_scaled && op_.scales[0].shift > 0))
      AddRounding(Unit(), op_.scales[0]);
    for (const Operand& operand : op_.operands) {
      if (operand.scale.is_one()) continue;
      Add(true, "{} with operand scales", op_.name);
      if (operand.scale.shift > 0) AddRounding("operand", operand.scale);
    }
    for (const char* ignored : op_.ignored) Add(true, "{} ignoring {}", op_.name, ignored);
  }

  void AddActivation() {
    constexpr std::array kNames = {
        "",           "table",        "interpolated table", "built-in tanh", "built-in sigmoid",
        "tanh table", "sigmoid table"};
    const Activation& activation = op_.activation;
    const bool has_function = activation.function != Activation::Function::kNone;
    Add(has_function, "{} to {}", kNames[static_cast<size_t>(activation.function)],
        Name(op_.output.type));
    Add(!has_function && op_.output.element_size() >= 4 && activation.range.max < INT32_MAX,
        "clamp of {}-bit values", 8 * op_.output.element_size());
    Add(Wraps(op_) && op_.output.element_size() < 4, "{} that wraps to {} bits", Unit(),
        8 * op_.output.element_size());
  }

  void AddLayouts() {
    for (const FeatureMap* map : InputMaps(op_)) {
      Add(map->width > map->width0, "input in tiles side by side");
      Add(map->height > map->height0, "input in tiles one above the other");
    }
    const FeatureMap& output = op_.output;
    Add(output.width > output.width0, "output in tiles side by side");
    Add(output.height > output.height0, "output in tiles one above the other");
    Add(SpaceOf(output.region.start) >= kChain, "{} that continues a chain", Unit());
    Add(op_.starts_chain_on_old_registers,
        "chain that starts on the registers of an earlier operation");
    Add(op_.reversed_axis >= 0, "output reversed along {}", "HWC"[std::max(op_.reversed_axis, 0)]);
    const auto [y, x, c] = op_.axis_order;
    Add(y != 0 || x != 1, "output in the order {}{}{}", "HWC"[y], "HWC"[x], "HWC"[c]);
  }

  void AddWindow() {
    for (const WindowAxis* axis : {&op_.window.y, &op_.window.x}) {
      Add(axis->stride > 1 && axis->output > 1, "{} with stride {}", Unit(), axis->stride);
      Add(axis->dilation > 1, "{} with dilation", Unit());
      Add(axis->input < (axis->output - 1) * axis->stride + axis->Span(1), "{} with padding",
          op_.name);
    }
    Add(op_.upscale != 0, "{} with upscaling by {}", Unit(), op_.upscale == 1 ? "copies" : "zeros");
    Add(true, "{} with sums of {} bits", Unit(), op_.accumulator_bits);
    if (!op_.initial) return;
    Add(true, "{} from {}", Unit(),
        SpaceOf(op_.initial->region.start) == kAccumulators ? "earlier sums" : "sums in IFM2");
  }

  void AddWeights() {
    const WeightLayout& layout = op_.layout;
    if (op_.weight_streams.empty()) return Add(true, "weights in IFM2");
    const char* order = layout.depthwise      ? "depthwise"
                        : layout.kernel_first ? "kernel-first"
                                              : "depth-first";
    Add(true, "{}{} weights for {} bits", layout.sparse ? "sparse " : "", order,
        layout.wide_input ? 16 : 8);
    Add(layout.fast, "weights in the fast format");
    Add(layout.streams > 1, "weights in {} streams", layout.streams);
    Add(layout.sub_kernel_height * op_.window.y.dilation == 4, "sub-kernels of 4x4");
  }

  const Operation& op_;
  const Npu& npu_;
};

}  // namespace

std::vector<std::string> ModesOf(const Operation& op, const Npu& npu) {
  return ModeList(op, npu).modes;
}

Basis BasisOf(const std::string& mode) {
  // Models equal their sources with these rules, but Vela's releases disagree on what they expect.
  static const std::set<std::string> kInferred = {
      "U55 POOL_MAX ignoring OFM_SCALE", "U85 clamp of 32-bit values",
      "U85 chain that starts on the registers of an earlier operation"};
  // Arm's interface headers say what these do.
  constexpr std::array<std::string_view, 5> kDocumented = {"truncating rounding", "floor rounding",
                                                           "output reversed", "output in the order",
                                                           "sub-kernels"};
  if (ExercisedModes().contains(mode))
    return kInferred.contains(mode) ? Basis::kAssumed : Basis::kConfirmed;
  const auto is_named = [&](std::string_view part) { return Contains(mode, part); };
  return std::ranges::any_of(kDocumented, is_named) ? Basis::kDocumented : Basis::kAssumed;
}

}  // namespace bittrue::ethosu
