// formats/graph/ is the one graph that all such formats are read into, with TFLite's operators as
// its vocabulary. The readers give it, and sim/graph/ and conformance/check/ take it. Every index
// in it is in range and every constant has the size of its shape. Whether operands suit their
// operator is for the lowering to check.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "quant/tensor.h"

namespace bittrue::onnx {
struct Attributes;
}
namespace bittrue::tosa {
struct Attributes;
}

namespace bittrue::graph {

struct Tensor {
  TensorInfo info;  // Its shape is the stored one, which may be wrong unless it is constant.
  std::vector<bool> dynamic;  // Per axis: the model leaves its size open.
  ByteSpan data;              // Aligned to the element. int4 is unpacked to int8.
  bool is_variable = false;
  bool is_resource = false;
  bool was_int4 = false;
  bool is_overridable = false;  // A caller may give another value for this constant.
  std::string unsupported;      // What it uses that bittrue cannot run, such as "type float16".
  // For each axis of the shape, its number in the framework, where that counts them otherwise.
  std::vector<int> axis_order;
  bool is_planar = false;  // It is NCHW, and not NHWC.
};

// In the framework's order of axes.
Shape LogicalShape(const Tensor& tensor);
// Whether its bytes are those of a tensor with its axes in this order, or else in the framework's.
bool LiesAs(const Tensor& tensor, std::vector<int> order = {});

// The last stands for any code that the format does not define.
enum class Activation { kNone, kRelu, kReluMinus1To1, kRelu6, kTanh, kSignBit, kUndefined };

struct SliceMasks {
  uint32_t begin = 0, end = 0, ellipsis = 0, new_axis = 0, shrink = 0;
  bool end_is_offset = false;
};

// One of an operator that is called like a function, by position.
struct Argument {
  enum class Kind {
    kNone,
    kInteger,
    kFlag,
    kReal,
    kText,
    kIntegers,
    kFlags,
    kReals,
    kScratch,  // Working memory of so many bytes.
    // For these, `integers` has positions among the operator's inputs or outputs, or -1.
    kTensor,
    kTensors,
    kOptionalTensors,
  };

  Kind kind = Kind::kNone;
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::string text;
  bool are_outputs = false;
};

// The options of all builtin operators together. Pairs are (y, x).
struct Options {
  Activation activation = Activation::kNone;
  bool valid_padding = false;
  std::array<int, 2> stride{}, dilation{1, 1}, taps{};
  bool int32_bias = false;
  bool shuffled_weights = false;
  bool asymmetric_inputs = false;  // How a dynamic-range FULLY_CONNECTED quantises them.
  bool keep_dims = false;
  bool power_of_two = false;
  bool align_corners = false, half_pixel_centers = false;
  bool transpose_left = false, transpose_right = false;
  bool exclusive = false, reverse = false;
  bool approximate = false;
  bool symmetric = false;
  bool time_major = false, diagonal = false;
  int axis = 0, batch_dims = 0, block_size = 0, rank = 0;
  float alpha = 0, beta = 0, cell_clip = 0, projection_clip = 0;
  std::vector<int> dimensions;  // RESHAPE's shape, or SQUEEZE's axes.
  SliceMasks masks;
  std::array<int, 2> subgraphs{};  // Then and else, condition and body, or the only one.
  std::string resource;
  std::string composite;  // The name of what the subgraph computes.
  ByteSpan attributes;
  int composite_version = 0;
  std::string overload;
  std::vector<Argument> arguments;
  std::shared_ptr<const tosa::Attributes> tosa;  // Every operator named "tosa::..." has them.
  std::shared_ptr<const onnx::Attributes> onnx;  // Likewise "onnx::...".
};

struct Origin {
  int index = 0;
  std::string name;
  std::string module;  // The part of the user's network that it came from, if that is known.
};

struct Operator {
  std::string name;  // "CONV_2D", or "CUSTOM:" and the custom code.
  int version = 1;
  std::vector<int> inputs;  // -1 for one that is left out.
  std::vector<int> outputs;
  std::vector<int> intermediates;
  Options options;
  ByteSpan custom_options;
  // What its file calls it, where a reader has renamed it or folded several into one.
  std::optional<Origin> origin;
  std::string unsupported;      // Why it will never run, if its reader knows.
  std::vector<Operator> parts;  // Those that were folded into it, in their order.
  bool is_constant = false;     // Its outputs are worked out at load, and it is no layer.
};

struct Subgraph {
  std::vector<Tensor> tensors;
  std::vector<Operator> operators;
  std::vector<int> inputs, outputs;
};

// Frames that come with a model: for each input and output, joined. `expected` may be empty.
struct Tests {
  std::vector<Bytes> inputs, expected;
  std::string fault;  // Why they are of no use, if so.
};

struct Model {
  std::vector<Subgraph> subgraphs;  // At least one; the first is the model.
  std::string description;
  std::map<std::string, ByteSpan> metadata;
  // The file that a device would load, if there is one, and how its name ends.
  ByteSpan file;
  std::string_view extension;
  std::deque<Bytes> storage;  // What the spans point into.
  std::vector<Path> files;    // Others that it needs.
  // In a file with several: the one that was read, and those that the user did not choose between.
  std::string entry_point;
  std::vector<std::string> other_entry_points;
  Tests tests;
  bool stores_first_values = false;  // A variable starts with its data, or else with zeros.
  std::vector<std::string> notes;    // For the user, from its reader.
};

// By position, as the file has them.
std::map<int, Shape> InputShapes(const Subgraph& graph);

// Tensor t is called numbers[t] from now on.
void Renumber(Subgraph& graph, const std::vector<int>& numbers);

bool Uses(const Model& model, std::string_view operator_name);

// The subgraphs that an operator calls. A composite may lack its decomposition.
std::span<const int> Callees(const Operator& op);

// The numbers in a custom operator's FlexBuffer map.
std::map<std::string, double> ReadCustomOptions(ByteSpan options);

// Its spans still point into the original, which it keeps.
std::shared_ptr<Model> EditableCopy(const std::shared_ptr<const Model>& model);

}  // namespace bittrue::graph
