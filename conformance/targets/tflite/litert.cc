// LiteRT: the operators, versions and types for which it has a kernel.
#include <map>

#include "base/error.h"
#include "conformance/targets/tflite/kernel.h"
#include "conformance/targets/tflite/runtimes.h"

namespace bittrue::checks {
namespace {

// Only these types have been tried, so no operator is refused for any other.
constexpr std::string_view kTriedTypes = "float32 int8 uint8 int16 int32 int64 bool";

// Operators, and the types of data that they take. Others take all.
constexpr std::pair<std::string_view, std::string_view> kLiteTypes[] = {
    {"CEIL COS FLOOR L2_POOL_2D ROUND SIN SQUARE", "float32"},
    {"ELU SVDF", "float32 int8"},
    {"HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX RELU_0_TO_1 RELU_N1_TO_1", "float32 int8 uint8"},
    {"BATCH_MATMUL EXP LOG RSQRT SQRT UNIDIRECTIONAL_SEQUENCE_LSTM", "float32 int8 int16"},
    {"AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED GELU LEAKY_RELU LOGISTIC "
     "MAX_POOL_2D PRELU RELU RELU6 RESIZE_BILINEAR SOFTMAX TANH TRANSPOSE_CONV",
     "float32 int8 uint8 int16"},
    {"ADD_N POW", "float32 int32"},
    {"SQUARED_DIFFERENCE", "float32 int8 int32"},
    {"ABS FLOOR_DIV", "float32 int8 int16 int32"},
    {"DIV QUANTIZE", "float32 int8 uint8 int16 int32"},
    {"CUMSUM ZEROS_LIKE", "float32 int32 int64"},
    {"FLOOR_MOD NEG REDUCE_PROD", "float32 int8 int16 int32 int64"},
    {"DEPTH_TO_SPACE SPACE_TO_DEPTH", "float32 int8 uint8 int32 int64"},
    {"ADD GREATER GREATER_EQUAL LESS LESS_EQUAL MAXIMUM MEAN MINIMUM MUL PACK SPLIT SPLIT_V SUB",
     "float32 int8 uint8 int16 int32 int64"},
    {"ARG_MAX ARG_MIN", "float32 int8 uint8 int32 bool"},
    {"RESIZE_NEAREST_NEIGHBOR UNPACK", "float32 int8 uint8 int16 int32 bool"},
    {"SCATTER_ND", "float32 int8 uint8 int32 int64 bool"},
    {"DEQUANTIZE", "int8 uint8 int16"},
    {"BROADCAST_ARGS", "int32 int64"},
    {"LOGICAL_AND LOGICAL_NOT LOGICAL_OR REDUCE_ALL REDUCE_ANY", "bool"},
};

constexpr std::string_view kLiteCustomOperators =
    "CUSTOM:AudioSpectrogram CUSTOM:Mfcc CUSTOM:NumericVerify CUSTOM:TFLite_Detection_PostProcess";

// Those that LiteRT 2.4 registers. They are TensorFlow Lite's, but for a few.
Range LiteVersions(const Node& node) {
  static const std::map<std::string, Range> kOwn = {
      {"BATCH_MATMUL", {1, 5}}, {"BROADCAST_TO", {2, 5}},     {"CAST", {1, 10}},
      {"DEQUANTIZE", {1, 10}},  {"EMBEDDING_LOOKUP", {1, 6}}, {"FULLY_CONNECTED", {1, 16}},
      {"GREATER", {1, 3}},      {"STABLEHLO_CBRT", {1, 0}}};
  if (const auto own = kOwn.find(node.name()); own != kOwn.end()) return own->second;
  return {1, node.IsCustom() ? 1 : NewestVersion(node)};
}

Finding MissingLiteKernel(const Node& node) {
  if (node.name().starts_with("CUSTOM:Flex")) {
    return {"flex-operator", Severity::kError,
            "it is a TensorFlow operator, which runs only with the Flex delegate",
            "Convert with TFLITE_BUILTINS alone, or link that delegate and give --custom-op Flex."};
  }
  return {"custom-operator", Severity::kError,
          "it is a custom operator, which the standard resolver lacks",
          "Register its kernel or load its delegate, and name it with --custom-op."};
}

}  // namespace

bool CheckLiteKernel(const KernelCall& call, bool is_registered, std::vector<Finding>& findings) {
  if (call.IsCustom() && !call.Is(kLiteCustomOperators)) {
    if (!is_registered) findings.push_back(MissingLiteKernel(call));
    return false;
  }
  if (const Range versions = LiteVersions(call); !versions.Contains(call.op().version)) {
    const bool none = versions.max < versions.min;
    findings.push_back(
        {"litert-operator", Severity::kError,
         none ? fmt::format("LiteRT has no kernel for {}", call.name())
              : fmt::format("LiteRT has no kernel for version {} of {}", call.op().version,
                            call.name()),
         "Convert with the converter of the runtime's release, to built-in operators.",
         std::to_string(call.op().version),
         none ? "" : fmt::format("version {} to {}", versions.min, versions.max)});
  }
  for (const auto& [operators, types] : kLiteTypes) {
    if (!call.Is(operators) || IsOneOf(call.type(), types) || !IsOneOf(call.type(), kTriedTypes))
      continue;
    findings.push_back({"litert-type", Severity::kError,
                        fmt::format("LiteRT's {} does not take {} data", call.name(), call.type()),
                        "Convert so that this operator has one of the allowed types.", call.type(),
                        std::string(types)});
    return false;
  }
  return true;
}

}  // namespace bittrue::checks
