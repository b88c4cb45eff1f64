// The limits within which Vela 5.2 gives an operator to the NPU.
#include <algorithm>
#include <bit>

#include "base/error.h"
#include "conformance/targets/ethosu/vela_rules.h"

namespace bittrue::checks {
namespace {

using graph::Tensor;

constexpr int64_t kAxisLimit = 1 << 16;

constexpr std::string_view kOnEveryNpu =
    "ABS ADD ARG_MAX AVERAGE_POOL_2D BATCH_MATMUL CONCATENATION CONV_2D DEPTHWISE_CONV_2D ELU EXP "
    "EXPAND_DIMS FULLY_CONNECTED GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC MAXIMUM MAX_POOL_2D MEAN "
    "MINIMUM MIRROR_PAD MUL NEG PACK PAD PADV2 PRELU QUANTIZE REDUCE_MAX REDUCE_MIN RELU RELU6 "
    "RELU_0_TO_1 RELU_N1_TO_1 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 RSQRT "
    "SLICE "
    "SOFTMAX SPLIT SPLIT_V SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM TANH TILE TRANSPOSE "
    "TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK";
constexpr std::string_view kOnU85Only =
    "ASSIGN_VARIABLE CAST DIV EQUAL GATHER GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND "
    "LOGICAL_NOT "
    "LOGICAL_OR NOT_EQUAL READ_VARIABLE REDUCE_ALL REDUCE_ANY SCATTER_ND SELECT SELECT_V2";
constexpr std::string_view kInt32BeforeU85 =
    "ADD ARG_MAX BATCH_MATMUL EXPAND_DIMS FULLY_CONNECTED MIRROR_PAD MUL NEG RESHAPE SQUEEZE SUB "
    "SUM TRANSPOSE";
constexpr std::string_view kWithoutScales =
    "ARG_MAX ASSIGN_VARIABLE EXPAND_DIMS GATHER MIRROR_PAD PAD PADV2 QUANTIZE READ_VARIABLE "
    "REDUCE_ALL "
    "REDUCE_ANY SCATTER_ND SELECT SELECT_V2 TRANSPOSE";

constexpr const char* kFixShapes = "Convert with fixed input shapes.";
constexpr const char* kSplitLayer = "Split the layer into smaller ones.";

class LimitCheck {
 public:
  LimitCheck(const Node& node, const ethosu::Npu& npu, bool dilated)
      : node_(node),
        options_(node.options()),
        input_(node.Data()),
        type_(TypeOf(input_)),
        maps_(node.Activations()),
        u85_(npu.is_u85()),
        dilated_(dilated) {
    // The NPU reads these operands as feature maps too.
    if (node.Is("GATHER EXPAND_DIMS")) maps_.push_back(&node.In(1));
    if (node.Is("SCATTER_ND SELECT SELECT_V2")) maps_.push_back(&node.In(0));
  }

  std::vector<Obstacle> Run() {
    if (!node_.Is(kOnEveryNpu) && !(u85_ && node_.Is(kOnU85Only))) {
      return {
          {node_.Is(kOnU85Only) ? "only Ethos-U85 has this operator"
                                : "Vela cannot run this operator on the NPU",
           node_.name(), "",
           "Replace it with operators that the NPU has, or move it to either end of the model."}};
    }
    if (!CheckTypes()) return std::move(found_);
    CheckShapes();
    CheckQuantization();
    CheckConstants();
    if (node_.HasWeights()) CheckWeights();
    if (node_.Is("CONV_2D DEPTHWISE_CONV_2D AVERAGE_POOL_2D MAX_POOL_2D")) CheckWindow();
    if (node_.Is("TRANSPOSE_CONV")) CheckTransposedWindow();
    if (node_.Is("MEAN")) CheckMean();
    if (node_.Is("STRIDED_SLICE")) CheckStridedSlice();
    if (node_.Is("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"))
      u85_ ? CheckResizeOnU85() : CheckResize();
    if (node_.Is("SOFTMAX"))
      AtMost("its height x width", SizeAt(input_, -3) * SizeAt(input_, -2), kAxisLimit,
             kSplitLayer);
    if (node_.Is("UNIDIRECTIONAL_SEQUENCE_LSTM")) CheckLstm();
    u85_ ? CheckIndexing() : CheckBeforeU85();
    return std::move(found_);
  }

 private:
  bool Unless(bool holds, const std::string& what, const std::string& advice,
              const std::string& value = "", const std::string& limit = "") {
    if (!holds) found_.push_back({what, value, limit, advice});
    return holds;
  }

  bool AtMost(std::string_view what, int64_t value, int64_t limit, const std::string& advice) {
    return Unless(value <= limit, fmt::format("{} is {}, above {}", what, value, limit), advice,
                  std::to_string(value), std::to_string(limit));
  }

  bool TypeAmong(const Tensor& tensor, const std::string& types) {
    const std::string type = TypeOf(tensor);
    return Unless(IsOneOf(type, types), fmt::format("the NPU does not take {} here", type),
                  "Quantise the whole model to int8, or to int16 with int8 weights; its inputs and "
                  "outputs too.",
                  type, types);
  }

  bool CheckTypes() {
    std::string types = "int8 uint8 int16";
    if (u85_ || node_.Is(kInt32BeforeU85)) types += " int32";
    if (u85_ || node_.Is("ARG_MAX")) types += " int64";
    if (u85_) types += " bool";
    if (node_.Is("RSQRT LOG")) types = "int8 int16";
    if (node_.Is("GELU")) types = "int8 uint8";
    if (node_.Is("ELU")) types = "int8";
    if (node_.Is("MEAN")) types = "int8 uint8 int16";
    return std::ranges::all_of(maps_, [&](const Tensor* map) { return TypeAmong(*map, types); });
  }

  std::vector<const Tensor*> Operands() const {
    std::vector<const Tensor*> tensors;
    for (const std::vector<int>* list : {&node_.op().inputs, &node_.op().outputs}) {
      for (const int index : *list) {
        if (index >= 0) tensors.push_back(&node_.subgraph().tensors[index]);
      }
    }
    return tensors;
  }

  void CheckShapes() {
    // Vela gives a missing output shape that of the inputs, in these.
    const bool inherits = node_.Is(
        "ABS GELU ELU LEAKY_RELU LOGICAL_NOT NEG QUANTIZE ADD SUB MUL DIV MINIMUM MAXIMUM "
        "LOGICAL_AND LOGICAL_OR EQUAL NOT_EQUAL GREATER GREATER_EQUAL");
    for (const Tensor* tensor : Operands()) {
      const std::vector<bool>& open = tensor->dynamic;
      const bool fixed = open.empty() || std::count(open.begin() + 1, open.end(), true) == 0;
      const bool shaped = tensor->info.rank() > 0 || IsConstant(*tensor) ||
                          (inherits && tensor == &node_.Out()) ||
                          node_.Is("READ_VARIABLE ASSIGN_VARIABLE");
      if (!Unless(fixed, "a size other than the batch is left open", kFixShapes, "open", "fixed") ||
          !Unless(shaped, "it has a scalar that is not constant, or a tensor without a shape",
                  "Give the tensor the shape [1].", "rank 0", "rank 1 or more")) {
        return;
      }
    }
  }

  void CheckQuantization() {
    std::vector<const Tensor*> scaled = maps_;
    if (node_.HasWeights()) scaled.push_back(&node_.In(1));
    const auto has_scale = [](const Tensor* tensor) {
      return tensor->info.quantized() || IsOneOf(TypeOf(*tensor), "int32 int64 bool");
    };
    Unless(node_.Is(kWithoutScales) || std::all_of(scaled.begin(), scaled.end(), has_scale),
           "a tensor has no quantisation", "Give every tensor a scale and a zero point.");
    size_t most_scales = 1;
    float largest_scale = 0;
    for (const Tensor* tensor : Operands()) {
      most_scales = std::max(most_scales, tensor->info.quantization.channels.size());
      for (const Affine& channel : tensor->info.quantization.channels)
        largest_scale = std::max(largest_scale, channel.scale);
    }
    if (!node_.HasWeights())
      AtMost("the number of scales in a tensor", static_cast<int64_t>(most_scales), 1,
             "Quantise this layer per tensor.");
    Unless(node_.Is(kWithoutScales) || largest_scale < 0x1p31F, "a scale is 2^31 or more",
           "Quantise again.", fmt::format("{:g}", largest_scale), "below 2^31");
    if (node_.Is("MINIMUM MAXIMUM")) {
      Unless(std::all_of(maps_.begin(), maps_.end(),
                         [&](const Tensor* map) {
                           return map->info.quantization.channels ==
                                  input_.info.quantization.channels;
                         }),
             "its inputs and output are not quantised alike",
             "Insert a QUANTIZE before each input that differs.");
    }
    if (node_.Is("AVERAGE_POOL_2D RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR "
                 "UNIDIRECTIONAL_SEQUENCE_LSTM DIV"))
      return;
    for (const Tensor* map : maps_) {
      const std::string type = TypeOf(*map);
      const bool is_output = map == &node_.Out();
      const Range allowed = type == "uint8" ? Range{0, 255}
                            : u85_ ? (type == "int8" || is_output ? Range{-128, 127} : Range{})
                            : type == "int32" ? Range{}
                                              : RangeOf(ElementType::kInt32);
      const int32_t zero_point = AffineOf(*map).zero_point;
      if (!Unless(allowed.Contains(zero_point),
                  fmt::format("an {} tensor has the zero point {}", type, zero_point),
                  "Quantise it symmetrically.", std::to_string(zero_point),
                  fmt::format("{} to {}", allowed.min, allowed.max)))
        return;
    }
  }

  void CheckConstants() {
    if (!node_.Is("SLICE STRIDED_SLICE MEAN PAD PADV2 MIRROR_PAD TRANSPOSE")) return;
    for (int input = 1; input < node_.input_count(); ++input) {
      if (node_.Has(input) &&
          !Unless(IsConstant(node_.In(input)), fmt::format("input {} is not a constant", input),
                  kFixShapes, "computed", "constant"))
        return;
    }
  }

  void CheckWeights() {
    const Tensor& weights = node_.In(1);
    Unless(IsOneOf(TypeOf(weights), "int8 uint8"),
           fmt::format("its weights are {}", TypeOf(weights)), "Quantise the weights to 8 bits.",
           TypeOf(weights), "int8 uint8");
    if (node_.Is("FULLY_CONNECTED")) {
      Unless(weights.info.rank() >= 2 &&
                 weights.info.elements() == SizeAt(weights, 0) * SizeAt(weights, -1),
             "its weights are not a matrix", "Reshape them.");
    }
    int64_t largest = 0;
    for (const WeightSums& sums : SumWeights(weights, node_.channel_axis()))
      largest = std::max(largest, sums.positive + sums.negative);
    AtMost("the sum of a channel's absolute weights", largest,
           int64_t{127} << (u85_ && type_ == "int16" ? 24 : 16), kSplitLayer);
    if (!node_.Has(node_.bias_input())) return;
    const Tensor& bias = node_.In(node_.bias_input());
    Unless(IsConstant(bias) && IsOneOf(TypeOf(bias), "int32 int64") &&
               bias.info.elements() == SizeAt(bias, -1),
           "its bias is not a constant vector of int32 or int64",
           "Remove the bias, and add it with a separate ADD.");
    const std::vector<int64_t> values = node_.Integers(node_.bias_input());
    if (!values.empty())
      AtMost("a bias", *std::max_element(values.begin(), values.end()),
             (int64_t{1} << (u85_ ? 48 : 40)) - 1, "Quantise the weights with a larger scale.");
  }

  void CheckWindow() {
    const bool pools = !node_.HasWeights();
    const std::array<int64_t, 2> taps =
        pools ? std::array<int64_t, 2>{options_.taps[0], options_.taps[1]}
              : std::array{SizeAt(node_.In(1), -3), SizeAt(node_.In(1), -2)};
    bool padded = false;
    int long_stride = 0;  // Along an axis with more than one output.
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t stride = std::max(options_.stride[axis], 1);
      const int64_t span = (taps[axis] - 1) * options_.dilation[axis] + 1;
      padded |=
          !options_.valid_padding && span > (SizeAt(input_, axis - 3) + stride - 1) % stride + 1;
      if (SizeAt(node_.Out(), axis - 3) > 1)
        long_stride = std::max(long_stride, options_.stride[axis]);
    }
    if (node_.Is("AVERAGE_POOL_2D") && padded) {
      AtMost("with padding, its window's side", std::max(taps[0], taps[1]), 8,
             "Use VALID padding, or pool in two stages.");
    } else if (pools) {
      AtMost("its window's height", taps[0], 256, "Pool in two stages.");
      AtMost("its window's area", taps[0] * taps[1], kAxisLimit, "Pool in two stages.");
    }
    if (u85_) return;
    if (node_.Is("DEPTHWISE_CONV_2D")) {
      AtMost("its stride", std::max(options_.stride[0], options_.stride[1]), 3,
             "Spread the stride over two layers.");
    } else if (padded || dilated_ || options_.dilation != std::array{1, 1}) {
      AtMost("with padding or dilation, its stride", long_stride, 3,
             "Use a PAD and VALID padding, or spread the stride over two layers.");
    }
  }

  void CheckTransposedWindow() {
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t stride = options_.stride[axis];
      const int64_t full =
          SizeAt(input_, axis - 3) * stride +
          (options_.valid_padding ? std::max<int64_t>(SizeAt(node_.In(1), axis - 3) - stride, 0)
                                  : 0);
      const int64_t found = SizeAt(node_.Out(), axis - 3);
      if (!Unless(found == full,
                  fmt::format("its output has {} cells on an axis where the stride gives {}", found,
                              full),
                  "Let it produce the whole size, and crop or pad afterwards.",
                  std::to_string(found), std::to_string(full)))
        break;
    }
    const auto [y, x] = options_.stride;
    if (u85_ || !AtMost("its stride", std::max(y, x), 2, "Upsample in stages of 2.") || y == x)
      return;
    const int unstrided = y == 1 ? -3 : -2;
    Unless(SizeAt(input_, unstrided) == 1 && SizeAt(node_.In(1), unstrided) == 1,
           "its strides differ, and it is not one-dimensional", "Use the same stride on both axes.",
           fmt::format("{}x{}", y, x), "1x1 or 2x2");
  }

  void CheckMean() {
    const int rank = input_.info.rank();
    AtMost("its batch", SizeAt(input_, -4), 1, "Convert with a batch of 1.");
    std::set<int> axes;  // From the end.
    for (const int64_t axis : node_.Integers(1)) {
      if (axis >= -rank && axis < rank)
        axes.insert(static_cast<int>(axis < 0 ? axis : axis - rank));
    }
    int64_t longest = 0;
    int64_t count = 1;
    for (const int axis : axes) {
      longest = std::max(longest, SizeAt(input_, axis));
      count *= SizeAt(input_, axis);
    }
    const int first = -std::max(rank, 4) + 1;
    Unless(!axes.contains(-1) || std::min({SizeAt(input_, first), SizeAt(input_, first + 1),
                                           SizeAt(input_, first + 2)}) == 1,
           "it reduces the channels, and none of height, width and channels is 1",
           "Merge height and width with a RESHAPE before it.");
    AtMost("a reduced axis", longest, 4096, "Reduce in two stages.");
    AtMost("the number of values in a mean", count,
           int64_t{1} << (type_ == "int16"   ? 16
                          : type_ == "uint8" ? 23
                                             : 24),
           "Reduce in two stages.");
  }

  void CheckStridedSlice() {
    const std::vector<int64_t> strides = node_.Integers(3);
    const int rank = input_.info.rank();
    const int entries = std::min<int>(std::ssize(strides), 32);
    for (int entry = 0, axis = 0; entry < entries; ++entry, ++axis) {
      if ((options_.masks.ellipsis >> entry) % 2 != 0) {
        axis = rank - (entries - entry);
        continue;
      }
      const bool spatial = axis == rank - 3 || axis == rank - 2;
      if (!Unless(strides[entry] == 1 || (spatial && strides[entry] > 0),
                  fmt::format("it has the stride {} on axis {}", strides[entry], axis),
                  "Stride forwards over height and width only.", std::to_string(strides[entry]),
                  spatial ? "1 or more" : "1"))
        return;
    }
  }

  // The factor of each spatial axis, as a numerator and a denominator.
  std::pair<int64_t, int64_t> ResizeFactor(int axis) const {
    const int64_t from = SizeAt(input_, axis);
    const int64_t to = SizeAt(node_.Out(), axis);
    const int corner = options_.align_corners && (u85_ ? from > 1 : to > 1) ? 1 : 0;
    return options_.align_corners && !u85_ && to == 1 ? std::pair<int64_t, int64_t>{1, 1}
                                                      : std::pair{to - corner, from - corner};
  }

  std::string ResizeSizes() const {
    return fmt::format("{}x{} to {}x{}", SizeAt(input_, -3), SizeAt(input_, -2),
                       SizeAt(node_.Out(), -3), SizeAt(node_.Out(), -2));
  }

  static int64_t WholeFactor(std::pair<int64_t, int64_t> factor) {
    return factor.second > 0 && factor.first % factor.second == 0 ? factor.first / factor.second
                                                                  : 0;
  }

  void CheckResize() {
    if (SizeAt(input_, -3) * SizeAt(input_, -2) == 1) return;
    const bool half_pixel = node_.Is("RESIZE_BILINEAR") && options_.half_pixel_centers;
    const int64_t y = WholeFactor(ResizeFactor(-3));
    const int64_t x = WholeFactor(ResizeFactor(-2));
    const bool same_size = SizeAt(input_, -3) == SizeAt(node_.Out(), -3) &&
                           SizeAt(input_, -2) == SizeAt(node_.Out(), -2);
    const bool is_line = !half_pixel && ((SizeAt(node_.Out(), -3) == 1 && y == 1) ||
                                         (SizeAt(node_.Out(), -2) == 1 && x == 1));
    const int64_t factor = std::max(y, x);
    const bool fits =
        (y == x || is_line) && (factor == 2 || (!half_pixel && (factor == 4 || factor == 8)));
    Unless(same_size ? !half_pixel : fits,
           fmt::format("it resizes {}{}", ResizeSizes(),
                       half_pixel               ? " with half_pixel_centers"
                       : options_.align_corners ? " with align_corners"
                                                : ""),
           "Resize height and width by the same allowed factor, in several layers if need be.",
           ResizeSizes(), half_pixel ? "a factor of 2" : "a factor of 2, 4 or 8");
  }

  void CheckResizeOnU85() {
    Unless(!options_.align_corners || !options_.half_pixel_centers,
           "it has both align_corners and half_pixel_centers", "Choose one.");
    const bool bilinear = node_.Is("RESIZE_BILINEAR");
    const int64_t most =
        options_.half_pixel_centers || (!bilinear && !options_.align_corners) ? 1024 : 2048;
    for (const int axis : {-3, -2}) {
      const auto factor = ResizeFactor(axis);
      const bool any_factor = !bilinear || SizeAt(input_, -3) * SizeAt(input_, -2) == 1;
      const bool fits =
          factor.first > 0 && factor.second > 0 && factor.first / factor.second <= most &&
          (any_factor || std::has_single_bit(static_cast<uint64_t>(WholeFactor(factor))));
      if (!Unless(fits,
                  fmt::format("it resizes {}{}", ResizeSizes(),
                              options_.align_corners ? " with align_corners" : ""),
                  "Resize by an allowed factor, and crop afterwards.", ResizeSizes(),
                  fmt::format("{} up to {}", any_factor ? "a factor" : "a power of two", most)))
        return;
    }
  }

  void CheckLstm() {
    bool plain = true;
    for (int input = 1; input <= 8; ++input) plain = plain && node_.Has(input);
    for (const int input : {9, 10, 11, 16, 17, 20, 21, 22, 23}) plain = plain && !node_.Has(input);
    Unless(plain, "it has coupled gates, peepholes, a projection or layer normalisation",
           "Use a plain LSTM with four gates.");
  }

  void CheckIndexing() {
    if (node_.Is("GATHER")) {
      const int64_t axis = options_.axis + int64_t{options_.axis < 0 ? input_.info.rank() : 0};
      Unless(axis == options_.batch_dims,
             fmt::format("it gathers along axis {}, with batch_dims {}", axis, options_.batch_dims),
             "Transpose that axis to the front.", std::to_string(axis),
             std::to_string(options_.batch_dims));
    }
    if (!node_.Is("SCATTER_ND")) return;
    const std::vector<int64_t> indices = node_.Integers(0);
    Unless(
        IsConstant(node_.In(2)) && !indices.empty() && SizeAt(node_.In(0), -1) == 1 &&
            std::set(indices.begin(), indices.end()).size() == indices.size(),
        "its indices are not distinct constants along the first axis, or its shape is not constant",
        "Express it with PAD or CONCATENATION.");
  }

  void CheckBeforeU85() {
    Unless(!node_.Is("REVERSE_V2"), "only Ethos-U85 reverses an axis",
           "Remove it, and reverse the weights of the layer before or after instead.");
    if (node_.Is("BATCH_MATMUL") || (node_.Is("FULLY_CONNECTED") && !IsConstant(node_.In(1)))) {
      TypeAmong(input_, "int8");
      AtMost("the length of its sums", SizeAt(input_, options_.transpose_left ? -2 : -1),
             kAxisLimit, kSplitLayer);
      AtMost("its output depth", SizeAt(node_.Out(), -1), kAxisLimit, kSplitLayer);
    }
    if (node_.Is("ARG_MAX")) {
      AtMost("its input depth", SizeAt(input_, -1), 127, "Take the maximum in the application.");
      const std::vector<int64_t> axis = node_.Integers(1);
      Unless(!axis.empty() && (axis[0] == -1 || axis[0] == input_.info.rank() - 1),
             "it does not search the last axis", "Transpose that axis to the end.");
    }
    if (node_.Is("TRANSPOSE")) CheckTranspose();
  }

  void CheckTranspose() {
    const std::vector<int64_t> order = node_.Integers(1);
    const int rank = input_.info.rank();
    if (std::ssize(order) != rank) return;
    // The first axis that moves, counted from the end.
    int moved = -rank;
    while (moved < 0 && order[moved + rank] == moved + rank) ++moved;
    if (type_ == "int32") {
      const bool swaps_rows = moved == -3 && order.back() == rank - 1 && SizeAt(input_, -4) == 1;
      if (!AtMost("for int32, its rank", rank, 4, "Transpose before widening to int32.")) return;
      Unless(moved == 0 || moved == -2 || swaps_rows,
             "for int32, it may only swap width with height or with channels",
             "Transpose before widening to int32.");
      AtMost("for int32, its depth", SizeAt(input_, -1),
             moved == 0   ? 1 << 15
             : swaps_rows ? 1 << 14
                          : kAxisLimit,
             kSplitLayer);
      return;
    }
    if (moved == 0) return;
    Shape sizes = input_.info.shape;
    const bool is_3d = moved >= -3 && (rank <= 3 || ElementCount(sizes, 0, rank - 3) == 1);
    std::sort(sizes.begin(), sizes.end());
    AtMost(is_3d ? "its longest axis" : "the product of all but its two shortest axes",
           is_3d ? sizes.back() : ElementCount(sizes, std::min(2, rank), rank), kAxisLimit,
           kSplitLayer);
  }

  const Node& node_;
  const graph::Options& options_;
  const Tensor& input_;
  std::string type_;
  std::vector<const Tensor*> maps_;
  bool u85_, dilated_;
  std::vector<Obstacle> found_;
};

}  // namespace

std::vector<Obstacle> ObstaclesOf(const Node& node, const ethosu::Npu& npu, bool dilated) {
  return LimitCheck(node, npu, dilated).Run();
}

}  // namespace bittrue::checks
