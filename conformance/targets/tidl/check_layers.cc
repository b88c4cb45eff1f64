#include "conformance/targets/tidl/check_layers.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "formats/tidl/layer_check.h"
#include "sim/tidl/scales.h"

namespace bittrue::checks {
namespace {

using enum Severity;
using enum tidl::LayerType;

bool IsFlat(const tidl::Tensor& tensor) { return tensor.elements() == tensor.width; }

// A limit that a network of TI's own exceeds, or that TI states only as tested, gives a warning.
class LayerLimits {
 public:
  LayerLimits(const tidl::Layer& layer, TidlCore core, CheckReport& report)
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
             {1, core_ == TidlCore::kDsp ? 6 : 15},
             "Take the maximum on the host, or compare the device's output with the simulation.");
    }
    if (layer_.type == kConcat && layer_.concat_axis != 0 &&
        !std::all_of(layer_.inputs.begin(), layer_.inputs.end(), IsFlat)) {
      Add({"tidl-concat-axis", kError, "it joins neither channels nor flat vectors",
           "Join channels, or flatten the inputs.", std::to_string(layer_.concat_axis), "0"});
    }
    if (layer_.type == kDetectionOutput && !layer_.detection.share_location) {
      Add({"tidl-detection", kError, "shareLocation is false",
           "Train the detector with shared locations.", "false", "true"});
    }
    if (layer_.type == kDetectionOutput && layer_.detection.code_type != 2) {
      Add({"tidl-detection", kWarning, "TI tested only centre-size coding",
           "Train the detector with CENTER_SIZE.", std::to_string(layer_.detection.code_type),
           "2"});
    }
  }

 private:
  void Add(Finding finding) { ReportTidlLayer(report_, layer_, std::move(finding)); }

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
         advice, std::to_string(value), fmt::format("{} to {}", range.min, range.max)});
  }

  void Among(const std::string& id, std::string_view what, int value,
             std::initializer_list<int> allowed, const std::string& advice) {
    if (std::count(allowed.begin(), allowed.end(), value) > 0) return;
    const std::string choices = fmt::to_string(fmt::join(allowed, " or "));
    Add({id, kError, fmt::format("{} is {}, but TIDL supports {}", what, value, choices), advice,
         std::to_string(value), choices});
  }

  void RequireFlat(Severity severity) {
    if (IsFlat(input_)) return;
    Add({"tidl-flat-input", severity,
         fmt::format("its input is {}, but must be flat", ToString(input_.shape())),
         "Put a Flatten or a global pooling before it.", ToString(input_.shape()), "1x1x1xN"});
  }

  void CheckPadding(const tidl::Axis& y, const tidl::Axis& x) {
    if (const int pad = std::max(y.pad, x.pad); pad > 4) {
      Add({"tidl-padding", kWarning,
           fmt::format("the padding is {}, wider than the border of 4 that tensors have in memory",
                       pad),
           "Use a smaller kernel or dilation.", std::to_string(pad), "4"});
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
      Among("tidl-dilation", "the dilation", dilation, {1, 2, 4},
            "Train with a supported dilation.");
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
           "Import this layer with conv2dKernelType 0, which is sparse.", "dense",
           "1xN or 3x3, with stride and dilation 1"});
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
         "Pool with a window first, so that few cells are left.", std::to_string(cells),
         cells > 4096 ? "4096" : "a loss below 5%"});
  }

  void CheckInnerProduct() {
    Within("tidl-inner-product-size", kError, "the number of inputs", layer_.input_channels,
           {1, 4096}, "Pool before it, or use a Convolution.");
    Within("tidl-inner-product-size", kError, "the number of outputs", layer_.output_channels,
           {1, 4096}, "Split the layer.");
    RequireFlat(kWarning);
    if (core_ == TidlCore::kEve || layer_.input_channels % 8 == 0) return;
    Add({"tidl-dsp-inner-product", core_ == TidlCore::kDsp ? kError : kWarning,
         fmt::format("it has {} inputs; on the DSP, results are silently wrong unless that is a "
                     "multiple of 8",
                     layer_.input_channels),
         "Pad its input to a multiple of 8, or run it on EVE.",
         std::to_string(layer_.input_channels), "a multiple of 8"});
  }

  const tidl::Layer& layer_;
  const tidl::Tensor& input_;
  TidlCore core_;
  CheckReport& report_;
};

}  // namespace

void ReportTidlLayer(CheckReport& report, const tidl::Layer& layer, Finding finding) {
  finding.layer = layer.index;
  finding.op = Name(layer.type);
  report.Add(std::move(finding));
}

void CheckTidlLimits(const tidl::Layer& layer, TidlCore core, CheckReport& report) {
  LayerLimits(layer, core, report).Check();
}

void CheckTidlScales(const tidl::Layer& layer, const std::map<int, int64_t>& scales,
                     CheckReport& report) {
  try {
    tidl::CheckScales(layer);
  } catch (const Error& error) {
    return ReportTidlLayer(
        report, layer, {"tidl-zero-scale", kError, error.cause(), kImportAgain, "", "1 or more"});
  }
  if (!tidl::Requantizes(layer)) return;
  std::vector<int64_t> inputs;
  for (const tidl::Tensor& input : layer.inputs) inputs.push_back(scales.at(input.id));
  if (std::ranges::count(inputs, tidl::kUnknownScale) > 0) return;  // Reported where it broke down.
  const tidl::Tensor& output = layer.outputs[0];
  const int64_t magnitude = tidl::Magnitude(output.range, 0);
  constexpr const char* kCalibrateAgain = "Import again with a typical calibration image.";
  if (magnitude == 0)
    return ReportTidlLayer(
        report, layer,
        {"tidl-range", kError, "its stored range is 0, so requantisation divides by zero",
         kCalibrateAgain, "0", "above 0"});
  if (const int32_t multiplier = tidl::StageMultiplier(magnitude, output.type); multiplier < 29) {
    ReportTidlLayer(
        report, layer,
        {"tidl-multiplier", kWarning,
         "its range is so wide that its multiplier is coarse, and outside what TI's references "
         "cover",
         "Import with fewer weight bits.", std::to_string(multiplier), "29 or more"});
  }
  if (const int64_t q = scales.at(output.id); q <= 1) {
    ReportTidlLayer(
        report, layer,
        {"tidl-scale", kWarning,
         fmt::format(
             "its output scale Q falls to {}, so later layers lose their biases and proportions",
             q),
         "Normalise the activations, so that they are smaller.", std::to_string(q), "2 or more"});
  }
}

void CheckTidlBias(const tidl::Layer& layer, const std::map<int, int64_t>& scales,
                   const tidl::LayerParameters& parameters, CheckReport& report) {
  const std::vector<int16_t>& bias = parameters.bias;
  if (!layer.has_weights() || layer.weights_q < 1 || layer.bias_q < 1 ||
      std::count(bias.begin(), bias.end(), 0) == std::ssize(bias))
    return;
  const int64_t q = scales.at(layer.inputs[0].id);
  if (q == tidl::kUnknownScale || q > INT32_MAX ||
      tidl::ScaleOfSums(layer, std::array{q}).factors[0] != 0)
    return;
  ReportTidlLayer(
      report, layer,
      {"tidl-bias-lost", kWarning,
       "its biases are dropped, because weightsQ x dataQ / biasQ is cut to 0",
       "Normalise the activations, or check the accuracy without these biases.", "0", "1 or more"});
}

void CheckTidlCrop(const tidl::Network& network, const tidl::Layer& crop, CheckReport& report) {
  for (const tidl::Layer& reader : network.layers) {
    if (reader.type == kData ||
        std::ranges::count(reader.inputs, crop.outputs[0].id, &tidl::Tensor::id) == 0)
      continue;
    return ReportTidlLayer(
        report, crop,
        {"tidl-crop-scale", kWarning,
         fmt::format("it feeds {}. In the only such network among TI's examples, the scale is lost "
                     "there, and the values become 0 or 1",
                     Describe(reader)),
         "Crop only at the end of the network, or on the host."});
  }
}

}  // namespace bittrue::checks
