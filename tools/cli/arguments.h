// The arguments of every command that loads a model. A command derives its own from them.
#pragma once

#include "sim/inputs.h"
#include "sim/tidl/options.h"
#include "tools/cli/command.h"

namespace bittrue::cli {

struct Arguments {
  std::string model;
  std::vector<std::string> inputs;
  std::vector<std::string> input_shapes;
  std::string source, debug_database;
  ImageOptions image;
  std::string arithmetic;
  std::string kernels = "auto";
  int threads = 1;
  bool json = false;
  tidl::Options tidl;
};

Option JsonOption(bool& json);
// --params, --root, --group and --pipeline.
Options TidlFileOptions(tidl::Options& tidl);
// MODEL, --source and --debug-db.
Options ModelOptions(Arguments& arguments);
// --json, --arithmetic, --kernels, --input-shape, and a TIDL network's files.
Options SimulationOptions(Arguments& arguments);
// -i, --threads, a TIDL network's frames, and PictureOptions().
Options InputOptions(Arguments& arguments);
Options PictureOptions(ImageOptions& image);

}  // namespace bittrue::cli
