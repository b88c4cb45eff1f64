// TIDL on AM57x: a network's files, layer groups and heaps.

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/targets/tidl/check_layers.h"
#include "conformance/targets/tidl/target.h"
#include "formats/tidl/config.h"
#include "formats/tidl/layer_check.h"
#include "formats/tidl/parameters.h"
#include "sim/tidl/groups.h"
#include "sim/tidl/scales.h"

namespace bittrue::checks {
namespace {

using enum Severity;
using enum tidl::LayerType;

constexpr int64_t kDefaultParameterHeap = 9 << 20;
constexpr int64_t kDefaultNetworkHeap = 64 << 20;

class NetworkCheck {
 public:
  NetworkCheck(const CheckRequest& options, TidlCore core, CheckReport& report)
      : options_(options), tidl_(options.tidl), core_(core), report_(report) {}

  void Run(const Path& path) {
    Bytes file = ReadFile(path);
    Path parameter_file = tidl_.params;
    if (tidl::LooksLikeConfig(file)) {
      config_ = tidl::ReadConfig(file);
      for (const std::string& warning : config_.warnings) {
        const bool refused = std::ranges::count(config_.refusals, warning) > 0;
        Add({"tidl-configuration", refused ? kError : kWarning, warning, "Correct the line."});
      }
      const Path network_file = Find("netBinFile", config_.network_file);
      if (config_.parameter_file.empty()) {
        Add({"tidl-configuration", kError,
             "paramsBinFile is missing, and a board refuses a configuration without it",
             "Add the line, with the parameter file of the same import."});
      } else if (parameter_file.empty()) {
        parameter_file = Find("paramsBinFile", config_.parameter_file);
      }
      if (!config_.input_file.empty()) Find("inData", config_.input_file);
      Require(!network_file.empty(),
              "netBinFile: there is no file '{}'. Paths are relative to the working directory, or "
              "to --root",
              Printable(config_.network_file));
      network_ = InFile(network_file.string(),
                        [&] { return tidl::ReadUncheckedNetwork(ReadFile(network_file)); });
    } else {
      network_ = tidl::ReadUncheckedNetwork(file);
    }
    if (!CheckLayers())
      return report_.unchecked.push_back("groups, heaps and scales, which need valid layers");
    CheckGroups();
    CheckHeaps();
    CheckNumbers(parameter_file);
  }

 private:
  void Add(Finding finding) { report_.Add(std::move(finding)); }

  // The board's file system may differ from this one, so a missing file is no error.
  Path Find(std::string_view key, const std::string& written) {
    Path path = report_.files.emplace_back(Path(tidl_.root) / written);
    if (std::error_code unreadable; !written.empty() && std::filesystem::exists(path, unreadable))
      return path;
    Add({"tidl-missing-file", kWarning,
         fmt::format("{}: there is no file '{}' here, and a board refuses a configuration whose "
                     "files are missing",
                     key, written),
         "Paths are relative to the working directory, or to --root.", written});
    return {};
  }

  bool IsSelected(const tidl::Layer& layer) const {
    return layer.type != kData && layer.group == tidl_.group.value_or(layer.group);
  }

  bool CheckLayers() {
    for (const std::string& warning : tidl::AssignGroups(network_, config_.layer_groups))
      Add({"tidl-configuration", kWarning, warning,
           "Remove that entry from layerIndex2LayerGroupId."});
    if (network_.quantization_style != 1) {
      Add({"tidl-quantization-style", kError,
           fmt::format("quantizationStyle is {}, but only dynamic quantisation is supported",
                       network_.quantization_style),
           "Import with quantizationStyle 1.", std::to_string(network_.quantization_style), "1"});
    }
    bool valid = true;
    for (const tidl::Layer& layer : network_.layers) {
      if (layer.type == kUnsupported) {
        ReportTidlLayer(
            report_, layer,
            {"tidl-unsupported-layer", kError, "the importer could not translate this layer",
             "Remove it from the source network, and compute it on the host."});
        valid = false;
        continue;
      }
      try {
        tidl::CheckLayer(layer);
        if (IsSelected(layer)) CheckTidlLimits(layer, core_, report_);
      } catch (const Error& error) {
        ReportTidlLayer(report_, layer,
                        {"tidl-invalid-layer", kError, error.cause(), kImportAgain});
        valid = false;
      }
    }
    return valid;
  }

  void CheckGroups() {
    const std::set<int> groups = tidl::Groups(network_);
    if (tidl_.group) tidl::SelectPart(network_, tidl_.group);  // Fails if there is no such group.
    report_.subgraphs = static_cast<int>(groups.size());
    for (const tidl::Layer& layer : network_.layers) {
      if (!IsSelected(layer)) continue;
      report_.placement.push_back({layer.index, std::string(Name(layer.type)),
                                   core_ == TidlCore::kEve   ? "EVE"
                                   : core_ == TidlCore::kDsp ? "DSP"
                                                             : "EVE or DSP",
                                   layer.group});
    }
    try {
      std::vector<std::string> boundaries;
      for (const int group : groups) {
        const tidl::Part part = tidl::SelectPart(network_, group);
        boundaries.push_back(fmt::format("group {} reads {} and writes {}", group,
                                         tidl::DataIds(part.inputs), tidl::DataIds(part.outputs)));
      }
      report_.facts.push_back({"groups", "Layer groups, with their dataIds", boundaries});
      tidl::RequirePipeline(network_);
    } catch (const Error& error) {
      Add({"tidl-group-boundary", tidl_.group ? kWarning : kError, error.cause(),
           "Move the boundary with layerIndex2LayerGroupId to where each group reads just what the "
           "one before writes, or set runFullNet."});
    }
  }

  void CheckHeaps() {
    const int64_t needed = tidl::ParameterHeapBytes(network_);
    const int64_t heap = options_.param_heap.value_or(kDefaultParameterHeap);
    const std::string_view suffix = core_ == TidlCore::kDsp ? "DSP" : "EVE";
    report_.facts.push_back({"parameter_heap_bytes", "Parameter heap bytes", needed});
    if (needed > heap) {
      Add({"tidl-parameter-heap", options_.param_heap ? kError : kWarning,
           fmt::format("the parameter heap needs {} bytes, but {} {}", needed,
                       options_.param_heap ? "has" : "its default size is", heap),
           fmt::format(
               "Set Configuration::PARAM_HEAP_SIZE or TIDL_PARAM_HEAP_SIZE_{} to {} or more.",
               suffix, needed),
           std::to_string(needed), std::to_string(heap)});
    }
    const int64_t least = tidl::NetworkHeapLowerBound(network_);
    const int64_t network_heap = options_.network_heap.value_or(kDefaultNetworkHeap);
    if (least <= network_heap) return;
    Add({"tidl-network-heap", config_.trace && options_.network_heap ? kError : kWarning,
         fmt::format("a traced run needs at least {} bytes of network heap for its tensors alone, "
                     "but has {}",
                     least, network_heap),
         fmt::format("Raise Configuration::NETWORK_HEAP_SIZE or TIDL_NETWORK_HEAP_SIZE_{}; "
                     "showHeapStats gives the real need.",
                     suffix),
         std::to_string(least), std::to_string(network_heap)});
  }

  std::vector<tidl::LayerParameters> ReadParameters(const Path& path) {
    if (path.empty()) {
      Add({"tidl-no-parameters", kNote,
           "without the parameter file, its size and the biases are not checked",
           "Give it with --params."});
      return {};
    }
    const Bytes file = ReadFile(path);
    const int64_t expected = tidl::ParameterBytes(network_);
    if (std::ssize(file) != expected) {
      const bool is_short = std::ssize(file) < expected;
      Add({"tidl-parameter-file", is_short ? kError : kWarning,
           fmt::format("the parameter file has {} bytes, but the network needs {}{}", file.size(),
                       expected, is_short ? ", and TI's loader reads past its end" : ""),
           "Use a network file and a parameter file from the same import.",
           std::to_string(file.size()), std::to_string(expected)});
      if (is_short) return {};
    }
    return InFile(path.string(), [&] { return tidl::ReadParameters(network_, file); });
  }

  void CheckNumbers(const Path& parameter_file) {
    const std::vector<tidl::LayerParameters> parameters = ReadParameters(parameter_file);
    const std::map<int, int64_t> scales =
        tidl::FirstFrameScales(network_, tidl_.quant_margin.value_or(config_.margin));
    for (const tidl::Layer& layer : network_.layers) {
      if (!IsSelected(layer)) continue;
      CheckTidlScales(layer, scales, report_);
      if (layer.type == kCrop) CheckTidlCrop(network_, layer, report_);
      if (parameters.empty()) continue;
      CheckTidlBias(layer, scales, parameters[layer.index], report_);
      if (const size_t heads = parameters[layer.index].heads.size();
          layer.type == kDetectionOutput && heads != 4 && heads != 5) {
        ReportTidlLayer(
            report_, layer,
            {"tidl-detection", kWarning,
             fmt::format("it has {} heads, and TI tested 4 and 5", heads),
             "Compare the device's output with the simulation.", std::to_string(heads), "4 or 5"});
      }
    }
  }

  const CheckRequest& options_;
  const api::TidlOptions& tidl_;
  TidlCore core_;
  CheckReport& report_;
  tidl::Config config_;
  tidl::Network network_;
};

}  // namespace

bool IsTidl(const CheckSubject& subject) {
  if (subject.tflite || std::filesystem::is_directory(subject.path)) return false;
  const Bytes file = ReadFile(subject.path);
  return tidl::LooksLikeNetwork(file) || tidl::LooksLikeConfig(file);
}

void CheckOnAm57(const CheckSubject& subject, const CheckRequest& request, CheckReport& report) {
  Require(IsTidl(subject),
          "expected a TIDL configuration file or network for the target {}; TI's "
          "importer makes the network from a trained model",
          report.target);
  const TidlCore core = report.target == "tidl-eve"   ? TidlCore::kEve
                        : report.target == "tidl-dsp" ? TidlCore::kDsp
                                                      : TidlCore::kEither;
  NetworkCheck(request, core, report).Run(subject.path);
}

}  // namespace bittrue::checks
