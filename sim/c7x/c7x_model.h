// The net of one C7x subgraph as a Model.
#pragma once

#include "formats/c7x/subgraph.h"
#include "sim/model.h"

namespace bittrue::c7x {

inline constexpr std::string_view kTarget = "tidl-c7x";

// Compiling met a layer whose arithmetic is not known.
struct Stop : Error {
  Stop(std::string cause, std::shared_ptr<const Program> layers_before)
      : Error(Kind::kUnsupported, std::move(cause)), start(std::move(layers_before)) {}

  std::shared_ptr<const Program> start;  // It has no outputs.
};

// Lets a simulation go past such layers, on the device's values.
struct Resumption {
  std::function<std::optional<Bytes>(int id)> trace;
  // Receives, by data id, why a layer's output is not the simulation's own.
  std::map<int, std::string> skipped;
};

class C7xModel : public Model {
 public:
  explicit C7xModel(Subgraph subgraph);
  // A net, or a folder that holds exactly one.
  static std::unique_ptr<C7xModel> Load(const Path& path, const LoadOptions& options = {});

  std::vector<TensorInfo> inputs() const override;
  // One raw file may also hold all inputs, frame after frame, as calibration data does.
  Inputs OpenInputs(const std::vector<Path>& paths, const api::ImageOptions& image) const override;
  std::shared_ptr<const Program> Compile(const CompileOptions& options) const override;
  std::shared_ptr<const Program> Compile(const CompileOptions& options,
                                         Resumption* resumption) const;

  const Subgraph& subgraph() const { return subgraph_; }

 private:
  Subgraph subgraph_;
  std::string file_;
  Net net_;
};

// How stored values map to real ones.
Affine AffineOf(const Net& net, const Tensor& tensor);

// What is said of a layer that multiplies its input `id` by 0.
std::string ErasureMessage(const Net& net, int id);

}  // namespace bittrue::c7x
