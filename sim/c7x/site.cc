#include "sim/c7x/site.h"

#include <cmath>

#include "base/limits.h"
#include "base/lists.h"
#include "layers/planar.h"
#include "layers/prepare.h"

namespace bittrue::c7x {

bool IsSymmetric(const Net& net, const Layer& layer) {
  const Style style = net.style();
  return style == Style::kSymmetric || style == Style::kPowerOfTwo ||
         (style == Style::kAsymmetric && layer.kernel_kind == 1);
}

void RequireScale(float scale) {
  Require(std::isfinite(scale) && scale > 0, "a scale of {} is impossible", scale);
}

Site::Site(const Net& its_net, const Layer& its_layer, const Tensor& its_output,
           InstructionSet kernels)
    : net(its_net),
      layer(its_layer),
      output(its_output),
      set(kernels),
      inputs(Mapped(layer.inputs, [&](int id) { return net.At(id); })) {}

const Tensor& Site::OnlyInput() const {
  Require(inputs.size() == 1, "expected 1 input, found {}", inputs.size());
  return inputs[0];
}

void Site::RestOn(const Shown& shown) {
  if (std::ranges::count(shown.to_the_bit, version()) > 0) return;
  result.basis = std::max(result.basis, Basis::kDocumented);
  if (version() != kVersion11_2 && std::ranges::count(shown.by_behaviour, version()) == 0)
    Assume(fmt::format("that release {} computes as 11.2 does", FindRelease(version())->name));
}

void Site::Assume(std::string what) {
  result.basis = Basis::kAssumed;
  if (std::ranges::count(result.assumptions, what) == 0)
    result.assumptions.push_back(std::move(what));
}

void Site::Doubt(const std::string& what) {
  result.contradiction = what;
  Assume("that a layer's stored shift and output size are right, although " + what);
}

void Site::Approximate(double steps) {
  result.basis = Basis::kAssumed;
  result.unmodelled = {.absolute = std::ceil(steps), .spreads = true};
}

void Site::RequireShape(const Shape& shape) const {
  Require(output.shape == shape, "from {} it gives {}, but its output is {}",
          ToString(inputs[0].shape), ToString(shape), ToString(output.shape));
}

void Site::SupportShortTypes() const {
  if (!IsShort(output) || !std::ranges::all_of(inputs, IsShort) || layer.weight_bits > 16)
    Refuse("its arithmetic is known only for 8 and 16 bits");
  for (const Tensor& input : inputs) {
    Require(RangeOf(input.type).Contains(input.zero_point), "a zero point of {} is impossible",
            input.zero_point);
  }
}

void Site::SupportSymmetric() const {
  SupportShortTypes();
  // An asymmetric net's batch norms are symmetric, whatever their kernel kind.
  if (!IsSymmetric(net, layer) && !(layer.stored_stage && layer.type == LayerType::kBatchNorm))
    Refuse("its {} arithmetic is not known", Name(net.style()));
  const auto check = [](const Tensor& tensor) {
    RequireScale(tensor.scale);
    if (tensor.zero_point != 0) Refuse("symmetric arithmetic with a zero point is not known");
  };
  std::ranges::for_each(inputs, check);
  check(output);
}

void Site::SupportKeptValues() const {
  const Tensor& input = inputs[0];
  if (input.type != output.type ||
      (IsShort(input) && (input.scale != output.scale || input.zero_point != output.zero_point)))
    Refuse("it is not known how this kind of layer changes a type or a scale");
}

OutputStage Site::Stage(const std::vector<ShortMultiplier>& multipliers) const {
  return ShortStage(output.type, multipliers);
}

OutputStage Site::Finish(const std::vector<int>& shifts) const {
  OutputStage stage = Stage(Mapped(shifts, [](int shift) { return ShortMultiplier{1, shift}; }));
  if (!layer.is_wide() || SizeOf(output.type) != 1) return stage;
  if (std::ranges::min(shifts) < 8) Refuse("a shift below 8 from 16 bits to 8 is not known");
  stage.dropped_bits = 8;
  return stage;
}

ShortMultiplier Site::StoredMultiplier(int64_t index) const {
  return {static_cast<int>(layer.stage.multipliers[index]),
          static_cast<int>(layer.stage.shifts[index])};
}

int64_t Site::StoredBias(int64_t index) const {
  constexpr int64_t kLargest = int64_t{1} << 60;
  const int64_t bias = layer.stage.bias[index];
  Require(bias > -kLargest && bias < kLargest, "a bias of {} is impossible", bias);
  return bias;
}

WindowAxis Site::Axis(size_t axis) const {
  const WindowParameters& p = layer.window;
  for (const int step : {p.taps[axis], p.stride[axis], p.dilation[axis]}) {
    Require(step >= 1 && step <= limits::kWindowStep,
            "expected a kernel, stride and dilation from 1 to {}, found {}", limits::kWindowStep,
            step);
  }
  const int before = p.pad_before[axis];
  Require(before >= 0 && before <= limits::kWindowStep, "a pad of {} is impossible", before);
  const auto size = [&](const Tensor& t) { return axis == 0 ? t.height() : t.width(); };
  return {size(inputs[0]), size(output), p.taps[axis], p.stride[axis], p.dilation[axis], before};
}

Kernel Site::OnPlanes(Convolution convolution) {
  const int64_t batches = inputs[0].batches();
  if (batches == 1) {
    result.description = {
        .arithmetic = convolution, .weight_type = layer.weights.values.type, .planar = true};
  }
  return PrepareOnPlanes(std::move(convolution), batches, set);
}

Kernel Site::Fold(WeightedFold fold) {
  if (IsShort(output)) result.description = {fold};
  return Prepare(std::move(fold), set);
}

}  // namespace bittrue::c7x
