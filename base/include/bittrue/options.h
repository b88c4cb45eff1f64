// Which model to load, and what to give it. Most fields are flags of the command line, whose manual
// describes them. An empty string is a flag that was left out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "array.h"

namespace bittrue::api {

// For a TIDL network. Each overrides the configuration file, where that has a say.
struct TidlOptions {
  std::string params, root;
  std::optional<int> group;
  bool pipeline = false;
  std::optional<int> frames, preprocess;
  std::optional<int> quant_history1, quant_history2, quant_margin;
  std::vector<int> execution_objects, input_q;
  bool stored_ranges = false;
};

// For an Ethos-U command stream that comes with no description.
struct StreamOptions {
  std::string npu, weights, embedded_weights;
  std::vector<std::string> regions;          // "0=weights", "1=64K"
  std::vector<std::string> inputs, outputs;  // "1x8x8x16,uint8,region=1,offset=0"
};

struct ModelOptions {
  std::string model;    // A file or a folder; with `content`, only a name for messages.
  std::string content;  // The file's bytes, if it is in memory.
  std::string arithmetic;
  std::string kernels = "auto";
  int threads = 1;
  // To name a compiled model's layers: what it was made from, or Vela's debug database.
  std::string source, debug_db;
  std::vector<Shape> input_shapes;  // One for each input, where the model leaves sizes open.
  bool resize_fixed = false;        // They may also change sizes that a .tflite file fixes.
  std::string signature;            // Runs this signature's graph in place of the main one.
  TidlOptions tidl;
  std::string
      embedded;  // Of the models in C source or a firmware image: a number, name or address.
  StreamOptions stream;
};

// How a PNG or JPEG file becomes an input.
struct ImageOptions {
  std::string resize;         // "bilinear" or "nearest"
  std::string channel_order;  // "rgb" or "bgr"
  std::vector<float> mean, scale;
};

// A file or an array for each input of a model, in the graph's order.
struct InputOptions {
  std::vector<std::string> inputs;
  // Each has its input's shape. Several frames are stacked on a new first axis, or on one of
  // size 1.
  std::vector<Array> input_arrays;
  ImageOptions image;
};

}  // namespace bittrue::api
