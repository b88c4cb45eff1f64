#include "formats/c7x/record.h"

#include "formats/c7x/releases.h"

namespace bittrue::c7x {
namespace {

using enum ElementType;

// Offsets are from the start of the record. A block is read only where a rule uses it, since the
// offsets of the others may be stale.
class ParameterReader {
 public:
  ParameterReader(const LayerRecord& record, const Net& net, const Tensor& output, Layer& layer)
      : record_(record), net_(net), output_(output), layer_(layer) {}

  void Read() {
    layer_.function.lowest = RealAt(record_.activation + 8);
    layer_.function.highest = RealAt(record_.activation + 12);
    switch (layer_.type) {
      case LayerType::kConvolution:
      case LayerType::kDeconvolution:
        return ReadConvolution();
      case LayerType::kPooling:
        return ReadPooling();
      case LayerType::kElementwise:
        return ReadElementwise();
      case LayerType::kInnerProduct:
        return ReadInnerProduct();
      case LayerType::kConcat:
        return ReadConcat();
      case LayerType::kDataConvert:
        layer_.conversion = {ConversionParameters::Role{At(0)},
                             {At(4), At(8)},
                             is_first_layout() ? 0 : At(12),
                             is_first_layout() ? 0 : At(16)};
        return;
      case LayerType::kResize:
        layer_.resize = {
            ResizeParameters::Mode{At(0)}, {RealAt(4 * rank() - 4), RealAt(4 * rank())}, At(28)};
        return;
      case LayerType::kArgMax:
        layer_.argmax = {version() >= kVersion11_1 && At(8) != 0,
                         version() >= kVersion11_2 && At(12) == 0};
        return;
      case LayerType::kSoftmax:
        if (version() >= kVersion9_2) layer_.softmax = {At(12), At(16) != 0};
        return;
      case LayerType::kBatchNorm:
        if (KnownFrom(kVersion9_0)) ReadBatchNorm();
        return;
      case LayerType::kConstant:
        if (KnownFrom(kVersion9_0))
          layer_.constant = Values(0, output_.type, ElementCount(output_.shape), "constants").bytes;
        return;
      default:
        return ReadMovement();
    }
  }

 private:
  uint32_t version() const { return net_.header.version; }
  bool is_first_layout() const { return record_.layout == kVersion8_2; }
  int rank() const { return static_cast<int>(output_.shape.size()); }
  bool is_prequantized() const { return net_.style() == Style::kPrequantized; }
  ElementType weight_type() const { return layer_.is_wide() ? kInt16 : kInt8; }
  bool KnownFrom(uint32_t layout) { return layer_.has_parameters = record_.layout >= layout; }

  int At(int offset) const { return Word(record_.bytes, offset); }
  float RealAt(int offset) const { return Real(record_.bytes, offset); }
  // Stored as width, then height.
  Pair PairAt(int offset) const { return {At(offset + 4), At(offset)}; }

  Array Values(int field, ElementType type, int64_t count, std::string_view what) const {
    return {type, Block(record_.file, At(field), count * static_cast<int64_t>(SizeOf(type)),
                        fmt::format("a block of {}", what))};
  }

  void ReadBias(int64_t count) {
    layer_.weights.bias = Values(4, is_prequantized() ? kInt32 : kInt16, count, "biases");
  }

  // The three offsets stand together.
  void ReadStage(int field, bool is_long, int64_t biases, int64_t count) {
    if (biases > 0) layer_.stage.bias = Values(field, is_long ? kInt64 : kInt32, biases, "biases");
    layer_.stage.multipliers = Values(field + 4, kUint8, count, "multipliers");
    layer_.stage.shifts = Values(field + 8, kUint8, count, "shifts");
  }

  void ReadConvolution() {
    const bool first = is_first_layout();
    const int at = first ? 16 : 44;
    const ConvolutionParameters p = layer_.convolution = {At(at), At(at + 4), At(at + 8)};
    const Pair larger = PairAt(at + 36);
    const WindowParameters window = layer_.window = {PairAt(at + 12),
                                                     PairAt(at + 20),
                                                     PairAt(at + 28),
                                                     first ? larger : Pair{At(96), At(88)},
                                                     first ? larger : Pair{At(100), At(92)},
                                                     larger,
                                                     record_.pads_as_tflite};
    Require(
        p.groups > 0 && p.inputs > 0 && p.outputs > 0 && window.taps[0] > 0 && window.taps[1] > 0,
        "a kernel of {}x{} from {} to {} channels in {} groups is impossible", window.taps[0],
        window.taps[1], p.inputs, p.outputs, p.groups);
    const Shape shape =
        CheckedShape({p.outputs, p.inputs / p.groups, window.taps[0], window.taps[1]});
    Weights& weights = layer_.weights;
    weights.values = Values(0, weight_type(), ElementCount(shape), "weights");
    weights.scale = RealAt(first ? 60 : 104);
    weights.bias_scale = RealAt(first ? 64 : 108);
    const bool convolves = layer_.type == LayerType::kConvolution;
    if (layer_.stored_stage && convolves) {
      ReadStage(24, layer_.is_wide(), p.outputs, p.outputs);
      layer_.stage.clamp = {At(232), At(236)};
      return;
    }
    if (is_prequantized() && convolves) {
      if (!KnownFrom(kVersion9_0)) return;
      weights.channel_scales = Values(8, kFloat32, p.outputs, "weight scales");
      return ReadBias(p.outputs);
    }
    if (At(first ? 96 : 140) != 0) ReadBias(p.outputs);
    if (convolves && net_.header.settings.value_or(NetSettings{}).depthwise_per_channel &&
        p.groups == p.inputs && p.groups == p.outputs && KnownFrom(kVersion9_0))
      weights.channel_scales = Values(36, kFloat32, p.outputs, "weight scales");
  }

  void ReadPooling() {
    layer_.has_parameters = At(4) == 0 || At(4) == 1;
    layer_.averages = At(4) == 1;
    const Pair larger = PairAt(24);
    layer_.window = {.taps = PairAt(8),
                     .stride = PairAt(16),
                     .pad_before = is_first_layout() ? larger : Pair{At(32), At(40)},
                     .pad_after = is_first_layout() ? larger : Pair{At(36), At(44)},
                     .larger_pad = larger};
  }

  void ReadElementwise() {
    layer_.elementwise.kind = ElementwiseKind{At(8)};
    if (!layer_.stored_stage) return;
    const ByteSpan bytes = record_.bytes;
    layer_.stage = {{kInt32, bytes.subspan(124, 4)},
                    {kUint8, bytes.subspan(120, 1)},
                    {kUint8, bytes.subspan(121, 1)}};
    if (layer_.elementwise.kind != ElementwiseKind::kSum) return;
    layer_.elementwise.input_weights = Values(136, SizeOf(output_.type) == 2 ? kInt16 : kInt8,
                                              std::ssize(layer_.inputs), "weights");
  }

  void ReadConcat() {
    const int64_t inputs = std::ssize(layer_.inputs);
    if (layer_.stored_stage && KnownFrom(kVersion11_0))
      ReadStage(8, SizeOf(output_.type) == 2, inputs, inputs);
  }

  void ReadInnerProduct() {
    const bool first = is_first_layout();
    if (!first && !KnownFrom(kVersion9_2)) return;
    const int later = record_.layout >= kVersion11_2 ? 4 : 0;
    const InnerProductParameters p = layer_.product =
        first ? InnerProductParameters{.inputs = At(12), .outputs = At(16)}
              : InnerProductParameters{
                    At(44),         At(48), At(52), At(96 + later) != 0, At(100 + later) != 0,
                    At(104 + later)};
    const int64_t count = ElementCount(CheckedShape({p.inputs, p.outputs}));
    Weights& weights = layer_.weights;
    if (layer_.inputs.size() == 1) weights.values = Values(0, weight_type(), count, "weights");
    weights.scale = RealAt(first ? 24 : 60 + later);
    weights.bias_scale = RealAt(first ? 28 : 64 + later);
    const int64_t sets =
        layer_.inputs.size() > 1 && layer_.stored_stage ? net_.At(layer_.inputs[1]).channels() : 1;
    const int64_t channels = ElementCount(CheckedShape({sets, p.outputs}));
    const int64_t biases = !first && At(92 + later) == 0            ? 0
                           : p.rows <= 1 || p.constant_operand == 1 ? channels
                           : p.constant_operand == 0                ? p.rows
                                                                    : int64_t{p.rows} * p.outputs;
    Require(biases <= INT32_MAX, "{} biases are impossible", biases);
    if (layer_.stored_stage) return ReadStage(24, layer_.is_wide(), biases, channels);
    if (biases > 0) ReadBias(biases);
  }

  void ReadBatchNorm() {
    if (layer_.activation >= Activation::kSigmoid) return ReadFunction();
    const int channels = output_.channels();
    layer_.weights = {.values = Values(0, weight_type(), channels, "weights"),
                      .bias = Values(4, kInt16, channels, "biases"),
                      .scale = RealAt(28),
                      .bias_scale = RealAt(32),
                      .common_bias = record_.layout >= kVersion11_0 ? At(12) : 0};
    if (layer_.activation != Activation::kPrelu) return;
    layer_.function.slopes = Values(record_.activation, weight_type(), channels, "slopes");
    layer_.function.slope_scale = RealAt(record_.activation + 4);
  }

  void ReadFunction() {
    ActivationParameters& function = layer_.function;
    function.line = {At(16), At(24)};
    if (record_.table == 0 || layer_.inputs.size() != 1) return;
    function.slope_exponent = At(record_.table);
    function.result_exponent = At(record_.table + 4);
    const int method = function.table_method = At(record_.table + 16);
    const size_t input_size = SizeOf(net_.At(layer_.inputs[0]).type);
    if (method < 2 || method > ActivationParameters::kInterpolated || input_size > 2) return;
    const int64_t entries =
        method == ActivationParameters::kInterpolated ? 512 : int64_t{1} << 8 * input_size;
    function.table = Values(record_.table + 8, output_.type, entries, "table entries");
  }

  void ReadMovement() {
    MovementParameters& p = layer_.movement;
    if (layer_.type == LayerType::kSlice && KnownFrom(kVersion9_0)) {
      p = {.axis = At(68), .start = At(0), .step = At(72)};
    } else if (layer_.type == LayerType::kCrop && KnownFrom(kVersion9_0)) {
      p.corner = PairAt(12);
    } else if (layer_.type == LayerType::kDepthToSpace && KnownFrom(kVersion9_0)) {
      p.block = At(0);
    } else if (layer_.type == LayerType::kTranspose && KnownFrom(kVersion9_2)) {
      for (int axis = 0; axis < rank(); ++axis) p.axes.push_back(At(4 + 4 * axis));
    } else if (layer_.type == LayerType::kPad && KnownFrom(kVersion9_0)) {
      p = {.corner = {At(0), At(8)}, .pad_kind = At(20)};
      if (p.pad_kind == 2) p.pad_values = Values(24, kFloat32, output_.channels(), "pad values");
    }
  }

  const LayerRecord& record_;
  const Net& net_;
  const Tensor& output_;
  Layer& layer_;
};

}  // namespace

ByteSpan Block(ByteSpan file, int64_t offset, int64_t bytes, std::string_view what) {
  Require(offset >= 0 && bytes >= 0, "{} has the offset {} and the size {}", what, offset, bytes);
  if (offset + bytes > std::ssize(file)) {
    throw Truncation(fmt::format("it is truncated: it has {} bytes, but {} ends at byte {}",
                                 file.size(), what, offset + bytes));
  }
  return file.subspan(offset, bytes);
}

void ReadParameters(const LayerRecord& record, const Net& net, const Tensor& output, Layer& layer) {
  ParameterReader(record, net, output, layer).Read();
}

}  // namespace bittrue::c7x
