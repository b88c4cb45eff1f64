#include "conformance/targets/tidl/target.h"

#include "base/process.h"
#include "conformance/targets/tidl/report.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

bool HasNetworkOptions(const CheckRequest& request) {
  return request.param_heap || request.network_heap || request.tidl != api::TidlOptions();
}

std::shared_ptr<const Program> LoadNetwork(const suite::Case& test, const CompileOptions& options) {
  const TemporaryFolder folder;
  for (const auto& [name, content] : test.files) WriteFile(folder.path() / name, content);
  api::ModelOptions load;
  load.tidl.root = folder.path();
  return ParseModel(test.files.at(test.info.model), test.info.model, load)->Compile(options);
}

void KeepOneFrame(suite::Case& test) {
  const std::string_view one_frame = "numFrames = 1\n";  // A repeated key replaces the earlier.
  Bytes& config = test.files.at(test.info.model);
  config.insert(config.end(), one_frame.begin(), one_frame.end());
}

std::optional<suite::SuiteTarget> Am57Suite(const std::string& name) {
  return suite::SuiteTarget{
      .name = name,
      .arithmetic = "tidl",
      .source_target = "tidl",
      .drafts = suite::TidlDrafts,
      .load = LoadNetwork,
      .keep_one_frame = KeepOneFrame,
      .why_no_c_arrays = "--c-arrays is not for TIDL, whose boards run Linux and have files"};
}

}  // namespace

Target TidlTarget() {
  return {.names = {"tidl", "tidl-eve", "tidl-dsp"},
          .options = {{HasNetworkOptions,
                       "the options for TIDL networks do not apply to the target {}"},
                      {[](const InspectOptions& options) { return !options.convert.empty(); },
                       "--convert needs a TIDL network for AM57x"}},
          .is_default_for = checks::IsTidl,
          .check = checks::CheckOnAm57,
          .finding_ids =
              "tidl-argmax-channels tidl-average-pooling tidl-bias-lost tidl-channels "
              "tidl-concat-axis tidl-configuration tidl-crop-scale tidl-deconvolution "
              "tidl-dense-kernel tidl-detection tidl-dilation tidl-dsp-inner-product "
              "tidl-flat-input tidl-group-boundary tidl-inner-product-size tidl-invalid-layer "
              "tidl-kernel-size tidl-missing-file tidl-multiplier tidl-network-heap "
              "tidl-no-parameters tidl-padding tidl-parameter-file tidl-parameter-heap "
              "tidl-quantization-style tidl-range tidl-scale tidl-stride tidl-unsupported-layer "
              "tidl-weight-bits tidl-zero-scale",
          .inspect_model = tidl::Inspect,
          .read_file = AttachTraceFile,
          .suite = Am57Suite};
}

}  // namespace bittrue
