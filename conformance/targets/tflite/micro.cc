// TFLite Micro: what its reference kernels refuse, and where they go wrong in silence.
#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/check/rules.h"
#include "conformance/targets/tflite/cmsis_nn.h"
#include "conformance/targets/tflite/runtimes.h"
#include "conformance/targets/tflite/varying_shapes.h"

namespace bittrue::checks {
namespace {

using enum Severity;
using graph::Tensor;
using tflite::Defect;

struct Kernels {
  std::string_view operators;
  std::string_view types;  // Of the data. Empty for any.
};

constexpr Kernels kKernels[] = {
    {"ASSIGN_VARIABLE BROADCAST_TO CALL_ONCE IF READ_VARIABLE RESHAPE SHAPE SQUEEZE VAR_HANDLE "
     "WHILE",
     ""},
    {"CEIL COS EXP FLOOR FLOOR_DIV FLOOR_MOD L2_POOL_2D LOG NEG ROUND SIN SQRT SQUARE "
     "CUSTOM:TFLite_Detection_PostProcess",
     "float32"},
    {"ADD_N ARG_MAX ARG_MIN BATCH_TO_SPACE_ND CUMSUM DEPTH_TO_SPACE ELU EMBEDDING_LOOKUP "
     "GATHER GATHER_ND HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX MIRROR_PAD REDUCE_MAX "
     "REDUCE_MIN RESIZE_BILINEAR SPACE_TO_BATCH_ND SPACE_TO_DEPTH SVDF",
     "float32 int8"},
    {"ABS AVERAGE_POOL_2D BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D EXPAND_DIMS FULLY_CONNECTED "
     "LEAKY_RELU LOGISTIC MAX_POOL_2D MEAN PRELU RELU RELU6 RESIZE_NEAREST_NEIGHBOR RSQRT "
     "SELECT_V2 SOFTMAX SUM TANH TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM",
     "float32 int8 int16"},
    {"ADD DIV DYNAMIC_UPDATE_SLICE MUL PAD PADV2 SPLIT SPLIT_V SQUARED_DIFFERENCE SUB UNPACK",
     "float32 int8 int16 int32"},
    {"SLICE STRIDED_SLICE", "float32 int8 int16 int32 bool"},
    {"FILL", "float32 int8 int32"},
    {"MAXIMUM MINIMUM PACK", "float32 int8 int16 int32 int64"},
    {"CONCATENATION", "float32 int8 int16 int32 int64 bool"},
    {"REVERSE_V2", "float32 int8 uint8 int16 int32 int64 bool"},
    {"EQUAL NOT_EQUAL", "float32 int8 int32 int64 bool"},
    {"GREATER", "float32 int8 int16 int32 int64"},
    {"GREATER_EQUAL LESS LESS_EQUAL ZEROS_LIKE", "float32 int8 int32 int64"},
    {"LOGICAL_AND LOGICAL_NOT LOGICAL_OR REDUCE_ALL", "bool"},
    {"BROADCAST_ARGS", "int32 int64"},
    {"CAST", "float32 int8 int16 int32 uint32 bool"},
    {"QUANTIZE", "float32 int8 uint8 int16 int32"},
    {"DEQUANTIZE", "int8 uint8 int16"},
    {"CUSTOM:ethos-u CUSTOM:CIRCULAR_BUFFER CUSTOM:TFLM_DECODE CUSTOM:SignalDelay "
     "CUSTOM:SignalEnergy CUSTOM:SignalFftAutoScale CUSTOM:SignalFilterBank "
     "CUSTOM:SignalFilterBankLog CUSTOM:SignalFilterBankSpectralSubtraction "
     "CUSTOM:SignalFilterBankSquareRoot CUSTOM:SignalFramer CUSTOM:SignalIrfft "
     "CUSTOM:SignalOverlapAdd CUSTOM:SignalPCAN CUSTOM:SignalRfft CUSTOM:SignalStacker "
     "CUSTOM:SignalWindow",
     ""},
};

const Kernels* FindKernels(std::string_view name) {
  for (const Kernels& kernels : kKernels) {
    if (IsOneOf(name, kernels.operators)) return &kernels;
  }
  return nullptr;
}

// "MAX_POOL_2D" is registered by AddMaxPool2D().
std::string ResolverCall(std::string name) {
  static const std::map<std::string, std::string> kIrregular = {
      {"BATCH_MATMUL", "BatchMatMul"},
      {"CUMSUM", "CumSum"},
      {"PADV2", "PadV2"},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"},
      {"CUSTOM:ethos-u", "EthosU"},
      {"CUSTOM:CIRCULAR_BUFFER", "CircularBuffer"},
      {"CUSTOM:TFLM_DECODE", "Decode"},
      {"CUSTOM:TFLite_Detection_PostProcess", "DetectionPostprocess"}};
  if (const auto found = kIrregular.find(name); found != kIrregular.end())
    return "Add" + found->second + "()";
  if (constexpr std::string_view kSignal = "CUSTOM:Signal"; name.starts_with(kSignal))
    return "Add" + name.substr(kSignal.size()) + "()";
  const std::string lower = Lowercase(name);
  for (size_t i = name.size(); i-- > 1;) {
    if (name[i - 1] != '_' && name[i - 1] != '2') name[i] = lower[i];
  }
  std::erase(name, '_');
  return "Add" + name + "()";
}

class MicroCheck {
 public:
  MicroCheck(const KernelCall& node, std::vector<Finding>& findings)
      : node_(node), type_(node.type()), findings_(findings) {}

  bool Run(bool is_registered) {
    const Kernels* kernels = FindKernels(node_.name());
    if (kernels == nullptr && !is_registered) {
      Add({"tflm-operator", kError, fmt::format("TFLite Micro has no kernel for {}", node_.name()),
           node_.IsCustom()
               ? "Write the kernel, register it with AddCustom(), and name it with --custom-op."
               : "Replace it with operators that TFLite Micro has, or move it out of the model.",
           node_.name()});
    }
    if (kernels == nullptr || !CheckTypes(kernels->types)) return false;
    CheckRank();
    CheckConstants();
    CheckVaryingShape();
    CheckSilentFaults();
    CheckBatchPadding();
    CheckAssertions();
    Append(findings_, CmsisFindings(node_));
    return true;
  }

 private:
  void Add(Finding finding) { findings_.push_back(std::move(finding)); }

  bool Accepts(std::string_view role, const Tensor& tensor, std::string_view types) {
    const std::string type = TypeOf(tensor);
    if (types.empty() || type == "none" || IsOneOf(type, types)) return true;
    Add({"tflm-type", kError,
         fmt::format("TFLite Micro's {} does not take {} {}", node_.name(), type, role),
         type == "uint8" ? "Quantise the model to int8."
                         : "Convert so that this operator has one of the allowed types, or move it "
                           "out of the model.",
         type, std::string(types)});
    return false;
  }

  bool CheckTypes(std::string_view types) {
    if (!Accepts("data", node_.Data(), types)) return false;
    if (node_.HasWeights() || node_.Is("SVDF UNIDIRECTIONAL_SEQUENCE_LSTM BATCH_MATMUL")) {
      const Tensor& weights = node_.In(node_.Is("UNIDIRECTIONAL_SEQUENCE_LSTM") ? 2 : 1);
      if (type_ == "float32" && IsOneOf(TypeOf(weights), "int4 int8 uint8")) {
        Add({"tflm-hybrid", kError,
             "it has float32 data and integer weights, and TFLite Micro has no dynamic-range "
             "kernels",
             "Quantise the activations too, with a representative data set.", TypeOf(weights),
             "float32"});
        return false;
      }
      const bool takes_int4 =
          type_ == "int8" && node_.Is("CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED");
      const bool same = type_ == "float32" || node_.Is("BATCH_MATMUL");
      if (!Accepts("weights", weights, same ? type_ : takes_int4 ? "int8 int4" : "int8"))
        return false;
    }
    if (node_.Is("GATHER GATHER_ND")) return Accepts("indices", node_.In(1), "int32");
    if (node_.Is("MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_ALL CUMSUM"))
      return Accepts("axes", node_.In(1), "int32");
    if (node_.Is("ARG_MAX ARG_MIN"))
      return Accepts("axes", node_.In(1), "int32") && Accepts("output", node_.Out(), "int32");
    if (node_.Is("PAD PADV2")) return Accepts("margins", node_.In(1), "int32");
    if (node_.Is("PRELU") && type_ != "float32") return Accepts("slopes", node_.In(1), "int8");
    if (node_.Is("FULLY_CONNECTED")) return Accepts("output", node_.Out(), type_);
    if (node_.Is("SOFTMAX"))
      return Accepts("output", node_.Out(), type_ == "int8" ? "int8 int16" : type_);
    if (node_.Is("SHAPE")) return Accepts("output", node_.Out(), "int32");
    if (node_.Is("CAST"))
      return Accepts("output", node_.Out(), "float32 int8 int16 int32 uint32 bool");
    if (node_.Is("QUANTIZE")) {
      return Accepts(fmt::format("output from {}", type_), node_.Out(),
                     type_ == "uint8"   ? "int8"
                     : type_ == "int8"  ? "int8 uint8 int16 int32"
                     : type_ == "int16" ? "int8 int16 int32"
                                        : "int8 int16");
    }
    return true;
  }

  void CheckRank() {
    if (node_.IsCustom()) return;
    Range ranks{0, 6};
    if (node_.Is("STRIDED_SLICE L2_NORMALIZATION")) ranks.max = 4;
    if (node_.Is("PAD PADV2 TRANSPOSE SLICE BROADCAST_TO BATCH_MATMUL MIRROR_PAD GATHER_ND"))
      ranks.max = 5;
    if (node_.Is("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND")) ranks = {3, 4};
    const int rank = node_.Is("BROADCAST_TO") ? node_.Out().info.rank() : node_.Data().info.rank();
    if (ranks.Contains(rank) || node_.Is("RESHAPE")) return;
    Add({"tflm-rank", kError,
         fmt::format("TFLite Micro's {} does not take a {}-D tensor", node_.name(), rank),
         "Merge neighbouring axes with a RESHAPE before it, and restore them with another after "
         "it.",
         std::to_string(rank), fmt::format("rank {} to {}", ranks.min, ranks.max)});
  }

  void CheckConstants() {
    std::vector<int> inputs;
    if (node_.Is(
            "PAD PADV2 TRANSPOSE EXPAND_DIMS BROADCAST_TO RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"))
      inputs = {1};
    if (node_.Is("SPLIT FILL")) inputs = {0};
    if (node_.Is("SPLIT_V")) inputs = {2};
    if (node_.Is("STRIDED_SLICE")) inputs = {1, 2, 3};
    for (const int input : inputs) {
      if (!node_.In(input).data.empty() || node_.In(input).info.elements() == 0) continue;
      return Add({"tflm-dynamic-operand", kError,
                  fmt::format("input {} decides a shape but is not a constant, and TFLite Micro "
                              "plans all memory ahead",
                              input),
                  "Convert with fixed input shapes, so that the converter folds it.", "computed",
                  "constant"});
    }
  }

  void CheckVaryingShape() {
    const std::optional<int> input = InputThatVariesShape(node_);
    if (!input) return;
    const std::string stored = ToString(node_.Out().info.shape);
    Add({"tflm-varying-shape", kError,
         fmt::format(
             "its output's shape depends on the values that input {} has at run time. TFLite Micro "
             "keeps the stored shape {}, and gives wrong values without an error",
             *input, stored),
         node_.graph() > 0 ? "Unroll the loop, as with unroll=True in a Keras RNN, or use the "
                             "fused LSTM operator."
                           : "Compute with tensors of a fixed size, and mask what is not needed.",
         stored, "a fixed shape"});
  }

  void Misreads(bool applies, const std::string& id, std::string_view what,
                const std::string& advice) {
    if (applies)
      Add({id, kError,
           fmt::format("TFLite Micro {}, and gives wrong values without an error", what), advice});
  }

  void CheckSilentFaults() {
    Misreads(!node_.IsFreeOf(Defect::kDataByOffset), "tflm-buffer-offset",
             "ignores constants that are stored at Buffer.offset",
             "Convert without buffer offsets, so that constants lie inside the FlatBuffer.");
    for (const Defect& defect : node_.Defects(Defect::kDepthMultiplier)) {
      Misreads(true, "tflm-depth-multiplier", fmt::format("trusts the options ({})", defect.cause),
               "Correct depth_multiplier.");
    }
    for (const Defect& defect : node_.Defects(Defect::kInBufferZero)) {
      Misreads(
          !IsConstant(node_.subgraph().tensors[defect.place.index]), "tflm-buffer-zero",
          fmt::format("takes the data of buffer 0 as the memory of tensor {}", defect.place.index),
          "Leave buffer 0 empty, and move its data to another.");
    }
    for (int input = 0; input < node_.input_count(); ++input) {
      const Tensor& tensor = node_.In(input);
      Misreads(tensor.is_variable &&
                   std::ranges::any_of(tensor.data, [](uint8_t byte) { return byte != 0; }),
               "tflm-variable-data",
               fmt::format("drops the data of input {}, since it is a variable", input),
               "Clear is_variable.");
    }
    const bool loses_scale = !node_.AllActivations([&](const Tensor& tensor) {
      return node_.IsQuantized(tensor) == tensor.info.quantized();
    }) || (node_.Is("PRELU FULLY_CONNECTED") &&
           node_.IsQuantized(node_.In(1)) != node_.In(1).info.quantized());
    Misreads(loses_scale && (ComputesWithScales(node_) || node_.Is("MEAN SUM")), "tflm-zero-point",
             "drops a scale that has no zero point", "Give each scale a zero point.");
    const std::vector<Affine>& channels = node_.Data().info.quantization.channels;
    Misreads(node_.Is("DEQUANTIZE") &&
                 std::ranges::count(channels, AffineOf(node_.Data())) != std::ssize(channels),
             "tflm-dequantize-channels", "dequantises every channel with the first one's scale",
             "Quantise this tensor with one scale, or quantise the activations too.");
    Misreads(node_.Is("TRANSPOSE_CONV") && type_ == "int16" && TypeOf(node_.In(3)) == "int32",
             "tflm-bias-type", "reads this int32 bias as int64", "Use an int64 bias.");
    Misreads(
        node_.Is("RELU6") && type_ != "float32" && AffineOf(node_.Data()) != AffineOf(node_.Out()),
        "tflm-relu6-scale", "does not rescale RELU6 to its output's quantisation",
        "Fuse it into the layer before, or quantise its output as its input.");
  }

  // An arena that starts as zeros hides it, where 0 is the right value.
  void CheckBatchPadding() {
    if (!PadsItsBatches(node_)) return;
    const int32_t zero_point = AffineOf(node_.Out()).zero_point;
    Add({"tflm-space-to-batch-padding", zero_point == 0 ? kWarning : kError,
         fmt::format("TFLite Micro pads with an uninitialised byte of its arena in place of the "
                     "zero point {}, and gives wrong values at the border without an error",
                     zero_point),
         "Convert with a fixed batch size, which turns this pattern back into a dilated "
         "convolution.",
         "uninitialised", std::to_string(zero_point)});
  }

  // A build with NDEBUG has none.
  void CheckAssertions() {
    if (node_.Is("FULLY_CONNECTED") && type_ != "float32" &&
        AffineOf(node_.In(1)).zero_point != 0) {
      Add({"tflm-assertion", kWarning,
           "in TFLite Micro, with or without CMSIS-NN, an assertion aborts at weights with a zero "
           "point",
           "Quantise the weights symmetrically."});
    }
    const bool odd_bias = !node_.Has(2) || (type_ == "int16" && TypeOf(node_.In(2)) == "int32");
    if (node_.Is("DEPTHWISE_CONV_2D") && type_ != "float32" && odd_bias) {
      Add({"tflm-assertion", kNote,
           "in TFLite Micro without CMSIS-NN, an assertion aborts at a DEPTHWISE_CONV_2D without a "
           "bias, or with int16 values and an int32 bias",
           "Give it a bias: int32 for int8 values, and int64 for int16."});
    }
  }

  const KernelCall& node_;
  const std::string& type_;
  std::vector<Finding>& findings_;
};

}  // namespace

bool CheckMicroKernel(const KernelCall& call, bool is_registered, std::vector<Finding>& findings) {
  return MicroCheck(call, findings).Run(is_registered);
}

std::optional<std::string> ResolverCallOf(const std::string& operator_name) {
  if (FindKernels(operator_name) == nullptr) return std::nullopt;
  return ResolverCall(operator_name);
}

bool PadsItsBatches(const Node& node) {
  return node.Is("SPACE_TO_BATCH_ND") &&
         std::ranges::any_of(node.Integers(2), [](int64_t margin) { return margin > 0; });
}

void AddResolverCalls(const std::set<std::string>& operators, CheckReport& report) {
  std::vector<std::string> calls;
  for (const std::string& name : operators) {
    if (const std::optional<std::string> call = ResolverCallOf(name)) calls.push_back(*call);
  }
  report.Add({"tflm-resolver", kNote,
              fmt::format("it needs a MicroMutableOpResolver<{}> with {}", calls.size(),
                          Join(calls, ", ")),
              "Make these calls on the resolver before you construct the MicroInterpreter.",
              std::to_string(calls.size())});
  report.facts.push_back({"resolver", "Resolver calls", calls});
}

}  // namespace bittrue::checks
