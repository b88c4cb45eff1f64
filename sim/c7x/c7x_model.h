// sim/c7x/ takes the net of one subgraph of TI's C7x artifacts, and gives it as a Model. sim/load/
// and conformance/targets/c7x/ call it.
#pragma once

#include "formats/c7x/subgraph.h"
#include "sim/model.h"
#include "sim/runtime_facts.h"

namespace bittrue::c7x {

inline constexpr std::string_view kTarget = "tidl-c7x";
inline constexpr RuntimeFacts kRuntime{kTarget, "TIDL on C7x", "8.2 to 11.2",
                                       "TI's documents and artifacts; no device trace",
                                       Basis::kDocumented};

class C7xModel : public Model {
 public:
  explicit C7xModel(Subgraph subgraph);
  // A net, or a folder that holds exactly one.
  static std::unique_ptr<C7xModel> Load(const api::ModelOptions& options);

  std::vector<TensorInfo> inputs() const override;
  // One raw file may also hold all inputs, frame after frame, as calibration data does.
  Inputs OpenInputs(const std::vector<Path>& paths, const api::ImageOptions& image) const override;
  std::shared_ptr<const Program> Compile(const CompileOptions& options) const override;
  std::unique_ptr<ModelEditor> MakeEditor(const CompileOptions& options) const override;

  const Subgraph& subgraph() const { return subgraph_; }

 private:
  Subgraph subgraph_;
  std::string file_;
  Net net_;
};

// Refuses a bundle, and a version whose layout is not known.
void RequireLayerTable(const Net& net);
void RefuseOptionsOfOtherModels(const api::ModelOptions& options);
// Says, once, that no real output has confirmed the net's kind of quantisation, if none has.
void WarnOfStyle(const Net& net, Program& program);

// How stored values map to real ones.
Affine AffineOf(const Net& net, const Tensor& tensor);

// What is said of a layer that multiplies its input `id` by 0.
std::string ErasureMessage(const Net& net, int id);

}  // namespace bittrue::c7x
