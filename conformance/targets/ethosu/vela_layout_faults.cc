// Vela's known faults by which a stream reads or writes the wrong elements.
#include "conformance/targets/ethosu/vela_faults.h"
#include "sim/ethosu/accesses.h"

namespace bittrue::vela {
namespace {

namespace npu_code = ethosu::code;
using ethosu::FeatureMap;
using ethosu::Operation;

// A shape as Vela sees it: the last three axes, and all before them as batches.
struct Volume {
  int64_t batches = 1, height = 1, width = 1, depth = 1;

  explicit Volume(const Shape& shape) {
    const std::array axes = {&depth, &width, &height, &batches};
    for (size_t i = 0; i < shape.size(); ++i) *axes[std::min<size_t>(i, 3)] *= shape.rbegin()[i];
  }
  bool HasRowsOf(const Operation& op) const { return op.width == width && op.depth == depth; }
  bool HasBatchOf(const Operation& op) const { return HasRowsOf(op) && op.height == height; }
};

// The first operand of a kernel operation, or null.
const FeatureMap* MainInput(const Operation& op) {
  return op.is_kernel() && op.operands[0].map ? &*op.operands[0].map : nullptr;
}

bool IsPoolingCopy(const Operation& op) {
  return op.code == npu_code::kPool && op.window.y.taps == 1 && op.window.x.taps == 1 &&
         MainInput(op) != nullptr;
}

// In elements, from one index of `axis` to the next.
int64_t StepOf(const Shape& shape, size_t axis) {
  return ElementCount(shape, axis + 1, shape.size());
}

int64_t BytesIn(const ethosu::ByteSet& set) {
  int64_t bytes = 0;
  for (const auto& [first, end] : set.intervals()) bytes += end - first;
  return bytes;
}

// The addresses of the compiled model's tensors that have this one's type and shape.
std::vector<ethosu::Address> PlacesOf(const Suspect& s, const graph::Tensor& tensor) {
  std::vector<ethosu::Address> places;
  for (const auto& [id, address] : s.plan.layout.addresses) {
    const TensorInfo& info = s.plan.model->subgraphs[id.first].tensors[id.second].info;
    if (info.type == tensor.info.type && info.shape == tensor.info.shape) places.push_back(address);
  }
  return places;
}

// Where the copies like this start to read.
template <class Holds>
std::set<ethosu::Address> CopiedFrom(const Suspect& s, Holds holds) {
  std::set<ethosu::Address> starts;
  s.Any([&](const Operation& op) {
    if (IsPoolingCopy(op) && holds(op)) starts.insert(MainInput(op)->start());
    return false;
  });
  return starts;
}

// What SAME padding puts before the first cell of an axis (0 is y), if `used` has its window.
std::optional<int64_t> SamePadding(const Suspect& s, size_t axis, const WindowAxis& used) {
  const graph::Options& options = s.op.options;
  const bool pools = s.Is({"MAX_POOL_2D", "AVERAGE_POOL_2D"});
  if (options.valid_padding || s.In().info.rank() != 4 || s.Out().info.rank() != 4 ||
      !(pools || (s.Is({"CONV_2D", "DEPTHWISE_CONV_2D"}) && s.In(1).info.rank() == 4)))
    return std::nullopt;
  const int64_t taps = pools ? options.taps[axis] : s.In(1).info.shape[1 + axis];
  const int64_t outputs = s.Out().info.shape[1 + axis];
  if (used.Span(1) != (taps - 1) * options.dilation[axis] + 1 || used.output != outputs ||
      used.stride != options.stride[axis])
    return std::nullopt;
  return std::max<int64_t>(used.Span(used.output) - s.In().info.shape[1 + axis], 0) / 2;
}

bool LacksLeadingPadding(const Suspect& s) {
  return s.Any([&](const Operation& op) {
    if (!op.convolves() && op.code != npu_code::kPool) return false;
    const auto above = SamePadding(s, 0, op.window.y);
    const auto left = SamePadding(s, 1, op.window.x);
    return above && left && *above + *left > 0 && op.window.y.padding + op.window.x.padding == 0;
  });
}

bool SliceLosesPadding(const Suspect& s) {
  const bool transposed = s.Is({"TRANSPOSE_CONV"});
  if (!Suspect::Is(s.Producer(transposed ? 2 : 0), {"SPLIT", "SPLIT_V", "SLICE", "STRIDED_SLICE"}))
    return false;
  // The first output of a transposed kernel lies before its last tap.
  return !transposed ? LacksLeadingPadding(s) : s.AnyConvolution([](const Operation& op) {
    return op.upscale != 0 && op.window.x.taps > 1 &&
           op.window.y.padding + op.window.x.padding == 0;
  });
}

// The Python core writes the whole number, which is a hazard of its own.
bool PoolPaddingIsCut(const Suspect& s) {
  return s.Is({"MAX_POOL_2D"}) && !s.HasHazard("field_overflow") && s.Any([&](const Operation& op) {
    const auto is_cut = [&](size_t axis, const WindowAxis& used) {
      const int64_t padding = SamePadding(s, axis, used).value_or(0);
      return padding > 127 && used.padding == padding % 128;
    };
    return op.code == npu_code::kPool && (is_cut(0, op.window.y) || is_cut(1, op.window.x));
  });
}

// No reduction needs padding.
bool ReductionIsPadded(const Suspect& s) {
  return s.Is({"REDUCE_MIN", "REDUCE_MAX", "REDUCE_ALL", "REDUCE_ANY"}) &&
         !s.op.options.keep_dims && s.Any([&](const Operation& op) {
           return op.code == npu_code::kPool && op.window.y.padding + op.window.x.padding == 0 &&
                  ethosu::PaddingAfter(op.window.y) + ethosu::PaddingAfter(op.window.x) > 0 &&
                  std::cmp_equal(op.output.elements(), s.Out().info.elements());
         });
}

// A sum over channels has one channel.
bool SumKeepsChannels(const Suspect& s) {
  return s.Is({"SUM"}) && s.Any([](const Operation& op) {
    return op.code == npu_code::kPool && op.mode == ethosu::kPoolReduceSum && op.depth > 1;
  });
}

// The sums of ones take in less than the whole input.
bool MeanReadsFirstPart(const Suspect& s) {
  if (!s.Is({"MEAN"}) || s.In().info.rank() < 5) return false;
  int64_t read = 0;
  s.Any([&](const Operation& op) {
    if (op.code == npu_code::kDepthwise && op.weights && MainInput(op) != nullptr &&
        std::ranges::all_of(op.weights->values, [](int16_t weight) { return weight == 1; }))
      read += MainInput(op)->elements();
    return false;
  });
  return read > 0 && read < s.In().info.elements();
}

// Its convolutions together write less than its output.
bool ProductsSkipRows(const Suspect& s) {
  if (!s.Is({"FULLY_CONNECTED"}) || s.Out().info.rank() < 4) return false;
  int64_t written = 0;
  s.AnyConvolution([&](const Operation& op) { return written += op.output.elements(), false; });
  return written > 0 && written < s.Out().info.elements();
}

bool BroadcastSkipsElements(const Suspect& s) {
  if (s.op.inputs.size() != 2 || s.Out().info.rank() < 5 ||
      !s.Is({"ADD", "SUB", "MUL", "DIV", "MINIMUM", "MAXIMUM", "EQUAL", "NOT_EQUAL", "LESS",
             "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "LOGICAL_AND", "LOGICAL_OR"}))
    return false;
  ethosu::ByteSet repeated;
  s.Any([&](const Operation& op) {
    for (const FeatureMap* map : ethosu::InputMaps(op)) {
      if (op.code == npu_code::kElementwise && map->elements() < op.output.elements())
        repeated.Add(*map, map->whole());
    }
    return false;
  });
  const int64_t read = BytesIn(repeated);
  return read > 0 && std::cmp_less(read, std::min(s.In(0).info.bytes(), s.In(1).info.bytes()));
}

// The first element of a slice that runs forwards and has no ellipsis before its last entry.
std::optional<int64_t> FirstOfSlice(const Suspect& s) {
  const Shape& shape = s.In().info.shape;
  const graph::SliceMasks& masks = s.op.options.masks;
  const std::vector<int64_t> begin = s.Integers(1), steps = s.Integers(3);
  if (begin.size() != steps.size() || begin.size() > 32) return std::nullopt;
  int64_t first = 0;
  for (size_t i = 0, axis = 0; i < begin.size(); ++i) {
    const auto has = [i](uint32_t mask) { return (mask >> i) % 2 != 0; };
    if (has(masks.ellipsis)) return i + 1 == begin.size() ? std::optional(first) : std::nullopt;
    if (has(masks.new_axis)) continue;
    if (axis == shape.size() || steps[i] <= 0) return std::nullopt;
    const int64_t at = has(masks.begin) ? 0 : begin[i] < 0 ? begin[i] + shape[axis] : begin[i];
    first += std::clamp<int64_t>(at, 0, shape[axis]) * StepOf(shape, axis);
    ++axis;
  }
  return first;
}

bool SliceStartsElsewhere(const Suspect& s) {
  if (!s.Is({"STRIDED_SLICE"}) || s.op.options.masks.new_axis == 0) return false;
  const std::optional<int64_t> first = FirstOfSlice(s);
  if (!first) return false;
  const auto starts = CopiedFrom(s, [](const Operation&) { return true; });
  const TensorInfo& input = s.In().info;
  return std::ranges::any_of(PlacesOf(s, s.In()), [&](ethosu::Address place) {
    const auto lowest = starts.lower_bound(place);
    return lowest != starts.end() && std::cmp_less(*lowest - place, input.bytes()) &&
           !starts.contains(place + *first * static_cast<int64_t>(SizeOf(input.type)));
  });
}

// The element of its input at which a slice, or the part `tensor` of a split, starts.
std::optional<int64_t> FirstOfPart(const Suspect& s, int tensor) {
  if (s.Is({"STRIDED_SLICE"})) return FirstOfSlice(s);
  const Shape& shape = s.In(s.Is({"SPLIT"}) ? 1 : 0).info.shape;
  const std::vector<int64_t> given = s.Integers(s.Is({"SPLIT"}) ? 0 : s.Is({"SLICE"}) ? 1 : 2);
  int64_t first = 0;
  if (s.Is({"SLICE"}) && given.size() == shape.size()) {
    for (size_t axis = 0; axis < shape.size(); ++axis)
      first += std::clamp<int64_t>(given[axis], 0, shape[axis]) * StepOf(shape, axis);
    return first;
  }
  if (!s.Is({"SPLIT", "SPLIT_V"}) || given.size() != 1) return std::nullopt;
  const int64_t axis = given[0] + (given[0] < 0 ? std::ssize(shape) : 0);
  for (const int part : s.op.outputs) {
    if (part == tensor) return first;
    if (part < 0 || axis < 0 || axis >= std::ssize(shape)) break;
    const Shape& own = s.graph.tensors[part].info.shape;
    if (own.size() != shape.size()) break;
    first += own[axis] * StepOf(shape, axis);
  }
  return std::nullopt;
}

// In the whole tensor, an operation reads from where the outer part starts, and none from where
// the inner one does.
bool LosesInnerOffset(const Suspect& s, int output) {
  const size_t k = s.Is({"SPLIT"}) ? 1 : 0;
  if (s.Producer(k) == nullptr || output < 0) return false;
  const Suspect outer{s.graph, *s.Producer(k), s.plan, s.report, s.diagnosis};
  const auto outer_first = FirstOfPart(outer, s.op.inputs[k]), inner_first = FirstOfPart(s, output);
  const graph::Tensor& tensor = outer.In(outer.Is({"SPLIT"}) ? 1 : 0);
  const Volume whole(tensor.info.shape), part(s.In(k).info.shape);
  const Volume inner(s.graph.tensors[output].info.shape);
  if (!outer_first || inner_first.value_or(0) == 0 || whole.batches != 1 ||
      tensor.info.elements() == 0 || s.In(k).info.elements() == 0)
    return false;
  const auto has_strides = [&](const FeatureMap& map) {
    const int64_t depth = map.bricks ? (whole.depth + 15) / 16 * 16 : whole.depth;
    return map.stride_y == whole.width * depth * map.element_size();
  };
  std::vector<ethosu::Address> places = PlacesOf(s, tensor);
  s.Any([&](const Operation& op) {
    if (op.is_kernel() && has_strides(op.output)) places.push_back(op.output.start());
    return false;
  });
  const auto is_read_from = [&](int64_t first) {
    const int64_t y = *outer_first / whole.depth / whole.width + first / part.depth / part.width;
    const int64_t x = *outer_first / whole.depth % whole.width + first / part.depth % part.width;
    const int64_t c = *outer_first % whole.depth + first % part.depth;
    return y < whole.height && s.Any([&](const Operation& op) {
      return std::ranges::any_of(ethosu::InputMaps(op), [&](const FeatureMap* map) {
        const int64_t size = map->element_size();
        const int64_t in_row = map->bricks ? (c / 16 * 16 * whole.width + x * 16 + c % 16) * size
                                           : (x * whole.depth + c) * size;
        // A convolution is given the outer part's depth too.
        const int64_t depth = op.code == npu_code::kConv ? part.depth : inner.depth;
        return has_strides(*map) && map->height <= inner.height && map->width <= inner.width &&
               map->depth <= depth &&
               std::ranges::count(places, map->start() - y * map->stride_y - in_row) > 0;
      });
    });
  };
  return is_read_from(0) && !is_read_from(*inner_first);
}

bool InnerOffsetIsLost(const Suspect& s) {
  return std::ranges::any_of(s.op.outputs, [&](int output) { return LosesInnerOffset(s, output); });
}

// The operations that write pixels of the padded size do not fill the tensor.
bool MirroredPaddingIsUnwritten(const Suspect& s) {
  if (!s.Is({"MIRROR_PAD"})) return false;
  const Volume input(s.In().info.shape), output(s.Out().info.shape);
  if (input.depth == output.depth && input.batches == output.batches) return false;
  const int64_t pixel = output.depth * static_cast<int64_t>(SizeOf(s.Out().info.type));
  ethosu::ByteSet written;
  s.Any([&](const Operation& op) {
    if (op.is_kernel() && !op.output.bricks && std::abs(op.output.stride_x) == pixel)
      written.Add(op.output, op.output.whole());
    return false;
  });
  const auto bytes = static_cast<int64_t>(s.Out().info.bytes());
  // Other tensors may have such pixels too, so its own place counts where that is known.
  const auto has_gap = [&](ethosu::Address place) {
    return !written.Contains({place, place + bytes});
  };
  return BytesIn(written) > 0 &&
         (BytesIn(written) < bytes || std::ranges::any_of(PlacesOf(s, s.Out()), has_gap));
}

// The activation has its own shape's strides, and no operation reads it with those.
bool ActivationKeepsItsStrides(const Suspect& s) {
  if (!s.Is({"PAD", "PADV2", "CONCATENATION"})) return false;
  for (size_t k = 0; k < s.op.inputs.size(); ++k) {
    if (!Suspect::Is(s.Producer(k), {"LEAKY_RELU"})) continue;
    const Volume part(s.In(k).info.shape);
    const auto is_unread = [&](const FeatureMap& result) {
      return !s.Any([&](const Operation& op) {
        return std::ranges::any_of(ethosu::InputMaps(op), [&](const FeatureMap* map) {
          return map->start() == result.start() && map->stride_y == result.stride_y;
        });
      });
    };
    const Operation* last = nullptr;
    s.Any([&](const Operation& op) {
      if (op.code == npu_code::kElementwise && op.mode == ethosu::kLeakyRelu && !op.continues() &&
          part.HasRowsOf(op))
        last = &op;
      return false;
    });
    const Volume whole(s.Out().info.shape);
    if (last != nullptr && part.width * part.depth < whole.width * whole.depth &&
        last->output.stride_y == part.width * last->output.pixel_bytes() &&
        (last->output.bricks ||
         last->output.stride_x == part.depth * last->output.element_size()) &&
        is_unread(last->output))
      return true;
  }
  return false;
}

// A part is copied for one batch, and no copy starts a batch before or after it.
bool OnlyFirstBatchIsCopied(const Suspect& s) {
  if (!s.Is({"SPLIT", "SPLIT_V", "PACK", "UNPACK"})) return false;
  const bool packs = s.Is({"PACK"});
  Shape shape = packs ? s.In().info.shape : s.Out().info.shape;
  const Shape& whole = packs ? s.Out().info.shape : s.In(s.Is({"SPLIT"}) ? 1 : 0).info.shape;
  if (whole.size() == shape.size() + 1) {
    const int64_t axis = s.op.options.axis + (s.op.options.axis < 0 ? std::ssize(whole) : 0);
    if (axis < 0 || axis > std::ssize(shape)) return false;
    shape.insert(shape.begin() + axis, 1);
  }
  const Volume part(shape);
  const int64_t rows = packs ? part.height : Volume(whole).height;
  const auto is_part = [&](const Operation& op) {
    return part.HasBatchOf(op) && !op.output.is_transposed();
  };
  const auto starts = CopiedFrom(s, is_part);
  return part.batches > 1 && s.Any([&](const Operation& op) {
    if (!IsPoolingCopy(op) || !is_part(op)) return false;
    const FeatureMap& map = *MainInput(op);
    const int64_t batch = std::min<int64_t>(rows, 1 << 16) * map.stride_y;
    return !starts.contains(map.start() + batch) && !starts.contains(map.start() - batch);
  });
}

// The parts start one step of the next axis apart.
bool UnpacksNextAxis(const Suspect& s) {
  const Shape& shape = s.In().info.shape;
  const int64_t axis = int64_t{s.op.options.axis} + std::ssize(shape);
  if (!s.Is({"UNPACK"}) || s.op.options.axis > -2 || axis < 0 || shape[axis + 1] < 2) return false;
  const int64_t step = StepOf(shape, axis + 1) * static_cast<int64_t>(SizeOf(s.In().info.type));
  const auto starts = CopiedFrom(s, [](const Operation&) { return true; });
  return std::ranges::any_of(starts, [&](auto start) { return starts.contains(start + step); });
}

// The table's operation is as wide as the reshaped tensor, and has the row stride of the first.
bool TableTakesLaterShape(const Suspect& s) {
  std::vector<const graph::Operator*> near = s.Consumers();
  near.push_back(&s.op);
  return std::ranges::any_of(near, [&](const graph::Operator* each) {
    const Suspect table{s.graph, *each, s.plan, s.report, s.diagnosis};
    if (!table.Is({"LOGISTIC", "TANH", "LEAKY_RELU", "HARD_SWISH"})) return false;
    const Volume own(table.Out().info.shape);
    return std::ranges::any_of(table.Consumers(), [&](const graph::Operator* next) {
      const Volume later(Suspect{s.graph, *next, s.plan, s.report, s.diagnosis}.Out().info.shape);
      return Suspect::Is(next, {"RESHAPE", "TRANSPOSE"}) && later.width != own.width &&
             s.Any([&](const Operation& op) {
               const FeatureMap* map = MainInput(op);
               return map != nullptr && op.activation.table_extent && later.HasRowsOf(op) &&
                      map->stride_y == own.width * map->pixel_bytes();
             });
    });
  });
}

bool IdentityIsTransposed(const Suspect& s) {
  const std::vector<int64_t> order = s.Is({"TRANSPOSE"}) ? s.Integers(1) : std::vector<int64_t>();
  return !order.empty() && std::ranges::is_sorted(order) && s.Any([&](const Operation& op) {
    return IsPoolingCopy(op) && op.output.is_transposed() &&
           std::cmp_equal(op.output.elements(), s.Out().info.elements());
  });
}

// Upscaling always starts on an even row, so only padding can make a stripe start on an odd one.
bool UpscaledStripeStartsEarly(const Suspect& s) {
  if (!s.Is({"RESIZE_BILINEAR", "TRANSPOSE_CONV"})) return false;
  const int64_t height = Volume(s.Out().info.shape).height;
  const Operation* before = nullptr;
  return s.Any([&](const Operation& op) {
    if (op.upscale == 0 || op.window.y.taps < 2 || MainInput(op) == nullptr) return false;
    const Operation* last = std::exchange(before, &op);
    return last != nullptr && last->height + op.height <= height && last->width == op.width &&
           last->depth == op.depth && last->bias == op.bias && op.window.y.stride == 1 &&
           (last->weights && op.weights ? last->weights->values == op.weights->values
                                        : last->weights == op.weights) &&
           last->output.start() != op.output.start() &&
           (last->height - last->window.y.padding + op.window.y.padding) % 2 != 0;
  });
}

constexpr const char* kBatchOfOne = "Convert the model with a batch of 1.";

}  // namespace

std::span<const SignedFault> LayoutFaults() {
  static const std::vector<SignedFault> kAll = {
      {{"sliced_input_padding", "", "4.1-5.2",
        "A later part of a SPLIT is read by TRANSPOSE_CONV, or by a window with SAME padding and a "
        "batch or a depth multiplier above 1",
        "the padding of the top and left is put on the bottom and right"},
       SliceLosesPadding},
      {{"wide_pool", "", "4.0-5.2", "MAX_POOL_2D with SAME padding, 257 cells wide or more",
        "a padding above 127 is cut to the 7 bits of its register",
        "Split the pool into two smaller ones."},
       PoolPaddingIsCut},
      {{"reduction_shape", "", "5.1-5.2", "REDUCE_MIN, MAX, ALL or ANY without `keep_dims`",
        "the pool takes the squeezed shape for its output's, and is padded to fit",
        "Reduce with keep_dims, and reshape afterwards."},
       ReductionIsPadded},
      {{"int32_sum_shape", "", "5.0-5.2", "int32 SUM without `keep_dims`",
        "the sum takes the squeezed shape for its output's",
        "Reduce with keep_dims, and reshape afterwards."},
       SumKeepsChannels},
      {{"rank_5_mean", "", "4.0-4.2, 4.4-5.2", "MEAN over the first axis of rank 5",
        "it reads only the first part along that axis",
        "Reshape to rank 4, with a batch of 1, before the MEAN."},
       MeanReadsFirstPart},
      {{"legacy_dense_batches", "4.0-5.2", "",
        "FULLY_CONNECTED with `keep_num_dims`, on rank 4 with a batch above 1",
        "only the first rows are computed", kBatchOfOne},
       ProductsSkipRows},
      {{"rank_5_broadcast", "", "4.1-4.2, 5.0-5.2",
        "Broadcasting above rank 4, between tensors of different ranks",
        "an operand is repeated along the wrong axis", "Reshape both operands to the same rank."},
       BroadcastSkipsElements},
      {{"slice_new_axis", "", "4.2-5.2", "STRIDED_SLICE with `new_axis_mask`",
        "the slice starts at the wrong element", "Slice first, and add the axis with a RESHAPE."},
       SliceStartsElsewhere},
      {{"slice_of_slice", "3.0-4.3", "", "A slice or SPLIT of another slice or SPLIT",
        "the second offset is lost, so the part starts where its input does",
        "Take the part from the whole tensor in one step."},
       InnerOffsetIsLost},
      {{"mirror_pad_outer_axes", "", "4.2-5.2", "MIRROR_PAD of channels or batches",
        "that padding is never written"},
       MirroredPaddingIsUnwritten},
      {{"activation_before_copy", "", "5.1-5.2",
        "On U85, an int16 LEAKY_RELU that is chained to its producer feeds a PAD or CONCATENATION",
        "it writes into the larger tensor with the strides of the smaller"},
       ActivationKeepsItsStrides},
      {{"legacy_unpack_axis", "3.0-5.2", "", "UNPACK with a negative axis",
        "the next axis is unpacked", "Count the axis from the front."},
       UnpacksNextAxis},
      {{"legacy_split", "3.0-5.2", "4.0", "SPLIT, PACK or UNPACK with a batch above 1",
        "only the first batch is copied", kBatchOfOne},
       OnlyFirstBatchIsCopied},
      {{"legacy_table_before_reshape", "3.10-5.2", "4.3",
        "LOGISTIC, TANH or LEAKY_RELU before a RESHAPE",
        "the activation has the shape from after the RESHAPE, and the strides from before it"},
       TableTakesLaterShape},
      {{"legacy_identity_transpose", "3.10-5.2", "", "A TRANSPOSE that keeps the order of the axes",
        "two axes are exchanged all the same", "Remove that TRANSPOSE."},
       IdentityIsTransposed},
      {{"upscaled_stripes", "3.0-3.5", "4.0, 4.3-4.5",
        "RESIZE_BILINEAR or TRANSPOSE_CONV in a cascade",
        "it is cut into stripes of an odd height, and those from an odd row start a row early",
        "Compile with --optimise Performance and enough memory, so that there is no cascade."},
       UpscaledStripeStartsEarly},
  };
  return kAll;
}

}  // namespace bittrue::vela
