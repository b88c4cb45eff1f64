// The way in for every target: a file becomes a Model, and a Model compiles to Programs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "sim/program.h"

namespace bittrue {

struct LoadOptions {
  // For a model that leaves some sizes open: a shape for each input. Otherwise the stored ones.
  std::vector<Shape> input_shapes;
};

struct CompileOptions {
  std::string arithmetic;  // Empty for the target's default.
  InstructionSet kernels = AvailableInstructionSets().back();
  // The first frame of each input, if at hand: a shape may depend on an input's value.
  std::vector<Bytes> first_frame;
};

class Model {
 public:
  virtual ~Model() = default;

  // Recognises the format by its content.
  static std::unique_ptr<Model> Load(const Path& path, const LoadOptions& options = {});
  static std::unique_ptr<Model> Parse(Bytes file, const std::string& name,
                                      const LoadOptions& options = {});

  virtual std::vector<TensorInfo> inputs() const = 0;
  virtual std::shared_ptr<const Program> Compile(const CompileOptions& options) const = 0;
};

}  // namespace bittrue
