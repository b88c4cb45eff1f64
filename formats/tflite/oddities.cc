#include "formats/tflite/oddities.h"

#include "base/error.h"
#include "base/text.h"
#include "formats/flatbuffer_vectors.h"

namespace bittrue::tflite {
namespace {

void AddQuantizationOddities(const wire::Quantization& stored, int rank,
                             std::vector<Defect>& found) {
  const uint32_t scales = Length(stored.scales()), zero_points = Length(stored.zero_points());
  if (zero_points != scales) {
    found.push_back({zero_points == 0 ? Defect::kNoZeroPoint : Defect::kZeroPointCount,
                     {},
                     fmt::format("it has {} and {}", Counted(scales, "scale"),
                                 Counted(zero_points, "zero point"))});
  }
  if (stored.axis() < 0 || (rank > 0 && stored.axis() >= rank)) {
    found.push_back(
        {Defect::kQuantizedAxis,
         {},
         fmt::format("it has rank {}, but quantized_dimension is {}", rank, stored.axis())});
  }
}

// The option that repeats how many inputs or outputs there are. Without its table it is 0.
std::optional<int> CountInOptions(const wire::Operator& stored, std::string_view name) {
  const auto count = [](const wire::Stack* table) { return table != nullptr ? table->count() : 0; };
  const auto value = [](const wire::Integer* table) {
    return table != nullptr ? table->value() : 0;
  };
  if (name == "PACK") return count(stored.options_as_Pack());
  if (name == "UNPACK") return count(stored.options_as_Unpack());
  if (name == "SPLIT") return value(stored.options_as_Split());
  if (name == "SPLIT_V") return value(stored.options_as_SplitV());
  return {};
}

// The option that repeats the output's type. Without its table it is float32.
std::optional<wire::Type> TypeInOptions(const wire::Operator& stored, std::string_view name) {
  const auto type = [](const wire::Mode* table) {
    return table != nullptr ? static_cast<wire::Type>(table->value()) : wire::Type::FLOAT32;
  };
  if (name == "ARG_MAX") return type(stored.options_as_ArgMax());
  if (name == "ARG_MIN") return type(stored.options_as_ArgMin());
  if (name == "SHAPE") return type(stored.options_as_Shape());
  return {};
}

wire::Type BiasTypeInOptions(const wire::Operator& stored) {
  if (const auto* table = stored.options_as_Conv()) return table->bias_type();
  if (const auto* table = stored.options_as_TransposeConv()) return table->bias_type();
  if (const auto* table = stored.options_as_FullyConnected()) return table->bias_type();
  return wire::Type::FLOAT32;
}

bool IsKnown(wire::Type type) { return type >= wire::Type::MIN && type <= wire::Type::MAX; }
bool IsForIndices(wire::Type type) {
  return type == wire::Type::INT32 || type == wire::Type::INT64;
}

}  // namespace

std::vector<Defect> OdditiesOf(const wire::Model& root, const wire::Tensor& stored,
                               const graph::Tensor& tensor) {
  std::vector<Defect> found;
  if (tensor.unsupported == kUnreadable) return found;
  if (tensor.info.quantized())
    AddQuantizationOddities(*stored.quantization(), tensor.info.rank(), found);
  if (Length(root.buffers()) == 0) return found;
  const uint32_t inside = Length(root.buffers()->Get(stored.buffer())->data());
  if (stored.buffer() == 0 && inside > 0)
    found.push_back({Defect::kInBufferZero, {}, "it names buffer 0, which holds data"});
  if (tensor.data.empty()) return found;
  const size_t bytes = tensor.was_int4 ? (tensor.data.size() + 1) / 2 : tensor.data.size();
  if (inside == 0) {
    found.push_back(
        {Defect::kDataByOffset, {}, "its data lies behind the FlatBuffer, at Buffer.offset"});
  } else if (inside > bytes) {
    found.push_back({Defect::kLongBuffer,
                     {},
                     fmt::format("its buffer has {} bytes, of which {} takes {}", inside,
                                 Describe(tensor.info), bytes)});
  }
  return found;
}

std::vector<Defect> OdditiesOf(const wire::Operator& stored, const graph::Operator& op,
                               const graph::Subgraph& graph) {
  std::vector<Defect> found;
  const auto note = [&](bool applies, Defect::Kind kind, std::string cause) {
    if (applies) found.push_back({kind, {}, std::move(cause)});
  };
  note(stored.options() == nullptr, Defect::kNoOptions, "it has no options");
  if (const std::optional<int> count = CountInOptions(stored, op.name)) {
    const int64_t actual = std::ssize(op.name == "PACK" ? op.inputs : op.outputs);
    note(*count != actual, *count < actual ? Defect::kCountTooLow : Defect::kCountTooHigh,
         fmt::format("its options count {} parts, but it has {}", *count, actual));
  }
  const std::optional<wire::Type> output = TypeInOptions(stored, op.name);
  const wire::Type bias = BiasTypeInOptions(stored);
  note(!IsKnown(output.value_or(bias)), Defect::kUnknownType, "its options name an unknown type");
  note(output ? !IsForIndices(*output) : bias != wire::Type::FLOAT32 && !IsForIndices(bias),
       Defect::kOtherType, "the type in its options is neither int32 nor int64");
  if (output && IsForIndices(*output) && !op.outputs.empty()) {
    const ElementType named =
        *output == wire::Type::INT64 ? ElementType::kInt64 : ElementType::kInt32;
    note(graph.tensors[op.outputs[0]].info.type != named, Defect::kOutputType,
         "the type in its options is not its output's");
  }
  if (op.name == "MIRROR_PAD") {
    const wire::Mode* mode = stored.options_as_MirrorPad();
    note(mode == nullptr || mode->value() < 0 || mode->value() > 1, Defect::kMirrorMode,
         "its mode is neither REFLECT nor SYMMETRIC");
  }
  const wire::Depthwise* options = stored.options_as_Depthwise();
  if (options == nullptr || op.inputs.size() < 2 || op.inputs[0] < 0 || op.inputs[1] < 0)
    return found;
  const Shape& input = graph.tensors[op.inputs[0]].info.shape;
  const Shape& weights = graph.tensors[op.inputs[1]].info.shape;
  if (input.size() != 4 || weights.size() != 4) return found;
  note(int64_t{input[3]} * options->depth_multiplier() != weights[3], Defect::kDepthMultiplier,
       fmt::format("depth_multiplier is {}, but the weights turn {} channels into {}",
                   options->depth_multiplier(), input[3], weights[3]));
  return found;
}

}  // namespace bittrue::tflite
