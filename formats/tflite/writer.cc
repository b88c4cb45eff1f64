#include "formats/tflite/writer.h"

#include <algorithm>

#include "base/error.h"
#include "base/lists.h"
#include "formats/tflite/schema_generated.h"

namespace bittrue::tflite {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;
template <class T>
using Offset = flatbuffers::Offset<T>;

constexpr size_t kBufferAlignment = 16;
constexpr size_t kMostDataBytes = size_t{2000} << 20;  // A FlatBuffer ends below 2 GiB.
constexpr std::string_view kCustomPrefix = "CUSTOM:";

bool HoldsFloat16(const graph::Tensor& tensor) {
  return tensor.unsupported == "type float16" && !tensor.data.empty();
}

wire::Type TypeOf(const graph::Tensor& tensor) {
  if (HoldsFloat16(tensor)) return wire::Type::FLOAT16;
  if (tensor.is_resource) return wire::Type::RESOURCE;
  if (tensor.was_int4) return wire::Type::INT4;
  using enum wire::Type;
  // In the order of ElementType.
  constexpr std::array kTypes = {INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, BOOL, FLOAT32};
  return kTypes.at(static_cast<size_t>(tensor.info.type));
}

wire::Builtin BuiltinOf(const graph::Operator& op) {
  if (op.name.starts_with(kCustomPrefix)) return wire::Builtin::CUSTOM;
  for (const wire::Builtin builtin : wire::EnumValuesBuiltin()) {
    if (op.name == wire::EnumNameBuiltin(builtin)) return builtin;
  }
  Refuse("the operator {} cannot be written", op.name);
}

bool HasUnreadOptions(wire::Builtin builtin) {
  using enum wire::Builtin;
  // clang-format off
  constexpr std::array kOperators = {
      BIDIRECTIONAL_SEQUENCE_LSTM, BIDIRECTIONAL_SEQUENCE_RNN, BUCKETIZE, CALL, CONCAT_EMBEDDINGS,
      CONV_3D, CONV_3D_TRANSPOSE, EMBEDDING_LOOKUP_SPARSE, FAKE_QUANT, HASHTABLE,
      LOCAL_RESPONSE_NORMALIZATION, LSH_PROJECTION, LSTM, MULTINOMIAL, ONE_HOT,
      RANDOM_STANDARD_NORMAL, RANDOM_UNIFORM, REVERSE_SEQUENCE, RNN, SKIP_GRAM, SPARSE_TO_DENSE,
      UNIDIRECTIONAL_SEQUENCE_RNN, UNIQUE};
  // clang-format on
  return (builtin >= STABLEHLO_LOGISTIC && builtin != STABLEHLO_COMPOSITE) ||
         std::ranges::count(kOperators, builtin) > 0;
}

Bytes PackInt4(ByteSpan values) {
  Bytes packed(DivideUp<size_t>(values.size(), 2));
  for (size_t i = 0; i < values.size(); ++i) packed[i / 2] |= (values[i] & 15) << (i % 2 * 4);
  return packed;
}

const graph::Tensor& Operand(const graph::Subgraph& graph, const std::vector<int>& operands,
                             size_t k) {
  Require(k < operands.size() && operands[k] >= 0, "operand {} is missing", k);
  return graph.tensors.at(operands[k]);
}

int DepthMultiplier(const graph::Subgraph& graph, const graph::Operator& op) {
  const Shape& input = Operand(graph, op.inputs, 0).info.shape;
  const Shape& weights = Operand(graph, op.inputs, 1).info.shape;
  return input.empty() || weights.empty() || input.back() == 0 ? 0 : weights.back() / input.back();
}

struct WrittenOptions {
  WrittenOptions() = default;
  template <class Table>
  WrittenOptions(wire::Options tag, Offset<Table> value) : kind(tag), table(value.Union()) {}

  wire::Options kind = wire::Options::NONE;
  Offset<void> table;
};

WrittenOptions WriteOptions(Builder& b, const graph::Subgraph& graph, const graph::Operator& op,
                            wire::Builtin builtin) {
  using enum wire::Builtin;
  using namespace wire;
  using Kind = wire::Options;
  const auto& o = op.options;
  const auto activation = static_cast<int8_t>(o.activation);
  const int8_t padding = o.valid_padding ? 1 : 0;
  const auto [y, x] = o.stride;
  const Type bias = o.int32_bias ? Type::INT32 : Type::FLOAT32;  // The second stands for "unset".
  const auto inputs = static_cast<int>(op.inputs.size());
  const auto outputs = static_cast<int>(op.outputs.size());
  const auto output_type = [&] {
    return CreateMode(b, static_cast<int8_t>(TypeOf(Operand(graph, op.outputs, 0))));
  };
  const auto dimensions = [&] {
    return CreateIntegersDirect(b, o.dimensions.empty() ? nullptr : &o.dimensions);
  };
  const auto subgraphs = [&] { return CreateSubgraphs(b, o.subgraphs[0], o.subgraphs[1]); };
  // clang-format off
  switch (builtin) {
    case ADD: return {Kind::Add, CreateSum(b, activation, o.power_of_two)};
    case ARG_MAX: return {Kind::ArgMax, output_type()};
    case ARG_MIN: return {Kind::ArgMin, output_type()};
    case AVERAGE_POOL_2D: case L2_POOL_2D: case MAX_POOL_2D:
      return {Kind::Pool, CreatePool(b, padding, x, y, o.taps[1], o.taps[0], activation)};
    case BATCH_MATMUL:
      return {Kind::BatchMatMul, CreateBatchMatMul(b, o.transpose_left, o.transpose_right)};
    case CALL_ONCE: return {Kind::CallOnce, CreateInteger(b, o.subgraphs[0])};
    case CONCATENATION: return {Kind::Concatenation, CreateConcatenation(b, o.axis, activation)};
    case CONV_2D:
      return {Kind::Conv,
              CreateConv(b, padding, x, y, activation, o.dilation[1], o.dilation[0], bias)};
    case CUMSUM: return {Kind::Cumsum, CreateCumsum(b, o.exclusive, o.reverse)};
    case DEPTH_TO_SPACE: return {Kind::DepthToSpace, CreateInteger(b, o.block_size)};
    case DEPTHWISE_CONV_2D:
      return {Kind::Depthwise, CreateDepthwise(b, padding, x, y, DepthMultiplier(graph, op),
                                               activation, o.dilation[1], o.dilation[0])};
    case DIV: return {Kind::Div, CreateActivated(b, activation)};
    case FULLY_CONNECTED:
      return {Kind::FullyConnected,
              CreateFullyConnected(b, activation, o.shuffled_weights ? 1 : 0, o.keep_dims, o.asymmetric_inputs, bias)};
    case GATHER: return {Kind::Gather, CreateGather(b, o.axis, o.batch_dims)};
    case GELU: return {Kind::Gelu, CreateFlag(b, o.approximate)};
    case IF: return {Kind::If, subgraphs()};
    case L2_NORMALIZATION: return {Kind::L2Norm, CreateActivated(b, activation)};
    case LEAKY_RELU: return {Kind::LeakyRelu, CreateReal(b, o.alpha)};
    case MEAN: case REDUCE_ALL: case REDUCE_ANY: case REDUCE_MAX: case REDUCE_MIN: case REDUCE_PROD:
    case SUM: return {Kind::Reducer, CreateFlag(b, o.keep_dims)};
    case MIRROR_PAD: return {Kind::MirrorPad, CreateMode(b, o.symmetric ? 1 : 0)};
    case MUL: return {Kind::Mul, CreateActivated(b, activation)};
    case PACK: return {Kind::Pack, CreateStack(b, inputs, o.axis)};
    case RESHAPE:
      return o.dimensions.empty() ? WrittenOptions() : WrittenOptions(Kind::Reshape, dimensions());
    case RESIZE_BILINEAR:
      return {Kind::Bilinear, CreateBilinear(b, o.align_corners, o.half_pixel_centers)};
    case RESIZE_NEAREST_NEIGHBOR:
      return {Kind::Nearest, CreateNearest(b, o.align_corners, o.half_pixel_centers)};
    case SHAPE: return {Kind::Shape, output_type()};
    case SOFTMAX: return {Kind::Softmax, CreateReal(b, o.beta)};
    case SPACE_TO_DEPTH: return {Kind::SpaceToDepth, CreateInteger(b, o.block_size)};
    case SPLIT: return {Kind::Split, CreateInteger(b, outputs)};
    case SPLIT_V: return {Kind::SplitV, CreateInteger(b, outputs)};
    case SQUEEZE: return {Kind::Squeeze, dimensions()};
    case STRIDED_SLICE:
      return {Kind::StridedSlice,
              CreateStridedSlice(b, o.masks.begin, o.masks.end, o.masks.ellipsis, o.masks.new_axis,
                                 o.masks.shrink, o.masks.end_is_offset)};
    case SUB: return {Kind::Sub, CreateSum(b, activation, o.power_of_two)};
    case SVDF: return {Kind::Svdf, CreateSvdf(b, o.rank, activation)};
    case TRANSPOSE_CONV:
      return {Kind::TransposeConv, CreateTransposeConv(b, padding, x, y, activation, bias)};
    case UNIDIRECTIONAL_SEQUENCE_LSTM:
      return {Kind::Lstm, CreateLstm(b, activation, o.cell_clip, o.projection_clip, o.time_major,
                                     o.diagonal)};
    case UNPACK: return {Kind::Unpack, CreateStack(b, outputs, o.axis)};
    case VAR_HANDLE: {
      const size_t slash = o.resource.find('/');
      return {Kind::VarHandle, CreateVarHandleDirect(b, o.resource.substr(0, slash).c_str(),
                                                     o.resource.substr(slash + 1).c_str())};
    }
    case WHILE: return {Kind::While, subgraphs()};
    default: return {};
  }
  // clang-format on
}

class Writer {
 public:
  Bytes Write(const graph::Model& model) {
    buffers_.push_back(wire::CreateBuffer(builder_));  // Buffer 0 stands for "no data".
    const auto subgraphs =
        Mapped(model.subgraphs, [&](const graph::Subgraph& graph) { return WriteSubgraph(graph); });
    std::vector<Offset<wire::Metadata>> metadata;
    metadata.reserve(model.metadata.size());
    for (const auto& [name, data] : model.metadata) {
      metadata.push_back(wire::CreateMetadataDirect(builder_, name.c_str(), AddBuffer(data)));
    }
    wire::FinishModelBuffer(
        builder_,
        wire::CreateModelDirect(builder_, 3, &codes_, &subgraphs, model.description.c_str(),
                                &buffers_, metadata.empty() ? nullptr : &metadata));
    return ToBytes({builder_.GetBufferPointer(), builder_.GetSize()});
  }

 private:
  Offset<flatbuffers::Vector<uint8_t>> WriteAligned(ByteSpan data) {
    if (data.empty()) return {};
    if (builder_.GetSize() + data.size() > kMostDataBytes)
      Refuse("a model of more than {} bytes cannot be written", kMostDataBytes);
    builder_.ForceVectorAlignment(data.size(), 1, kBufferAlignment);
    return builder_.CreateVector(data.data(), data.size());
  }

  uint32_t AddBuffer(ByteSpan data) {
    buffers_.push_back(wire::CreateBuffer(builder_, WriteAligned(data)));
    return buffers_.size() - 1;
  }

  // Vela keys tensors by their buffers, so one without data gets an empty buffer of its own.
  uint32_t BufferOf(const graph::Tensor& tensor) {
    if (tensor.data.empty()) return AddBuffer({});
    if (tensor.was_int4) return AddBuffer(PackInt4(tensor.data));
    uint32_t& index = shared_buffers_[{tensor.data.data(), tensor.data.size()}];
    if (index == 0) index = AddBuffer(tensor.data);
    return index;
  }

  Offset<wire::Quantization> WriteQuantization(const Quantization& quantization) {
    if (quantization.channels.empty()) return {};
    const std::vector<float> scales = Mapped(quantization.channels, &Affine::scale);
    const std::vector<int64_t> zero_points =
        Mapped(quantization.channels, [](Affine affine) { return int64_t{affine.zero_point}; });
    return wire::CreateQuantizationDirect(builder_, &scales, &zero_points, 0, quantization.axis);
  }

  Offset<wire::Tensor> WriteTensor(const graph::Tensor& tensor) {
    if (!tensor.unsupported.empty() && !HoldsFloat16(tensor))
      Refuse("a tensor with {} cannot be written", tensor.unsupported);
    Require(tensor.data.empty() || tensor.data.size() == tensor.info.bytes(),
            "expected {} bytes of data for {}, found {}", tensor.info.bytes(),
            Describe(tensor.info), tensor.data.size());
    Shape signature = tensor.info.shape;
    for (size_t axis = 0; axis < std::min(signature.size(), tensor.dynamic.size()); ++axis) {
      if (tensor.dynamic[axis]) signature[axis] = -1;
    }
    // One at a time: the order of a call's arguments would depend on the compiler.
    const uint32_t buffer = BufferOf(tensor);
    const auto quantization = WriteQuantization(tensor.info.quantization);
    return wire::CreateTensorDirect(builder_, &tensor.info.shape, TypeOf(tensor), buffer,
                                    tensor.info.name.c_str(), quantization, tensor.is_variable, 0,
                                    signature == tensor.info.shape ? nullptr : &signature);
  }

  uint32_t CodeOf(const graph::Operator& op, wire::Builtin builtin) {
    const auto [entry, is_new] = code_indices_.try_emplace({op.name, op.version}, codes_.size());
    if (is_new) {
      // Old runtimes read only the narrow field.
      const auto narrow =
          static_cast<int8_t>(std::min(builtin, wire::Builtin::PLACEHOLDER_FOR_GREATER_OP_CODES));
      const bool custom = op.name.starts_with(kCustomPrefix);
      codes_.push_back(wire::CreateOperatorCodeDirect(
          builder_, narrow, custom ? op.name.c_str() + kCustomPrefix.size() : nullptr, op.version,
          builtin));
    }
    return entry->second;
  }

  Offset<wire::Operator> WriteOperator(const graph::Subgraph& graph, const graph::Operator& op) {
    const wire::Builtin builtin = BuiltinOf(op);
    if (HasUnreadOptions(builtin))
      Refuse("{} cannot be written, since its options are not read", op.name);
    const uint32_t code = CodeOf(op, builtin);
    const WrittenOptions options = WriteOptions(builder_, graph, op, builtin);
    const Bytes custom = ToBytes(op.custom_options);
    const graph::Options& o = op.options;
    const Bytes attributes = ToBytes(o.attributes);
    const Offset<wire::Composite> composite =
        builtin != wire::Builtin::STABLEHLO_COMPOSITE
            ? 0
            : wire::CreateCompositeDirect(builder_, o.composite.c_str(), o.subgraphs[0],
                                          &attributes, 0, o.composite_version);
    return wire::CreateOperatorDirect(
        builder_, code, &op.inputs, &op.outputs, options.kind, options.table,
        custom.empty() ? nullptr : &custom, op.intermediates.empty() ? nullptr : &op.intermediates,
        0, 0, composite.IsNull() ? wire::LaterOptions::NONE : wire::LaterOptions::Composite,
        composite.Union());
  }

  Offset<wire::Subgraph> WriteSubgraph(const graph::Subgraph& graph) {
    std::vector<Offset<wire::Tensor>> tensors(graph.tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      tensors[i] =
          AtPlace(fmt::format("tensor {}", i), [&] { return WriteTensor(graph.tensors[i]); });
    }
    std::vector<Offset<wire::Operator>> operators(graph.operators.size());
    for (size_t i = 0; i < operators.size(); ++i) {
      operators[i] = AtPlace(fmt::format("operator {}", i),
                             [&] { return WriteOperator(graph, graph.operators[i]); });
    }
    return wire::CreateSubgraphDirect(builder_, &tensors, &graph.inputs, &graph.outputs,
                                      &operators);
  }

  Builder builder_;
  std::vector<Offset<wire::Buffer>> buffers_;
  std::vector<Offset<wire::OperatorCode>> codes_;
  std::map<std::pair<const uint8_t*, size_t>, uint32_t> shared_buffers_;
  std::map<std::pair<std::string, int>, uint32_t> code_indices_;
};

}  // namespace

Bytes WriteModel(const graph::Model& model) { return Writer().Write(model); }

}  // namespace bittrue::tflite
