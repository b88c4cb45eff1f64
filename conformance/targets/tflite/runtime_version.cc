// The oldest TensorFlow Lite runtime that can run a model.
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/targets/tflite/runtimes.h"
#include "formats/onnx/reader.h"
#include "sim/ethosu/layout.h"

namespace bittrue::checks {
namespace {

using enum Severity;

// 100 x major + minor
using Release = int;
constexpr Release kNewestRelease = 223;

struct History {
  std::string_view operators;
  std::vector<Release> releases;  // That brought version 1, version 2, ...
};

// As TensorFlow Lite's tools/versioning records them.
const std::vector<History>& Histories() {
  static const std::vector<History> kAll = {
      {"ABS", {113, 204, 205, 206, 212}},
      {"ADD", {105, 114, 204, 206, 213, 223}},
      {"ADD_N CEIL ELU MATRIX_DIAG MATRIX_SET_DIAG RANK REVERSE_SEQUENCE ROUND UNIQUE", {114}},
      {"ARG_MAX ARG_MIN", {109, 114, 209}},
      {"ASSIGN_VARIABLE BROADCAST_ARGS CONV_3D_TRANSPOSE READ_VARIABLE REDUCE_ALL "
       "VAR_HANDLE",
       {206}},
      {"ATAN2 RELU_0_TO_1 UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_PROD "
       "UNSORTED_SEGMENT_SUM",
       {210}},
      {"AVERAGE_POOL_2D MAX_POOL_2D RNN", {105, 114, 203}},
      {"BATCH_MATMUL", {203, 203, 204, 205}},
      {"BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND", {106, 114, 203, 212}},
      {"BIDIRECTIONAL_SEQUENCE_LSTM", {114, 114, 114}},
      {"BIDIRECTIONAL_SEQUENCE_RNN LOGISTIC TANH UNIDIRECTIONAL_SEQUENCE_RNN", {114, 114, 203}},
      {"BITCAST BITWISE_XOR RIGHT_SHIFT", {213}},
      {"BROADCAST_TO", {205, 205, 205, 223}},
      {"BUCKETIZE MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM", {208}},
      {"CALL_ONCE COMPLEX_ABS CONV_3D HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT "
       "HASHTABLE_SIZE IMAG REAL RFFT2D",
       {205}},
      {"CAST", {105, 207, 208, 209, 212, 215, 217, 221, 223}},
      {"CONCATENATION", {105, 114, 203, 214, 221, 223, 223}},
      {"CONV_2D", {105, 114, 114, 203, 204, 209, 211, 215}},
      {"COS", {114, 223}},
      {"CUMSUM", {204}},
      {"DENSIFY SEGMENT_SUM", {202}},
      {"DEPTHWISE_CONV_2D", {105, 112, 114, 202, 203, 203, 211}},
      {"DEPTH_TO_SPACE", {201, 205}},
      {"DEQUANTIZE", {113, 114, 115, 202, 207, 218, 221, 222, 223}},
      {"DILATE REDUCE_WINDOW STABLEHLO_RNG_BIT_GENERATOR STABLEHLO_SCATTER", {215}},
      {"DIV", {106, 203}},
      {"DYNAMIC_UPDATE_SLICE", {209, 217, 219, 220, 221, 222}},
      {"EMBEDDING_LOOKUP", {113, 114, 114, 218, 221}},
      {"EMBEDDING_LOOKUP_SPARSE HASHTABLE_LOOKUP L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION"
       " LSH_PROJECTION RELU_N1_TO_1 RESHAPE SKIP_GRAM",
       {105}},
      {"EQUAL", {114, 114, 203, 213, 221}},
      {"EXP", {107, 212}},
      {"EXPAND_DIMS POW SHAPE", {110}},
      {"FAKE_QUANT", {105, 110}},
      {"FILL", {113, 203, 205, 212, 223}},
      {"FLOOR NEG", {109}},
      {"FLOOR_DIV GREATER_EQUAL LESS", {114, 114, 213}},
      {"FLOOR_MOD", {113, 213}},
      {"FULLY_CONNECTED", {105, 110, 114, 114, 200, 201, 203, 203, 203, 211, 215, 217, 218, 221}},
      {"GATHER", {106, 114, 115, 204, 205, 213, 215, 223}},
      {"GATHER_ND", {114, 203, 205, 213, 216, 223}},
      {"GELU", {209, 209, 223}},
      {"GREATER LESS_EQUAL LOG_SOFTMAX", {114, 114}},
      {"HARD_SWISH IF WHILE", {115}},
      {"L2_NORMALIZATION SPACE_TO_DEPTH", {105, 114}},
      {"LEAKY_RELU", {113, 203}},
      {"LOG", {114, 215}},
      {"LOGICAL_AND LOGICAL_NOT LOGICAL_OR ONE_HOT REDUCE_ANY", {111}},
      {"LSTM", {107, 110, 114, 203}},
      {"MAXIMUM MINIMUM", {114, 114, 203, 203}},
      {"MEAN", {106, 114, 204}},
      {"MIRROR_PAD", {113, 203, 212}},
      {"MUL", {105, 114, 115, 203, 206, 211, 213, 223}},
      {"NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND", {201}},
      {"NOT_EQUAL", {114, 114, 203, 221}},
      {"PACK", {111, 114, 203, 213, 223}},
      {"PAD", {105, 114, 204, 206, 220, 223}},
      {"PADV2", {109, 114, 204, 206, 220, 223}},
      {"PRELU", {108}},
      {"QUANTIZE", {114, 115, 207, 221, 221, 221}},
      {"RANGE", {113, 214}},
      {"REDUCE_MAX REDUCE_MIN", {111, 114, 205}},
      {"REDUCE_PROD", {111, 206}},
      {"RELU", {105, 201, 205}},
      {"RELU6", {105, 114, 205}},
      {"RESIZE_BILINEAR", {107, 114, 202, 205}},
      {"RESIZE_NEAREST_NEIGHBOR", {113, 114, 203, 204}},
      {"REVERSE_V2", {114, 202, 205, 223}},
      {"RSQRT", {110, 205, 215}},
      {"SELECT", {114, 114, 212, 212}},
      {"SELECT_V2", {202, 212}},
      {"SIGN", {211, 212}},
      {"SIN", {109, 223}},
      {"SLICE", {114, 114, 114, 204, 205, 214, 221, 223}},
      {"SOFTMAX", {105, 114, 203, 223}},
      {"SPARSE_TO_DENSE", {109, 114, 115}},
      {"SPLIT", {105, 114, 114, 203, 223}},
      {"SPLIT_V", {113, 203, 223}},
      {"SQRT", {110, 221}},
      {"SQUARE ZEROS_LIKE", {112}},
      {"SQUARED_DIFFERENCE", {113, 205}},
      {"SQUEEZE", {106, 205}},
      {"STABLEHLO_ADD STABLEHLO_GATHER STABLEHLO_MAXIMUM STABLEHLO_MINIMUM "
       "STABLEHLO_MULTIPLY STABLEHLO_PAD STABLEHLO_REDUCE_WINDOW",
       {216}},
      {"STABLEHLO_AND STABLEHLO_CASE STABLEHLO_CBRT STABLEHLO_COMPOSITE "
       "STABLEHLO_SHIFT_LEFT",
       {217}},
      {"STRIDED_SLICE", {106, 114, 201, 202, 205, 206, 214, 214}},
      {"SUB", {106, 114, 203, 204, 204}},
      {"SUM", {110, 115}},
      {"SVDF", {105, 114, 202, 203}},
      {"TILE", {110, 202, 208}},
      {"TOPK_V2", {107, 114, 213}},
      {"TRANSPOSE", {106, 114, 115, 203, 204, 212, 214, 222, 223}},
      {"TRANSPOSE_CONV", {109, 202, 203, 213, 215}},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", {113, 114, 203, 212}},
      {"UNPACK", {111, 114, 202, 203, 222, 223}},
      {"UNSORTED_SEGMENT_MIN", {211}},
      {"WHERE", {114, 208}},
  };
  return kAll;
}

std::string Format(Release release) { return fmt::format("{}.{}", release / 100, release % 100); }

Release ParseRelease(const std::string& text) {
  const size_t dot = text.find('.');
  const std::string rest = dot == std::string::npos ? "" : text.substr(dot + 1);
  const auto major = ParseInteger(text.substr(0, dot));
  const auto minor = ParseInteger(rest.substr(0, rest.find('.')));
  Require(major && minor && Range{1, 99}.Contains(*major) && Range{0, 99}.Contains(*minor),
          "expected a TensorFlow Lite release such as 2.4 for --runtime, found '{}'", text);
  return static_cast<Release>(*major * 100 + *minor);
}

// The first version whose kernel takes the operator's rank, whichever version the file declares.
int VersionForRank(const Node& node) {
  const int rank = node.Data().info.rank();
  if (node.Is("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND") && rank != 4) return 3;
  if (node.Is("SUB DIV MAXIMUM MINIMUM") && node.In(0).info.shape != node.In(1).info.shape &&
      std::max(rank, node.In(1).info.rank()) > 4) {
    return node.Is("DIV") ? 2 : 3;
  }
  if (rank <= 4) return 1;
  if (node.Is("TRANSPOSE")) return rank == 5 ? 4 : rank == 6 ? 6 : 8;
  if (node.Is("PAD PADV2 STRIDED_SLICE")) return 4;
  return node.Is("SLICE") ? 5 : node.Is("SELECT") ? 3 : 1;
}

// The same for its types: the versions that brought int8, int16 and int4 weights, or 0.
int VersionForTypes(const Node& node) {
  struct Row {
    std::string_view operators;
    int int8, int16, int4;
  };
  static constexpr Row kRows[] = {
      {"CONV_2D", 3, 4, 7},
      {"DEPTHWISE_CONV_2D", 3, 5, 7},
      {"FULLY_CONNECTED", 4, 7, 10},
      {"ABS ADD AVERAGE_POOL_2D BATCH_MATMUL CONCATENATION DEQUANTIZE LOGISTIC MAX_POOL_2D MEAN "
       "PACK PAD PADV2 "
       "REDUCE_MAX REDUCE_MIN RELU RELU6 RSQRT SOFTMAX SUB TANH TRANSPOSE_CONV",
       2, 3, 0},
      {"BATCH_TO_SPACE_ND GATHER MAXIMUM MINIMUM MUL RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SLICE "
       "SPACE_TO_BATCH_ND SPLIT UNPACK",
       2, 4, 0},
      {"STRIDED_SLICE TRANSPOSE", 2, 5, 0},
      {"LEAKY_RELU", 1, 2, 0},
  };
  const std::string type = TypeOf(node.Data());
  for (const Row& row : kRows) {
    if (!node.Is(row.operators)) continue;
    return std::max(type == "int8"    ? row.int8
                    : type == "int16" ? row.int16
                                      : 0,
                    node.In(1).was_int4 ? row.int4 : 0);
  }
  return 0;
}

const History* HistoryOf(const Node& node) {
  for (const History& history : Histories()) {
    if (node.Is(history.operators)) return &history;
  }
  return nullptr;
}

struct Need {
  Release release = 0;
  std::string reason;
};

std::optional<Need> NeedOf(const Node& node) {
  const int declared = std::max(node.op().version, 1);
  const int for_rank = VersionForRank(node);
  const int version = std::max({declared, for_rank, VersionForTypes(node)});
  if (version > NewestVersion(node)) return {};
  const std::string why = version == declared   ? fmt::format("version {}", version)
                          : version == for_rank ? fmt::format("of rank {}", node.Data().info.rank())
                          : node.In(1).was_int4 ? "with int4 weights"
                                                : "on " + TypeOf(node.Data());
  return Need{HistoryOf(node)->releases[version - 1], node.name() + " " + why};
}

}  // namespace

int NewestVersion(const Node& node) {
  const History* history = HistoryOf(node);
  return history == nullptr ? 0 : static_cast<int>(history->releases.size());
}

void CheckRuntimeVersion(const CheckSubject& subject, const CheckRequest& request,
                         CheckReport& report) {
  const bool has_open_shapes = subject.stream && onnx::IsModel(*subject.stream);
  Require(
      subject.tflite ||
          (request.runtime.empty() && (has_open_shapes || request.input_shapes.empty())),
      "--runtime and --input-shape are for a TFLite model, and the second also for an ONNX model");
  if (!subject.tflite || ethosu::HasCalls(*subject.tflite))
    return Require(request.runtime.empty(),
                   "--runtime is for a source model, and this is compiled");
  const Release given = request.runtime.empty() ? INT32_MAX : ParseRelease(request.runtime);
  std::optional<Finding> oldest;
  Release release = 0;
  bool complete = true;
  for (const Node& node : NodesOf(*subject.tflite)) {
    if (!node.IsReadable() || node.IsCustom()) continue;
    if (const int rank = node.Data().info.rank(); node.Is("PAD PADV2") && rank > 0 && rank < 4) {
      node.Report(report,
                  {"pad-rank", kNote,
                   fmt::format("it pads a tensor of rank {}. Early TFLite runtimes (1.x) pad only "
                               "rank 4, and no operator version marks the difference",
                               rank),
                   "Use a current runtime, or reshape to rank 4 around the PAD.",
                   std::to_string(rank), "4"});
    }
    const std::optional<Need> need = NeedOf(node);
    if (!need) {
      complete = false;
      node.Report(
          report,
          {"runtime-unknown", given <= kNewestRelease ? kError : kWarning,
           fmt::format(
               "no TensorFlow Lite release up to {} is known to have version {} of this operator",
               Format(kNewestRelease), node.op().version),
           "Run it on a runtime as new as its converter.", std::to_string(node.op().version)});
      continue;
    }
    if (need->release > given) {
      node.Report(report, {"runtime-too-old", kError,
                           fmt::format("{} needs TensorFlow Lite {}, but the runtime is {}",
                                       need->reason, Format(need->release), Format(given)),
                           "Update the runtime, or convert with the converter of that release.",
                           Format(need->release), Format(given)});
    }
    if (need->release <= release) continue;
    release = need->release;
    oldest = node.Locate({"runtime-version", kNote,
                          fmt::format("the model needs TensorFlow Lite {} or later, for {}",
                                      Format(release), need->reason),
                          "Make sure that the device's runtime is that new. To check one, give its "
                          "release with --runtime.",
                          Format(release)});
  }
  if (!oldest) return;
  report.Add(*oldest);
  if (complete)
    report.facts.push_back({"oldest_runtime", "Oldest TensorFlow Lite runtime", Format(release)});
}

}  // namespace bittrue::checks
