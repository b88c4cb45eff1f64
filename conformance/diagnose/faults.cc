#include "conformance/diagnose/faults.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "sim/arithmetics/rounding_advice.h"

namespace bittrue {
namespace {

using Kind = Fault::Kind;

// `fault`, which has a meaning only where a layer's arithmetic is a convolution.
Fault OnConvolution(Fault fault, const std::function<bool(Convolution&, AlteredLayer&)>& alter) {
  fault.alter = [alter](AlteredLayer& layer) {
    Convolution* core = layer.description->convolution();
    return core != nullptr && alter(*core, layer);
  };
  return fault;
}

// Rounding twice takes 32 bits of a sum. If it wrapped a longer one, an accumulator that is too
// narrow would be confirmed as a harmless rounding.
void KeepWideSumsFromWrapping(const Convolution& core, Rounding rounding, AlteredLayer& layer) {
  const bool takes_word = rounding == Rounding::kDouble || rounding == Rounding::kDoubleTiesUp;
  const int64_t largest = core.geometry.depth() * 128 * LargestMagnitude(core.input_type, 0);
  if (takes_word && core.stage.rounding == Rounding::kQ15 && largest > INT32_MAX &&
      !layer.alter_sum)
    layer.alter_sum = [](int64_t sum) { return Range{INT32_MIN, INT32_MAX}.Clamp(sum); };
}

Fault RoundingFault(std::string id, std::string summary, Rounding rounding) {
  const auto alter = [rounding](Convolution& core, AlteredLayer& layer) {
    const std::vector<Multiplier>& in_float = layer.description->float_multipliers;
    if (rounding == Rounding::kFloat32 && !in_float.empty()) core.stage.multipliers = in_float;
    KeepWideSumsFromWrapping(core, rounding, layer);
    const bool had_tail = std::exchange(core.stage.first_tail_channel, SIZE_MAX) < core.bias.size();
    const bool cut_off = std::exchange(core.stage.dropped_bits, 0) > 0;
    return std::exchange(core.stage.rounding, rounding) != rounding || had_tail || cut_off;
  };
  return OnConvolution(
      {std::move(id), std::move(summary), AdviceOn(rounding), {Need::kSums}, Kind::kRounding},
      alter);
}

int TotalPadding(const WindowAxis& axis) {
  return static_cast<int>(std::max<int64_t>(axis.Span(axis.output) - axis.input, 0));
}

bool ShiftPadding(AlteredLayer& layer) {
  Convolution* core = layer.description->convolution();
  auto* pooling = std::get_if<Pooling>(&layer.description->arithmetic);
  if (core == nullptr && pooling == nullptr) return false;
  Window& window = core != nullptr ? core->geometry.window : pooling->window;
  bool moved = false;
  for (WindowAxis* axis : {&window.y, &window.x}) {
    if (axis->spacing != 1 || TotalPadding(*axis) != 2 * axis->padding + 1) continue;
    ++axis->padding;
    moved = true;
  }
  return moved;
}

// The sum of (x - z) * w, with x = 0 over the padding, is the sum of x * w less z * the sum of w.
bool PadWithStoredZero(Convolution& core, AlteredLayer& /*layer*/) {
  const auto padded = [](const WindowAxis& axis) { return axis.padding + TotalPadding(axis) > 0; };
  const Window& window = core.geometry.window;
  if (core.input_zero_point == 0 || !(padded(window.y) || padded(window.x))) return false;
  const int64_t depth = core.geometry.depth();
  for (int64_t channel = 0; channel < std::ssize(core.bias); ++channel) {
    const auto weights = core.weights.begin() + channel * depth;
    core.bias[channel] -=
        core.input_zero_point * std::accumulate(weights, weights + depth, int64_t{0});
  }
  core.input_zero_point = 0;
  return true;
}

Fault DilationFault(bool recomputes) {
  return OnConvolution(
      {"dilation-ignored",
       fmt::format("the taps are adjacent, with the padding of the {} kernel",
                   recomputes ? "undilated" : "dilated"),
       "Look at whether the optimised kernel chosen for this layer supports dilation.",
       {Need::kConvolution}},
      [recomputes](Convolution& core, AlteredLayer&) {
        bool dilated = false;
        for (WindowAxis* axis : {&core.geometry.window.y, &core.geometry.window.x}) {
          if (std::exchange(axis->dilation, 1) == 1 || axis->taps == 1) continue;
          dilated = true;
          if (recomputes) axis->padding = TotalPadding(*axis) / 2;
        }
        return dilated;
      });
}

bool UseFirstScale(Convolution& core, AlteredLayer& layer) {
  std::vector<Multiplier>& all = core.stage.multipliers;
  const bool varied = std::adjacent_find(all.begin(), all.end(), std::not_equal_to()) != all.end();
  all.resize(1);
  std::vector<Multiplier>& in_float = layer.description->float_multipliers;
  in_float.resize(std::min<size_t>(in_float.size(), 1));
  return varied;
}

bool DropBias(Convolution& core, AlteredLayer& /*layer*/) {
  const std::vector<int64_t> none(core.bias.size());
  return std::exchange(core.bias, none) != none;
}

Range& ClampOf(LayerDescription& description) {
  if (Convolution* core = description.convolution()) return core->stage.range;
  if (auto* fold = std::get_if<WeightedFold>(&description.arithmetic)) return fold->stage.range;
  auto* binary = std::get_if<QuantizedBinary>(&description.arithmetic);
  return binary != nullptr ? binary->stage.range : std::get<Pooling>(description.arithmetic).range;
}

bool DropActivation(AlteredLayer& layer) {
  Convolution* core = layer.description->convolution();
  if (core != nullptr && !std::exchange(core->stage.slopes, {}).empty()) return true;
  const Range whole = RangeOf(core != nullptr ? core->stage.type : layer.output.type);
  const Range range = std::exchange(ClampOf(*layer.description), whole);
  return range.min > whole.min || range.max < whole.max;
}

bool DropClamp(AlteredLayer& layer) {
  ClampOf(*layer.description) = {INT64_MIN, INT64_MAX};
  return !std::holds_alternative<Pooling>(layer.description->arithmetic);
}

Fault NarrowSumFault(std::string summary, int64_t (*narrow)(int64_t)) {
  return OnConvolution(
      {"accumulator-16bit",
       std::move(summary),
       "Look at the width of the accumulator, and of each variable that the sum passes through.",
       {Need::kSums}},
      [narrow](Convolution&, AlteredLayer& layer) {
        layer.alter_sum = narrow;
        return true;
      });
}

Fault ErasedWeightsFault(uint8_t byte) {
  return OnConvolution(
      {"weights-erased",
       fmt::format("every byte of the weights reads 0x{:02X}", byte),
       "Look at whether the whole model was flashed, and at where this layer's weights are "
       "read from. Weights of 0 also look like a window that misses its input.",
       {Need::kSums}},
      [byte](Convolution& core, AlteredLayer& layer) {
        const LayerDescription& description = *layer.description;
        const int stored =
            description.weight_type == ElementType::kUint8 ? byte : static_cast<int8_t>(byte);
        std::fill(core.weights.begin(), core.weights.end(), stored - description.weight_zero_point);
        return true;
      });
}

Fault TailFault(int multiple, bool zero_point) {
  const auto alter = [=](AlteredLayer& layer) {
    const TensorInfo& output = layer.output;
    const Convolution* core = layer.description->convolution();
    const int channels = core != nullptr ? core->geometry.output_channels
                         : output.rank() >= -layer.channel_axis
                             ? output.shape[output.rank() + layer.channel_axis]
                             : 1;
    const int32_t own = output.quantized() ? output.quantization.channels[0].zero_point
                        : core != nullptr  ? core->stage.zero_point
                                           : 0;
    const int tail = channels / multiple * multiple;
    // Nothing but zero bytes is an unwritten buffer.
    if (tail == channels || (zero_point ? own == 0 : tail == 0)) return false;
    // A matrix product has its channels last, also among planar tensors.
    const bool channels_last =
        core != nullptr ? !layer.description->planar : layer.channel_axis == -1;
    const int64_t run = channels_last ? 1
                        : core != nullptr
                            ? output.elements() / channels
                            : ElementCount(output.shape, output.rank() - 2, output.rank());
    layer.alter_output = [=, &output](Bytes& bytes) {
      const int64_t elements = output.elements();
      for (int64_t i = 0; i < elements; ++i) {
        if (i / run % channels >= tail)
          StoreInteger(output.type, bytes.data(), i, zero_point ? own : 0);
      }
    };
    return true;
  };
  return {"channel-tail",
          fmt::format("channels past the last multiple of {} hold {}", multiple,
                      zero_point ? "the zero point" : "0x00"),
          "Look at the kernel's loop over the channels that do not fill a vector.",
          zero_point ? std::vector{Need::kOutputStage, Need::kZeroPoints}
                     : std::vector{Need::kOutputStage},
          Kind::kLayer,
          alter};
}

bool FlipSign(AlteredLayer& input) {
  input.alter_output = [](Bytes& bytes) {
    for (uint8_t& byte : bytes) byte ^= 0x80;
  };
  return input.output.type == ElementType::kInt8 || input.output.type == ElementType::kUint8;
}

// One picture, whose channels alternate every `run` elements.
struct Picture {
  ByteSpan bytes;
  size_t element_size = 0;
  int64_t channels = 0, run = 0;
};

// An input as pictures of several channels.
Fault ImageFault(std::string id, std::string summary, std::string advice,
                 Bytes (*rearrange)(const Picture&)) {
  const auto alter = [rearrange](AlteredLayer& input) {
    const Shape& shape = input.output.shape;
    if (shape.size() < 3) return false;
    const size_t axis = std::ssize(shape) + input.channel_axis;
    const int64_t channels = shape[axis], run = ElementCount(shape, axis + 1, shape.size());
    const size_t size = SizeOf(input.output.type);
    const size_t image = ElementCount(shape, shape.size() - 3, shape.size()) * size;
    input.alter_output = [=](Bytes& bytes) {
      for (size_t first = 0; first < bytes.size(); first += image) {
        const Bytes moved = rearrange({ByteSpan(bytes).subspan(first, image), size, channels, run});
        std::copy(moved.begin(), moved.end(), bytes.data() + first);
      }
    };
    return channels > 1;
  };
  return {std::move(id), std::move(summary), std::move(advice), {}, Kind::kInput, alter};
}

Bytes ReverseChannels(const Picture& picture) {
  const size_t run = picture.run * picture.element_size, channels = picture.channels;
  Bytes moved(picture.bytes.size());
  for (size_t i = 0; i < moved.size() / run; ++i) {
    const size_t from = i / channels * channels + channels - 1 - i % channels;
    std::copy_n(picture.bytes.data() + from * run, run, moved.data() + i * run);
  }
  return moved;
}

Bytes SwapLayout(const Picture& picture) {
  const auto elements = static_cast<int64_t>(picture.bytes.size() / picture.element_size);
  return Transposed(picture.bytes, picture.run > 1 ? picture.channels : elements / picture.channels,
                    picture.element_size);
}

std::vector<Fault> AllFaults() {
  using enum Need;
  std::vector<Fault> faults = {
      RoundingFault("rounding-single", "sums are rescaled with one rounding", Rounding::kSingle),
      RoundingFault("rounding-float", "sums are rescaled in float32, with ties to even",
                    Rounding::kFloat32),
      RoundingFault("rounding-double", "sums are rescaled with two roundings", Rounding::kDouble),
      RoundingFault("rounding-ties-up", "the second of two roundings takes ties up",
                    Rounding::kDoubleTiesUp),
      RoundingFault("rounding-truncate",
                    "sums are rescaled with no rounding, towards minus infinity",
                    Rounding::kTruncate),
      {"input-sign",
       "the input's top bit is inverted, as when uint8 is cast to int8",
       "Look at where pixels become the input: int8 needs 128 subtracted, not a cast.",
       {kByteInput},
       Kind::kInput,
       FlipSign},
      ImageFault("input-channel-order", "the input's channels are reversed, as in BGR for RGB",
                 "Look at the camera's or image library's channel order.", ReverseChannels),
      ImageFault("input-layout",
                 "the input is stored with its channels on the other axis (CHW, HWC)",
                 "Look at the order in which the application fills the input tensor.", SwapLayout),
      {"padding-shifted",
       "the odd row and column of padding go top and left",
       "Look at how SAME padding is split: the odd cell belongs at the bottom and right.",
       {kWindow},
       Kind::kLayer,
       ShiftPadding},
      OnConvolution({"padding-value",
                     "the padding holds the stored value 0, not the zero point",
                     "Look at what fills the padding buffer: it must be the input's zero point.",
                     {kAffineScales, kConvolution}},
                    PadWithStoredZero),
      DilationFault(false),
      DilationFault(true),
      OnConvolution({"per-channel-as-per-tensor",
                     "every channel uses the scale of channel 0",
                     "Look at whether the kernel indexes its multipliers and shifts by channel.",
                     {kAffineScales, kSums}},
                    UseFirstScale),
      OnConvolution({"zero-point-ignored",
                     "the input's zero point is taken as 0",
                     "Look at the input offset passed to the kernel, or folded into its bias.",
                     {kAffineScales, kSums}},
                    [](Convolution& core, AlteredLayer&) {
                      return std::exchange(core.input_zero_point, 0) != 0;
                    }),
      OnConvolution({"bias-dropped",
                     "no bias is added",
                     "Look at the bias pointer passed to the kernel, and at the bias's type.",
                     {kSums}},
                    DropBias),
      {"activation-dropped",
       "the fused activation is skipped",
       "Look at the minimum and maximum passed to the kernel.",
       {kOutputStage},
       Kind::kLayer,
       DropActivation},
      {"saturation-wrap",
       "results are not clamped, and keep their low bits",
       "Look for a cast to the output type with no clamp before it.",
       {kOutputStage},
       Kind::kLayer,
       DropClamp},
      NarrowSumFault("sums wrap at 16 bits",
                     [](int64_t sum) -> int64_t { return static_cast<int16_t>(sum); }),
      NarrowSumFault("sums saturate at 16 bits",
                     [](int64_t sum) {
                       return Range{INT16_MIN, INT16_MAX}.Clamp(sum);
                     }),
      ErasedWeightsFault(0x00),
      ErasedWeightsFault(0xFF)};
  for (const int multiple : {8, 16}) {
    for (const bool zero_point : {true, false}) faults.push_back(TailFault(multiple, zero_point));
  }
  for (const uint8_t byte : {0x55, 0xA5, 0x00}) faults.push_back(FillFault(byte));
  return faults;
}

}  // namespace

const std::vector<Fault>& Faults() {
  static const std::vector<Fault> kFaults = AllFaults();
  return kFaults;
}

const Fault& FindFault(std::string_view id) { return *std::ranges::find(Faults(), id, &Fault::id); }

Fault FillFault(uint8_t byte, size_t first, size_t end) {
  return {"buffer-unwritten",
          end == SIZE_MAX && first == 0 ? fmt::format("the whole output holds 0x{:02X}", byte)
          : end == SIZE_MAX
              ? fmt::format("the output holds 0x{:02X} from byte {} on", byte, first)
              : fmt::format("bytes {} to {} of the output hold 0x{:02X}", first, end - 1, byte),
          "Look for a kernel or transfer that stopped early or had not finished, and for "
          "overlapping buffers.",
          {},
          Kind::kMemory,
          [=](AlteredLayer& layer) {
            layer.alter_output = [=](Bytes& bytes) {
              std::fill(bytes.data() + first, bytes.data() + std::min(end, bytes.size()), byte);
            };
            return first < layer.output.bytes();
          }};
}

Fault BitFault(size_t byte, int bit) {
  return {"bit-flip",
          fmt::format("bit {} of byte {} of the output is inverted", bit, byte),
          "Run it again: a flip that moves points to memory, power, clocks or the link that "
          "carried the dump.",
          {},
          Kind::kMemory,
          [=](AlteredLayer& layer) {
            layer.alter_output = [=](Bytes& bytes) { bytes[byte] ^= 1 << bit; };
            return byte < layer.output.bytes();
          }};
}

Fault StaleLinesFault(std::string summary, std::function<bool(AlteredLayer&)> alter) {
  return {"stale-cache-lines",
          std::move(summary),
          "Look at cache cleaning and invalidation around this layer, and at whether its buffer "
          "is aligned to a line.",
          {},
          Kind::kMemory,
          std::move(alter)};
}

}  // namespace bittrue
