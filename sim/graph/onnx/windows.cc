#include "sim/graph/onnx/windows.h"

#include "base/limits.h"

namespace bittrue::onnx {
namespace {

// The attributes of one axis.
struct AxisForm {
  int input, taps, stride, dilation, before, after;

  int64_t extent() const { return int64_t{taps - 1} * dilation + 1; }
};

Integers SizesOf(Node& node, std::string_view name, size_t count, int64_t least) {
  Integers sizes = node.Values(name).integers;
  if (sizes.empty()) sizes.assign(count, least);
  const auto fits = [&](int64_t size) { return size >= least && size <= limits::kWindowStep; };
  Require(sizes.size() == count && std::ranges::all_of(sizes, fits),
          "expected {} numbers from {} to {} as its {}, found [{}]", count, least,
          limits::kWindowStep, name, fmt::join(sizes, ", "));
  return sizes;
}

std::vector<AxisForm> FormsOf(Node& node, const Integers& taps) {
  node.SupportFilled(0, 3);
  const size_t axes = node.In().rank() - 2;
  if (axes > 2) Refuse("windows over {} axes are not supported", axes);
  Require(taps.size() == axes && std::ranges::min(taps) > 0 &&
              std::ranges::max(taps) <= limits::kWindowStep &&
              (!node.States("kernel_shape") || node.Values("kernel_shape").integers == taps),
          "a window of [{}] does not fit its attributes, or an input of {}", fmt::join(taps, ", "),
          ToString(node.In().shape));
  const Integers strides = SizesOf(node, "strides", axes, 1),
                 dilations = SizesOf(node, "dilations", axes, 1),
                 pads = SizesOf(node, "pads", 2 * axes, 0);
  std::vector<AxisForm> forms;
  for (size_t i = 0; i < axes; ++i) {
    forms.push_back({node.In().shape[i + 2], static_cast<int>(taps[i]),
                     static_cast<int>(strides[i]), static_cast<int>(dilations[i]),
                     static_cast<int>(pads[i]), static_cast<int>(pads[i + axes])});
  }
  return forms;
}

std::string_view AutoPadding(Node& node) {
  return node.Choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
}

void Share(AxisForm& form, int64_t padding, bool odd_cell_last) {
  Require(std::abs(padding) <= limits::kWindowStep, "it would need {} cells of padding", padding);
  form.before = static_cast<int>((odd_cell_last ? padding : padding + 1) / 2);
  form.after = static_cast<int>(padding) - form.before;
}

int CheckedLength(int64_t length) {
  Require(length > 0, "its window is larger than the padded input");
  return CheckedShape({length})[0];
}

}  // namespace

Shape PaddedWindow::OutputShape(int rank, int channels) const {
  Shape shape = {window.batches, channels, window.y.output, window.x.output};
  shape.resize(rank);
  return shape;
}

PaddedWindow WindowOf(Node& node, const Integers& taps, bool rounds_up) {
  std::vector<AxisForm> forms = FormsOf(node, taps);
  const std::string_view padding = AutoPadding(node);
  PaddedWindow result{{node.In().shape[0]}};
  for (size_t i = 0; i < forms.size(); ++i) {
    AxisForm& form = forms[i];
    if (padding == "VALID") form.before = form.after = 0;
    if (padding.starts_with("SAME")) {
      const int64_t last = int64_t{DivideUp(form.input, form.stride) - 1} * form.stride;
      Share(form, last + form.extent() - form.input, padding == "SAME_UPPER");
    }
    const int64_t room = int64_t{form.before} + form.input + form.after - form.extent();
    int64_t steps = rounds_up ? DivideUp<int64_t>(room, form.stride) : room / form.stride;
    if (rounds_up && steps * form.stride >= form.before + form.input) --steps;
    (i == 0 ? result.window.y : result.window.x) = {
        form.input, CheckedLength(steps + 1), form.taps, form.stride, form.dilation, form.before};
    result.padding_after[i] = form.after;
  }
  return result;
}

PaddedWindow TransposedWindowOf(Node& node, const Integers& taps) {
  std::vector<AxisForm> forms = FormsOf(node, taps);
  const std::string_view padding = AutoPadding(node);
  const Integers extra = SizesOf(node, "output_padding", forms.size(), 0),
                 wanted = node.Values("output_shape").integers;
  Require(wanted.empty() || wanted.size() >= forms.size(), "its output_shape lacks an axis");
  PaddedWindow result{{node.In().shape[0]}};
  for (size_t i = 0; i < forms.size(); ++i) {
    AxisForm& form = forms[i];
    const int64_t whole = int64_t{form.input - 1} * form.stride + form.extent() + extra[i];
    if (padding == "VALID") form.before = form.after = 0;
    int64_t length = whole - form.before - form.after;
    if (!wanted.empty() || padding.starts_with("SAME")) {
      length = wanted.empty() ? std::min(whole, int64_t{form.input} * form.stride)
                              : CheckedLength(wanted[wanted.size() - forms.size() + i]);
      Share(form, std::max<int64_t>(whole - length, 0), padding == "SAME_UPPER");
    }
    (i == 0 ? result.window.y : result.window.x) = {
        form.input, CheckedLength(length), form.taps,
        1,          form.dilation,         static_cast<int>(form.extent() - 1 - form.before),
        form.stride};
  }
  return result;
}

Pooling DescribePooling(Node& node, Pooling::Kind kind) {
  const TensorInfo& input = node.In();
  const PaddedWindow padded =
      WindowOf(node, node.Values("kernel_shape").integers, node.Flag("ceil_mode"));
  Pooling layer{kind, input.type, padded.window, input.shape[1], RangeOf(input.type)};
  if (kind == Pooling::Kind::kAverage)
    layer.divisor = {node.Flag("count_include_pad"), 0, padded.padding_after};
  double cells = static_cast<double>(layer.window.batches) * layer.channels;
  for (const WindowAxis& axis : {layer.window.y, layer.window.x}) {
    if (axis.padding >= axis.Span(1) ||
        int64_t{axis.output - 1} * axis.stride - axis.padding >= axis.input)
      Refuse("a window that holds only padding is not supported");
    if (kind == Pooling::Kind::kAverage && axis.dilation > 1)
      Refuse("an average with a dilation is not supported");
    if (axis.dilation > 1 && AutoPadding(node).starts_with("SAME"))
      Refuse(
          "auto_pad with a dilation is not supported, since runtimes differ in the output's size");
    cells *= static_cast<double>(axis.taps) * axis.output;
  }
  node.program().CountWork(cells * limits::kTapWork);
  return layer;
}

}  // namespace bittrue::onnx
