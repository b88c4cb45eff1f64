// A TIDL network for AM57x, given by its own file or by a configuration file.
//
// sim/tidl/ takes those files, as formats/tidl/ parses them, and api::TidlOptions. It gives a
// Program whose scales change from frame to frame, as a board's do. The table of formats in
// sim/load/ calls it, and conformance/targets/tidl/ reads the network from it.
#pragma once

#include "formats/tidl/config.h"
#include "formats/tidl/parameters.h"
#include "sim/model.h"
#include "sim/runtime_facts.h"
#include "sim/tidl/groups.h"

namespace bittrue::tidl {

inline constexpr std::array kRuntimes = {
    RuntimeFacts{"tidl", "TIDL on AM57x", "API 1.2 and later", "TI's reference outputs"},
    RuntimeFacts{"tidl-1.0", "The same, with an older softmax", "before API 1.2",
                 "TI's reference outputs"}};

class TidlModel : public Model {
 public:
  static bool Recognises(ByteSpan file, const api::ModelOptions& options);
  static std::unique_ptr<Model> Open(ByteSpan file, const api::ModelOptions& options);

  // The parameters may be missing until Compile().
  TidlModel(ByteSpan file, std::string name, api::TidlOptions options);
  TidlModel(const TidlModel&) = delete;
  TidlModel& operator=(const TidlModel&) = delete;

  std::vector<TensorInfo> inputs() const override;
  // Also takes one file that packs all inputs and, given none, the configuration's inData.
  Inputs OpenInputs(const std::vector<Path>& paths, const api::ImageOptions& image) const override;
  std::shared_ptr<const Program> Compile(const CompileOptions& options) const override;
  std::unique_ptr<ModelEditor> MakeEditor(const CompileOptions& options) const override;

  const std::string& name() const { return name_; }
  const Network& network() const { return network_; }  // With the configuration's groups.
  const Part& part() const { return part_; }
  const Path& network_file() const { return network_file_; }
  Path parameter_file() const;
  const Config& config() const { return config_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  // All that the model names, whether or not they exist.
  std::vector<Path> files() const;

 private:
  Path Resolve(const std::string& written) const;
  // Resolves the value of a configuration's key, and fails if there is no such file.
  Path Find(std::string_view key, const std::string& written) const;
  void ApplyOverrides();
  void ReadParameterFile();
  std::vector<int64_t> InputScales() const;

  std::string name_;
  api::TidlOptions options_;
  Config config_;
  bool has_config_ = false;
  Path network_file_;
  Network network_;
  Part part_;  // Points into network_.
  std::vector<LayerParameters> parameters_;
  std::vector<std::string> warnings_;
};

}  // namespace bittrue::tidl
