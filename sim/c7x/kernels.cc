#include "sim/c7x/kernels.h"

#include "base/limits.h"
#include "sim/c7x/site.h"

namespace bittrue::c7x {
namespace {

using LayerRule = Kernel (*)(Site&);

LayerRule RuleFor(const Layer& layer) {
  using enum LayerType;
  static const std::map<LayerType, LayerRule> kRules = {{kConvolution, Convolve},
                                                        {kDeconvolution, Deconvolve},
                                                        {kInnerProduct, MultiplyMatrices},
                                                        {kBatchNorm, Normalize},
                                                        {kPooling, Pool},
                                                        {kResize, Resize},
                                                        {kElementwise, CombineElements},
                                                        {kConcat, Concatenate},
                                                        {kDataConvert, Convert},
                                                        {kSoftmax, Softmax},
                                                        {kArgMax, ArgMax},
                                                        {kReshape, Reshape},
                                                        {kFlatten, Reshape},
                                                        {kSqueeze, Reshape},
                                                        {kSlice, Slice},
                                                        {kCrop, Crop},
                                                        {kPad, Pad},
                                                        {kTranspose, Permute},
                                                        {kDepthToSpace, DepthToSpace}};
  const auto found = kRules.find(layer.type);
  if (found == kRules.end()) Refuse("the arithmetic of this kind of layer is not known");
  return MapsValues(layer) ? Activate : found->second;
}

// ReLU, ReLU6 and clip need no clamp: the compiler lets the output's type do it.
bool NeedsNoRule(Activation activation) {
  using enum Activation;
  return activation == kNone || activation == kRelu || activation == kRelu6 || activation == kClip;
}

}  // namespace

double UnpackedBytes(const Net& net, const Layer& layer, const Tensor& output) {
  constexpr double kCopies = 6, kTable = 1 << 17, kChannelTable = 1 << 10;
  const auto size = [](const Tensor& tensor) {
    return static_cast<double>(ElementCount(tensor.shape) * SizeOf(tensor.type));
  };
  double bytes = kCopies * static_cast<double>(layer.weights.values.bytes.size());
  if (layer.type == LayerType::kConstant) bytes += size(output);
  if (layer.type == LayerType::kBatchNorm) bytes += kTable + kChannelTable * output.channels();
  if (layer.type == LayerType::kInnerProduct && layer.inputs.size() > 1)
    bytes += kCopies * size(net.At(layer.inputs[1]));
  if (layer.averages) {
    const double taps = static_cast<double>(layer.window.taps[0]) * layer.window.taps[1];
    for (const int id : layer.inputs)
      bytes += kCopies * (taps > 0 ? taps * net.At(id).channels() : size(net.At(id)));
  }
  return bytes;
}

bool MapsValues(const Layer& layer) {
  return layer.type == LayerType::kBatchNorm && layer.activation >= Activation::kSigmoid &&
         layer.inputs.size() == 1;
}

PreparedLayer PrepareLayer(const Net& net, const Layer& layer, InstructionSet set) {
  if (!layer.output) Refuse("it has no output");
  const LayerRule rule = RuleFor(layer);
  if (!layer.has_parameters) Refuse("its parameters in this release are not known");
  if (!NeedsNoRule(layer.activation) && !MapsValues(layer) &&
      !(layer.type == LayerType::kBatchNorm && layer.activation == Activation::kPrelu))
    Refuse("its arithmetic with {} is not known", Name(layer.activation));
  Site site(net, layer, *layer.output, set);
  Require(!site.inputs.empty(), "it has no input");
  const auto is_empty = [](const Tensor& tensor) { return ElementCount(tensor.shape) == 0; };
  if (is_empty(site.output) || std::ranges::any_of(site.inputs, is_empty))
    Refuse("it has an empty tensor");
  limits::kMemory.Check(UnpackedBytes(net, layer, site.output), "the memory for its weights");
  if (net.header.settings.value_or(NetSettings{}).layout_is_assumed)
    site.Assume("that this release has the layer record of a neighbouring one");
  const auto is_constant = [&](int id) {
    return !net.layers[net.producers.at(id)].constant.empty();
  };
  if (rule != Reshape && std::ranges::any_of(layer.inputs, is_constant))
    site.Assume(std::string(kDenseConstants));
  site.result.kernel = rule(site);
  return std::move(site.result);
}

std::vector<int> ErasedInputs(const Net& net, const Layer& layer) {
  const bool joins =
      layer.type == LayerType::kConcat ||
      (layer.type == LayerType::kElementwise && layer.elementwise.kind == ElementwiseKind::kSum);
  const std::optional<Tensor>& output = layer.output;
  if (!joins || !output || !IsSymmetric(net, layer) || !IsShort(*output)) return {};
  std::vector<int> erased;
  for (const int id : layer.inputs) {
    if (JoiningWeight(net.At(id).scale, output->scale, output->shift) == 0) erased.push_back(id);
  }
  return erased;
}

}  // namespace bittrue::c7x
