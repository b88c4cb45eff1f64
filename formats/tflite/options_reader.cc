#include "formats/tflite/options_reader.h"

#include "base/error.h"

namespace bittrue::tflite {
namespace {

graph::Activation ActivationOf(int code) {
  const bool defined = code >= 0 && code <= static_cast<int>(graph::Activation::kSignBit);
  return defined ? static_cast<graph::Activation>(code) : graph::Activation::kUndefined;
}

bool IsOne(int code, std::string_view what) {
  Require(code == 0 || code == 1, "expected {} 0 or 1, found {}", what, code);
  return code == 1;
}

// Tables share their field names, so this one function copies whichever fields a table has.
template <class Table>
graph::Options Copy(const Table* table) {
  graph::Options options;
  if (table == nullptr) return options;
  const Table& t = *table;
  if constexpr (requires { t.activation(); }) options.activation = ActivationOf(t.activation());
  if constexpr (requires { t.padding(); }) {
    options.valid_padding = IsOne(t.padding(), "padding");
    options.stride = {t.stride_y(), t.stride_x()};
  }
  if constexpr (requires { t.dilation_x(); }) options.dilation = {t.dilation_y(), t.dilation_x()};
  if constexpr (requires { t.taps_x(); }) options.taps = {t.taps_y(), t.taps_x()};
  if constexpr (requires { t.bias_type(); })
    options.int32_bias = t.bias_type() == wire::Type::INT32;
  if constexpr (requires { t.weights_format(); }) {
    options.shuffled_weights = t.weights_format() != 0;
    options.keep_dims = t.keep_dims();
    options.asymmetric_inputs = t.asymmetric();
  }
  if constexpr (requires { t.power_of_two(); }) options.power_of_two = t.power_of_two();
  if constexpr (requires { t.align_corners(); }) {
    options.align_corners = t.align_corners();
    options.half_pixel_centers = t.half_pixel_centers();
  }
  if constexpr (requires { t.transpose_left(); }) {
    options.transpose_left = t.transpose_left();
    options.transpose_right = t.transpose_right();
  }
  if constexpr (requires { t.exclusive(); }) {
    options.exclusive = t.exclusive();
    options.reverse = t.reverse();
  }
  if constexpr (requires { t.time_major(); }) {
    options.time_major = t.time_major();
    options.diagonal = t.diagonal();
    options.cell_clip = t.cell_clip();
    options.projection_clip = t.projection_clip();
  }
  if constexpr (requires { t.axis(); }) options.axis = t.axis();
  if constexpr (requires { t.batch_dims(); }) options.batch_dims = t.batch_dims();
  if constexpr (requires { t.rank(); }) options.rank = t.rank();
  if constexpr (requires { t.values(); }) {
    if (t.values() != nullptr) options.dimensions.assign(t.values()->begin(), t.values()->end());
  }
  if constexpr (requires { t.begin_mask(); }) {
    options.masks = {
        static_cast<uint32_t>(t.begin_mask()),    static_cast<uint32_t>(t.end_mask()),
        static_cast<uint32_t>(t.ellipsis_mask()), static_cast<uint32_t>(t.new_axis_mask()),
        static_cast<uint32_t>(t.shrink_mask()),   t.end_is_offset()};
  }
  if constexpr (requires { t.second(); }) options.subgraphs = {t.first(), t.second()};
  if constexpr (requires { t.container(); }) {
    options.resource =
        flatbuffers::GetString(t.container()) + "/" + flatbuffers::GetString(t.name());
  }
  return options;
}

// For a table of one value.
template <class Table, class Field>
graph::Options CopyTo(const Table* table, Field graph::Options::*field) {
  graph::Options options;
  if (table != nullptr) options.*field = static_cast<Field>(table->value());
  return options;
}

graph::Options Select(const wire::Operator& op, wire::Builtin builtin) {
  using enum wire::Builtin;
  // clang-format off
  switch (builtin) {
    case ADD: return Copy(op.options_as_Add());
    case AVERAGE_POOL_2D: case L2_POOL_2D: case MAX_POOL_2D: return Copy(op.options_as_Pool());
    case BATCH_MATMUL: return Copy(op.options_as_BatchMatMul());
    case CONCATENATION: return Copy(op.options_as_Concatenation());
    case CONV_2D: return Copy(op.options_as_Conv());
    case CUMSUM: return Copy(op.options_as_Cumsum());
    case DEPTH_TO_SPACE: return CopyTo(op.options_as_DepthToSpace(), &graph::Options::block_size);
    case DEPTHWISE_CONV_2D: return Copy(op.options_as_Depthwise());
    case DIV: return Copy(op.options_as_Div());
    case FULLY_CONNECTED: return Copy(op.options_as_FullyConnected());
    case GATHER: return Copy(op.options_as_Gather());
    case GELU: return CopyTo(op.options_as_Gelu(), &graph::Options::approximate);
    case IF: return Copy(op.options_as_If());
    case L2_NORMALIZATION: return Copy(op.options_as_L2Norm());
    case LEAKY_RELU: return CopyTo(op.options_as_LeakyRelu(), &graph::Options::alpha);
    case MEAN: case REDUCE_ALL: case REDUCE_ANY: case REDUCE_MAX: case REDUCE_MIN: case REDUCE_PROD:
    case SUM: return CopyTo(op.options_as_Reducer(), &graph::Options::keep_dims);
    case MIRROR_PAD: return CopyTo(op.options_as_MirrorPad(), &graph::Options::symmetric);
    case MUL: return Copy(op.options_as_Mul());
    case PACK: return Copy(op.options_as_Pack());
    case RESHAPE: return Copy(op.options_as_Reshape());
    case RESIZE_BILINEAR: return Copy(op.options_as_Bilinear());
    case RESIZE_NEAREST_NEIGHBOR: return Copy(op.options_as_Nearest());
    case SOFTMAX: return CopyTo(op.options_as_Softmax(), &graph::Options::beta);
    case SPACE_TO_DEPTH: return CopyTo(op.options_as_SpaceToDepth(), &graph::Options::block_size);
    case SQUEEZE: return Copy(op.options_as_Squeeze());
    case STRIDED_SLICE: return Copy(op.options_as_StridedSlice());
    case SUB: return Copy(op.options_as_Sub());
    case SVDF: return Copy(op.options_as_Svdf());
    case TRANSPOSE_CONV: return Copy(op.options_as_TransposeConv());
    case UNIDIRECTIONAL_SEQUENCE_LSTM: return Copy(op.options_as_Lstm());
    case UNPACK: return Copy(op.options_as_Unpack());
    case VAR_HANDLE: return Copy(op.options_as_VarHandle());
    case WHILE: return Copy(op.options_as_While());
    default: return {};
  }
  // clang-format on
}

}  // namespace

graph::Options ReadOptions(const wire::Operator& op, wire::Builtin builtin, size_t subgraph_count) {
  graph::Options options = Select(op, builtin);
  if (builtin == wire::Builtin::CALL_ONCE && op.options_as_CallOnce() != nullptr) {
    options.subgraphs[0] = op.options_as_CallOnce()->value();
  }
  if (const wire::Composite* composite = op.later_options_as_Composite();
      composite != nullptr && builtin == wire::Builtin::STABLEHLO_COMPOSITE) {
    options.subgraphs[0] = composite->subgraph();
    options.composite = flatbuffers::GetString(composite->name());
    if (const auto* bytes = composite->attributes())
      options.attributes = {bytes->data(), bytes->size()};
    options.composite_version = composite->version();
  }
  for (const int subgraph : options.subgraphs) {
    Require(subgraph >= 0 && static_cast<size_t>(subgraph) < subgraph_count,
            "expected a subgraph index below {}, found {}", subgraph_count, subgraph);
  }
  return options;
}

}  // namespace bittrue::tflite
