// The way in for every target: a file becomes a Model, and a Model compiles to Programs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/include/bittrue/options.h"
#include "sim/inputs.h"
#include "sim/program.h"

namespace bittrue {

struct LoadOptions {
  // For a model that leaves some sizes open: a shape for each input. Otherwise the stored ones.
  std::vector<Shape> input_shapes;
  // For a compiled model, to name its layers: what it was compiled from, or Vela's debug database.
  std::optional<Path> source, debug_database;
  api::TidlOptions tidl;
  std::string embedded;  // Which of the models in C source or a firmware image.
  api::StreamOptions stream;
  // In place of `source`, where the layers need no names: it may know what a compiled file does
  // not.
  std::shared_ptr<const Program> counterpart;
};

struct CompileOptions {
  std::string arithmetic;  // Empty for the target's default.
  InstructionSet kernels = AvailableInstructionSets().back();
  // The first frame of each input, if at hand: a shape may depend on an input's value.
  std::vector<Bytes> first_frame;
  // Every tensor that can be put together becomes a layer, even those of no use to people.
  bool all_intermediates = false;
  int64_t frames = 1;  // How many will run: later ones may rest on an assumed rule.
};

class Model {
 public:
  virtual ~Model() = default;

  // Recognises the format by its content.
  static std::unique_ptr<Model> Load(const Path& path, const LoadOptions& options = {});
  static std::unique_ptr<Model> Parse(Bytes file, const std::string& name,
                                      const LoadOptions& options = {});

  virtual std::vector<TensorInfo> inputs() const = 0;
  virtual Inputs OpenInputs(const std::vector<Path>& paths, const api::ImageOptions& image) const {
    return Inputs::Open(paths, inputs(), image);
  }
  virtual std::shared_ptr<const Program> Compile(const CompileOptions& options) const = 0;
  // A line for each command, if the model holds command streams.
  virtual std::vector<std::string> Disassemble() const { return {}; }
  // Whether its inputs and outputs are known to be in the order of the model that it was made from.
  virtual bool keeps_order_of_ends() const { return true; }
  // Which of its file's models it is.
  const std::string& embedded() const { return embedded_; }

 private:
  std::string embedded_;
};

}  // namespace bittrue
