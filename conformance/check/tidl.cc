// TIDL on AM57x: TI's documented limits, layer groups, heaps, and scales that break down.
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/check/targets.h"
#include "formats/tidl/config.h"
#include "formats/tidl/layer_check.h"
#include "formats/tidl/parameters.h"
#include "sim/tidl/groups.h"
#include "sim/tidl/scales.h"

namespace bittrue::checks {
namespace {

using enum Severity;
using enum tidl::LayerType;

enum class Core { kEither, kEve, kDsp };

constexpr int64_t kDefaultParameterHeap = 9 << 20;
constexpr int64_t kDefaultNetworkHeap = 64 << 20;
constexpr const char* kImportAgain = "Import the network again.";

void Report(const tidl::Layer& layer, Finding finding, CheckReport& report) {
  finding.layer = layer.index;
  finding.op = Name(layer.type);
  report.findings.push_back(std::move(finding));
}

bool IsFlat(const tidl::Tensor& tensor) { return tensor.elements() == tensor.width; }

// A limit that a network of TI's own exceeds, or that TI states only as tested, gives a warning.
class LayerLimits {
 public:
  LayerLimits(const tidl::Layer& layer, Core core, CheckReport& report)
      : layer_(layer), input_(layer.inputs[0]), core_(core), report_(report) {}

  void Check() {
    if (layer_.has_weights() && layer_.weight_bits != 0)
      Within("tidl-weight-bits", kError, "the number of weight bits", layer_.weight_bits, {4, 12},
             "Import with numParamBits in that range.");
    if (layer_.type == kConvolution) CheckConvolution();
    if (layer_.type == kPooling) CheckPooling();
    if (layer_.type == kInnerProduct) CheckInnerProduct();
    if (layer_.type == kDeconv2d) {
      Among("tidl-deconvolution", "the number of groups", layer_.groups, {layer_.output_channels},
            "Use a depthwise Deconv2D, then a 1x1 Convolution.");
      ForAxes(layer_.y.stride, layer_.x.stride, [&](int stride) {
        Among("tidl-stride", "the stride", stride, {2}, "Upsample in stages of 2.");
      });
    }
    if (layer_.type == kSoftMax) RequireFlat(kError);
    if (layer_.type == kArgMax) {
      Within("tidl-argmax-channels", kWarning, "the number of channels", input_.channels,
             {1, core_ == Core::kDsp ? 6 : 15},
             "Take the maximum on the host, or compare the device's output with the simulation.");
    }
    if (layer_.type == kConcat && layer_.concat_axis != 0 &&
        !std::all_of(layer_.inputs.begin(), layer_.inputs.end(), IsFlat)) {
      Add({"tidl-concat-axis", kError, "it joins neither channels nor flat vectors",
           std::to_string(layer_.concat_axis), "0", "Join channels, or flatten the inputs."});
    }
    if (layer_.type == kDetectionOutput && !layer_.detection.share_location) {
      Add({"tidl-detection", kError, "shareLocation is false", "false", "true",
           "Train the detector with shared locations."});
    }
    if (layer_.type == kDetectionOutput && layer_.detection.code_type != 2) {
      Add({"tidl-detection", kWarning, "TI tested only centre-size coding",
           std::to_string(layer_.detection.code_type), "2",
           "Train the detector with CENTER_SIZE."});
    }
  }

 private:
  void Add(Finding finding) { Report(layer_, std::move(finding), report_); }

  template <class Action>
  static void ForAxes(int y, int x, Action action) {
    action(y);
    if (x != y) action(x);
  }

  void Within(const std::string& id, Severity severity, std::string_view what, int64_t value,
              Range range, const std::string& advice) {
    if (range.Contains(value)) return;
    Add({id, severity,
         fmt::format("{} is {}, outside the documented {} to {}", what, value, range.min,
                     range.max),
         std::to_string(value), fmt::format("{} to {}", range.min, range.max), advice});
  }

  void Among(const std::string& id, std::string_view what, int value,
             std::initializer_list<int> allowed, const std::string& advice) {
    if (std::count(allowed.begin(), allowed.end(), value) > 0) return;
    std::vector<std::string> words;
    for (const int number : allowed) words.push_back(std::to_string(number));
    Add({id, kError,
         fmt::format("{} is {}, but TIDL supports {}", what, value, Join(words, " or ")),
         std::to_string(value), Join(words, " or "), advice});
  }

  void RequireFlat(Severity severity) {
    if (IsFlat(input_)) return;
    Add({"tidl-flat-input", severity,
         fmt::format("its input is {}, but must be flat", ToString(input_.shape())),
         ToString(input_.shape()), "1x1x1xN", "Put a Flatten or a global pooling before it."});
  }

  void CheckPadding(const tidl::Axis& y, const tidl::Axis& x) {
    if (const int pad = std::max(y.pad, x.pad); pad > 4) {
      Add({"tidl-padding", kWarning,
           fmt::format("the padding is {}, wider than the border of 4 that tensors have in memory",
                       pad),
           std::to_string(pad), "4", "Use a smaller kernel or dilation."});
    }
  }

  void CheckConvolution() {
    const tidl::Axis& y = layer_.y;
    const tidl::Axis& x = layer_.x;
    Within("tidl-channels", kWarning, "the number of input channels", layer_.input_channels,
           {1, 1024}, "Split the layer, or compare the device's output with the simulation.");
    Within("tidl-channels", kWarning, "the number of output channels", layer_.output_channels,
           {1, 1024}, "Split the layer, or compare the device's output with the simulation.");
    ForAxes(y.stride, x.stride, [&](int stride) {
      Among("tidl-stride", "the stride", stride, {1, 2}, "Spread the stride over several layers.");
    });
    ForAxes(y.dilation, x.dilation, [&](int dilation) {
      Among("tidl-dilation", "the dilation", dilation, {1, 2, 4}, "Train with one of those.");
    });
    Within("tidl-kernel-size", kWarning, "the kernel's side", std::max(y.kernel, x.kernel), {1, 7},
           "Stack smaller kernels.");
    CheckPadding(y, x);
    const bool has_dense_kernel = y.kernel == 1 || (y.kernel == 3 && x.kernel == 3);
    if (layer_.dense &&
        !(has_dense_kernel && y.stride * x.stride == 1 && y.dilation * x.dilation == 1)) {
      Add({"tidl-dense-kernel", kError,
           fmt::format("it is dense, with a {}x{} kernel, stride {} and dilation {}", y.kernel,
                       x.kernel, std::max(y.stride, x.stride), std::max(y.dilation, x.dilation)),
           "dense", "1xN or 3x3, with stride and dilation 1",
           "Import this layer with conv2dKernelType 0, which is sparse."});
    }
  }

  void CheckPooling() {
    const tidl::Pool& pool = layer_.pool;
    if (!pool.global()) {
      ForAxes(pool.y.stride, pool.x.stride, [&](int stride) {
        Among("tidl-stride", "the stride", stride, {1, 2, 4}, "Pool in several stages.");
      });
      return CheckPadding(pool.y, pool.x);
    }
    // The sum is multiplied by floor(4096 / cells), and scaled as if that were exact.
    const int64_t cells = input_.plane();
    const int64_t lost = 100 * (4096 % cells) / 4096;
    if (pool.type != tidl::PoolingType::kAverage || lost < 5) return;
    Add({"tidl-average-pooling", kWarning,
         fmt::format("the mean of {} cells comes out {}% too small, since 4096 / {} is cut to {}",
                     cells, lost, cells, 4096 / cells),
         std::to_string(cells), cells > 4096 ? "4096" : "a loss below 5%",
         "Pool with a window first, so that few cells are left."});
  }

  void CheckInnerProduct() {
    Within("tidl-inner-product-size", kError, "the number of inputs", layer_.input_channels,
           {1, 4096}, "Pool before it, or use a Convolution.");
    Within("tidl-inner-product-size", kError, "the number of outputs", layer_.output_channels,
           {1, 4096}, "Split the layer.");
    RequireFlat(kWarning);
    if (core_ == Core::kEve || layer_.input_channels % 8 == 0) return;
    Add({"tidl-dsp-inner-product", core_ == Core::kDsp ? kError : kWarning,
         fmt::format("it has {} inputs; on the DSP, results are silently wrong unless that is a "
                     "multiple of 8",
                     layer_.input_channels),
         std::to_string(layer_.input_channels), "a multiple of 8",
         "Pad its input to a multiple of 8, or run it on EVE."});
  }

  const tidl::Layer& layer_;
  const tidl::Tensor& input_;
  Core core_;
  CheckReport& report_;
};

void CheckScales(const tidl::Layer& layer, const std::map<int, int64_t>& scales,
                 CheckReport& report) {
  try {
    tidl::CheckScales(layer);
  } catch (const Error& error) {
    return Report(layer, {"tidl-zero-scale", kError, error.cause(), "", "1 or more", kImportAgain},
                  report);
  }
  if (!tidl::Requantizes(layer)) return;
  std::vector<int64_t> inputs;
  for (const tidl::Tensor& input : layer.inputs) inputs.push_back(scales.at(input.id));
  if (std::count(inputs.begin(), inputs.end(), tidl::kUnknownScale) > 0)
    return;  // Reported where it broke down.
  const tidl::Tensor& output = layer.outputs[0];
  const int64_t magnitude = tidl::Magnitude(output.range, 0);
  constexpr const char* kCalibrateAgain = "Import again with a typical calibration image.";
  if (magnitude == 0)
    return Report(layer,
                  {"tidl-range", kError, "its stored range is 0, by which requantisation divides",
                   "0", "above 0", kCalibrateAgain},
                  report);
  if (const int32_t multiplier = tidl::StageMultiplier(magnitude, output.type); multiplier < 29) {
    Report(layer,
           {"tidl-multiplier", kWarning,
            "its range is so wide that its multiplier is coarse, and outside what TI's references "
            "cover",
            std::to_string(multiplier), "29 or more", "Import with fewer weight bits."},
           report);
  }
  if (const int64_t q = scales.at(output.id); q <= 1) {
    Report(layer,
           {"tidl-scale", kWarning,
            fmt::format(
                "its output scale Q falls to {}, so later layers lose their biases and proportions",
                q),
            std::to_string(q), "2 or more", "Normalise the activations, so that they are smaller."},
           report);
  }
}

void CheckLostBias(const tidl::Layer& layer, const std::map<int, int64_t>& scales,
                   const tidl::LayerParameters& parameters, CheckReport& report) {
  const std::vector<int16_t>& bias = parameters.bias;
  if (!layer.has_weights() || layer.weights_q < 1 || layer.bias_q < 1 ||
      std::count(bias.begin(), bias.end(), 0) == std::ssize(bias))
    return;
  const int64_t q = scales.at(layer.inputs[0].id);
  if (q == tidl::kUnknownScale || q > INT32_MAX ||
      tidl::ScaleOfSums(layer, std::array{q}).factors[0] != 0)
    return;
  Report(layer,
         {"tidl-bias-lost", kWarning,
          "its biases are dropped, because weightsQ x dataQ / biasQ is cut to 0", "0", "1 or more",
          "Normalise the activations, or check the accuracy without these biases."},
         report);
}

void CheckCrop(const tidl::Network& network, const tidl::Layer& crop, CheckReport& report) {
  for (const tidl::Layer& reader : network.layers) {
    const auto from_crop = [&](const tidl::Tensor& input) {
      return input.id == crop.outputs[0].id;
    };
    if (reader.type == kData || std::none_of(reader.inputs.begin(), reader.inputs.end(), from_crop))
      continue;
    return Report(crop,
                  {"tidl-crop-scale", kWarning,
                   fmt::format("it feeds {}. In TI's one such network the scale is lost there, and "
                               "the values become 0 or 1",
                               Describe(reader)),
                   "", "", "Crop only at the end of the network, or on the host."},
                  report);
  }
}

class NetworkCheck {
 public:
  NetworkCheck(const CheckOptions& options, Core core, CheckReport& report)
      : options_(options), tidl_(options.load.tidl), core_(core), report_(report) {}

  void Run(const Path& path) {
    Bytes file = ReadFile(path);
    Path parameter_file = tidl_.parameter_file;
    if (tidl::LooksLikeConfig(file)) {
      config_ = tidl::ReadConfig(file);
      for (const std::string& warning : config_.warnings)
        Add({"tidl-configuration", kWarning, warning, "", "", "Correct the line."});
      const Path network_file = Find("netBinFile", config_.network_file);
      if (parameter_file.empty()) parameter_file = Find("paramsBinFile", config_.parameter_file);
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
  void Add(Finding finding) { report_.findings.push_back(std::move(finding)); }

  // The board's file system may differ from this one, so a missing file is no error.
  Path Find(std::string_view key, const std::string& written) {
    Path path = report_.files.emplace_back(Path(tidl_.root) / written);
    if (std::error_code unreadable; !written.empty() && std::filesystem::exists(path, unreadable))
      return path;
    Add({"tidl-missing-file", kWarning,
         fmt::format("{}: there is no file '{}' here, and a board refuses a configuration whose "
                     "files are missing",
                     key, written),
         written, "", "Paths are relative to the working directory, or to --root."});
    return {};
  }

  bool IsSelected(const tidl::Layer& layer) const {
    return layer.type != kData && layer.group == tidl_.group.value_or(layer.group);
  }

  bool CheckLayers() {
    for (const std::string& warning : tidl::AssignGroups(network_, config_.layer_groups))
      Add({"tidl-configuration", kWarning, warning, "", "", "Remove the pair."});
    if (network_.quantization_style != 1) {
      Add({"tidl-quantization-style", kError,
           fmt::format("quantizationStyle is {}, but only dynamic quantisation is supported",
                       network_.quantization_style),
           std::to_string(network_.quantization_style), "1", "Import with quantizationStyle 1."});
    }
    bool valid = true;
    for (const tidl::Layer& layer : network_.layers) {
      if (layer.type == kUnsupported) {
        Report(layer,
               {"tidl-unsupported-layer", kError, "the importer could not translate this layer", "",
                "", "Remove it from the source network, and compute it on the host."},
               report_);
        valid = false;
        continue;
      }
      try {
        tidl::CheckLayer(layer);
        if (IsSelected(layer)) LayerLimits(layer, core_, report_).Check();

      } catch (const Error& error) {
        Report(layer, {"tidl-invalid-layer", kError, error.cause(), "", "", kImportAgain}, report_);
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
                                   core_ == Core::kEve   ? "EVE"
                                   : core_ == Core::kDsp ? "DSP"
                                                         : "EVE or DSP",
                                   layer.group});
    }
    try {
      std::vector<std::string> boundaries;
      for (const int group : groups) {
        const tidl::Part part = tidl::SelectPart(network_, group);
        boundaries.push_back(fmt::format("group {} reads {} and writes {}", group,
                                         DataIds(part.inputs), DataIds(part.outputs)));
      }
      report_.facts.push_back({"groups", "Layer groups, with their dataIds", boundaries});
      tidl::RequirePipeline(network_);
    } catch (const Error& error) {
      Add({"tidl-group-boundary", tidl_.group ? kWarning : kError, error.cause(), "", "",
           "Move the boundary with layerIndex2LayerGroupId to where each group reads just what the "
           "one before writes, or set runFullNet."});
    }
  }

  static std::string DataIds(const std::vector<tidl::Tensor>& tensors) {
    std::vector<std::string> ids;
    ids.reserve(tensors.size());
    for (const tidl::Tensor& tensor : tensors) ids.push_back(std::to_string(tensor.id));
    return Join(ids, ", ");
  }

  void CheckHeaps() {
    const int64_t needed = tidl::ParameterHeapBytes(network_);
    const int64_t heap = options_.parameter_heap.value_or(kDefaultParameterHeap);
    const std::string_view suffix = core_ == Core::kDsp ? "DSP" : "EVE";
    report_.facts.push_back({"parameter_heap_bytes", "Parameter heap bytes", needed});
    if (needed > heap) {
      Add({"tidl-parameter-heap", options_.parameter_heap ? kError : kWarning,
           fmt::format("the parameter heap needs {} bytes, but {} {}", needed,
                       options_.parameter_heap ? "has" : "its default size is", heap),
           std::to_string(needed), std::to_string(heap),
           fmt::format(
               "Set Configuration::PARAM_HEAP_SIZE or TIDL_PARAM_HEAP_SIZE_{} to {} or more.",
               suffix, needed)});
    }
    const int64_t least = tidl::NetworkHeapLowerBound(network_);
    const int64_t network_heap = options_.network_heap.value_or(kDefaultNetworkHeap);
    if (least <= network_heap) return;
    Add({"tidl-network-heap", config_.trace && options_.network_heap ? kError : kWarning,
         fmt::format("a traced run needs at least {} bytes of network heap for its tensors alone, "
                     "but has {}",
                     least, network_heap),
         std::to_string(least), std::to_string(network_heap),
         fmt::format("Raise Configuration::NETWORK_HEAP_SIZE or TIDL_NETWORK_HEAP_SIZE_{}; "
                     "showHeapStats gives the real need.",
                     suffix)});
  }

  std::vector<tidl::LayerParameters> ReadParameters(const Path& path) {
    if (path.empty()) {
      Add({"tidl-no-parameters", kNote,
           "without the parameter file, its size and the biases are not checked", "", "",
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
           std::to_string(file.size()), std::to_string(expected),
           "Use the two files of one import."});
      if (is_short) return {};
    }
    return InFile(path.string(), [&] { return tidl::ReadParameters(network_, file); });
  }

  void CheckNumbers(const Path& parameter_file) {
    const std::vector<tidl::LayerParameters> parameters = ReadParameters(parameter_file);
    const std::map<int, int64_t> scales =
        tidl::FirstFrameScales(network_, tidl_.margin.value_or(config_.margin));
    for (const tidl::Layer& layer : network_.layers) {
      if (!IsSelected(layer)) continue;
      CheckScales(layer, scales, report_);
      if (layer.type == kCrop) CheckCrop(network_, layer, report_);
      if (parameters.empty()) continue;
      CheckLostBias(layer, scales, parameters[layer.index], report_);
      if (const size_t heads = parameters[layer.index].heads.size();
          layer.type == kDetectionOutput && heads != 4 && heads != 5) {
        Report(layer,
               {"tidl-detection", kWarning,
                fmt::format("it has {} heads, and TI tested 4 and 5", heads), std::to_string(heads),
                "4 or 5", "Compare the device's output with the simulation."},
               report_);
      }
    }
  }

  const CheckOptions& options_;
  const tidl::Options& tidl_;
  Core core_;
  CheckReport& report_;
  tidl::Config config_;
  tidl::Network network_;
};

bool IsTidl(const CheckSubject& subject) {
  if (subject.tflite || std::filesystem::is_directory(subject.path)) return false;
  const Bytes file = ReadFile(subject.path);
  return tidl::LooksLikeNetwork(file) || tidl::LooksLikeConfig(file);
}

CheckTarget TargetOf(const std::string& name, Core core) {
  return {name,
          [core](const CheckSubject& subject, const CheckOptions& options, CheckReport& report) {
            Require(IsTidl(subject),
                    "expected a TIDL configuration file or network for the target {}; TI's "
                    "importer makes the network from a trained model",
                    report.target);
            NetworkCheck(options, core, report).Run(subject.path);
          }};
}

}  // namespace

std::vector<CheckTarget> TidlTargets() {
  return {{"tidl", TargetOf("tidl", Core::kEither).check, IsTidl},
          TargetOf("tidl-eve", Core::kEve),
          TargetOf("tidl-dsp", Core::kDsp)};
}

}  // namespace bittrue::checks
