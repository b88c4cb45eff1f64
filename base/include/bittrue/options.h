// Which model to load, and what to give it. A field that keeps its default is an option that was
// left out. One that would have no effect is refused, with an InputError that names its flag on the
// command line. These are plain values: threads may share one that none of them changes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "array.h"

// Gives a struct the operator == where the language can write it, which is from C++20 on.
#ifdef __cpp_impl_three_way_comparison
#define BITTRUE_COMPARABLE(Type) bool operator==(const Type&) const = default
#else
#define BITTRUE_COMPARABLE(Type) static_assert(true)
#endif

namespace bittrue::api {

// For a TIDL network for AM57x. Each overrides the configuration file, where that has a say.
struct TidlOptions {
  // The parameter file, which a network file needs in order to run.
  std::string params;
  // The folder where a configuration's relative paths start. By default, the working directory.
  std::string root;
  // Runs this layer group alone. Its inputs are then the tensors that the group reads.
  std::optional<int> group;
  // Runs the groups in turn, and requires that a board could. Not together with `group`.
  bool pipeline = false;
  // How many frames to run. The input repeats as needed.
  std::optional<int> frames;
  // The configuration's preProcType, which says how an image becomes the input.
  std::optional<int> preprocess;
  // The configuration's quantHistoryParam1, quantHistoryParam2 and quantMargin.
  std::optional<int> quant_history1, quant_history2, quant_margin;
  // Frame i goes to execution object i mod N. One N, or with `pipeline` one for each group.
  std::vector<int> execution_objects;
  // The scale (dataQ) of each input, in place of the one that it has in the first frame.
  std::vector<int> input_q;
  // Takes the input for the calibration set: several frames are scaled as TI's importer scales
  // them, and Compare checks the ranges that the network stores.
  bool stored_ranges = false;

  BITTRUE_COMPARABLE(TidlOptions);
};

// For an Ethos-U command stream that comes with no description.
struct StreamOptions {
  // Such as "ethos-u55-128", if the stream does not name its NPU.
  std::string npu;
  // The file with the weights, unless they lie in the stream's own. Or an ExecuTorch program's .ptd
  // file.
  std::string weights;
  // Their name or address in that file, if it is C source or a firmware image.
  std::string embedded_weights;
  // Which region holds the weights, as in "0=weights", the default; or a region's size, as in
  // "1=64K". A region of no stated size is as large as the stream uses it.
  std::vector<std::string> regions;
  // Where each input and each output lies, as in "1x8x8x16,uint8,region=1,offset=0". Add
  // "scale=0.5,zero-point=3" for one that is quantised.
  std::vector<std::string> inputs, outputs;

  BITTRUE_COMPARABLE(StreamOptions);
};

struct ModelOptions {
  // A model file, whose format is recognised by its content, or a folder of C7x artifacts. With
  // `content`, it is only a name for messages.
  std::string model;
  // The file's bytes, if it is in memory.
  std::string content;
  // Whose arithmetic to reproduce, such as "tflm" or "xnnpack". By default, the target's own. The
  // error for an unknown name lists those that the model can have.
  std::string arithmetic;
  // "auto", "reference", or an instruction set such as "avx2". All give the same bytes.
  std::string kernels = "auto";
  // From 1 to 1024. They share the frames, or each large layer. The bytes stay the same.
  int threads = 1;
  // To name a compiled model's layers: the model that it was made from, or Vela's debug database.
  std::string source, debug_db;
  // One for each input, where the model leaves sizes open.
  std::vector<Shape> input_shapes;
  // Lets `input_shapes` also change sizes that a .tflite file fixes.
  bool resize_fixed = false;
  // Runs the graph of this signature of a .tflite file, in place of the main one.
  std::string signature;
  TidlOptions tidl;
  // Which of the models in C source or a firmware image: its number, name or address.
  std::string embedded;
  StreamOptions stream;
  // ExecuTorch's debug.json, to name the PyTorch module of each layer that has a TOSA name.
  std::string modules;
  // Which method of an ExecuTorch program, in place of `forward`.
  std::string method;
};

// How a PNG or JPEG file becomes an input.
struct ImageOptions {
  // "bilinear" or "nearest" stretches an image to the input's size. Otherwise it must have it.
  std::string resize;
  // What the model expects: "rgb", the default, or "bgr".
  std::string channel_order;
  // With either, the input's real value is (pixel - mean) * scale. Each has one number, or one for
  // each channel. With neither, uint8 and float32 take the pixel, and int8 the pixel less 128.
  std::vector<float> mean, scale;

  BITTRUE_COMPARABLE(ImageOptions);
};

// Either a file or an array for each input of a model, in the graph's order. All must have the same
// number of frames.
struct InputOptions {
  // Raw, .npy, text or image files.
  std::vector<std::string> inputs;
  // Each has its input's type and shape. Several frames are stacked on a new first axis, or on one
  // of size 1. The data must stay as it is until the call returns.
  std::vector<Array> input_arrays;
  ImageOptions image;
};

}  // namespace bittrue::api

#undef BITTRUE_COMPARABLE
