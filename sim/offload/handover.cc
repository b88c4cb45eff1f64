#include "sim/offload/handover.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "layers/movement.h"
#include "layers/prepare.h"
#include "sim/unsupported.h"

namespace bittrue::c7x {
namespace {

struct Reordering {
  Rearrangement copy;
  bool turns = false;  // Between channels last on the CPU, and planes in the net.
};

// TFLite's tensors have their channels last, whatever their rank. ONNX Runtime hands over the bytes
// as they are.
Reordering ReorderingOf(const Program& program, TensorId of_source, TensorId of_net,
                        Toward toward) {
  const TensorInfo& on_cpu = program.info(of_source);
  const ProgramTensor& in_net = program.tensors[of_net];
  const Shape& shape = in_net.info.shape;
  if (program.channels_first) {
    Require(
        Squeezed(on_cpu.shape) == Squeezed(shape) ||
            (on_cpu.rank() != 4 && on_cpu.elements() == in_net.info.elements()),
        "the source model is not the one that was compiled: its '{}' is {}, and the net's is {}",
        on_cpu.name, ToString(on_cpu.shape), ToString(shape));
    return {PlainCopy(in_net.info.bytes())};
  }
  const bool planar = in_net.channel_axis == -3;
  Shape turned = shape;
  if (planar) std::rotate(turned.end() - 3, turned.end() - 2, turned.end());
  const int channels = turned.back();
  const auto pixels = static_cast<int>(ElementCount(turned, turned.size() - 3, turned.size() - 1));
  const bool has_order = planar && channels > 1 && pixels > 1;
  if (has_order && Squeezed(on_cpu.shape) == Squeezed(turned)) {
    const auto batches = static_cast<int>(ElementCount(shape, 0, shape.size() - 3));
    const auto [rows, columns] =
        toward == Toward::kNet ? std::pair(channels, pixels) : std::pair(pixels, channels);
    return {DenseCopy(SizeOf(in_net.info.type), {batches, rows, columns},
                      {.strides = {int64_t{rows} * columns, 1, rows}}),
            true};
  }
  const bool is_flat =
      !has_order && on_cpu.rank() != 4 && on_cpu.elements() == in_net.info.elements();
  Require(is_flat || Squeezed(on_cpu.shape) == Squeezed(shape),
          "the source model is not the one that was compiled: its '{}' is {}, and the net's is {} "
          "with channels last",
          on_cpu.name, ToString(on_cpu.shape), ToString(turned));
  return {PlainCopy(in_net.info.bytes())};
}

bool HoldsSameValues(const TensorInfo& on_cpu, const TensorInfo& in_net) {
  if (on_cpu.type != in_net.type) return false;
  if (!on_cpu.quantized() || !in_net.quantized()) return true;
  // A net holds the reciprocal of the scale, rounded.
  const Affine own = in_net.quantization.channels[0];
  return std::ranges::all_of(on_cpu.quantization.channels, [&](const Affine& other) {
    return other.zero_point == own.zero_point && std::abs(other.scale / own.scale - 1) < 1e-5F;
  });
}

// Null where no rule is plausible, as for integers on different grids.
std::optional<Kernel> ConversionOf(const TensorInfo& on_cpu, const TensorInfo& in_net,
                                   Toward toward) {
  const TensorInfo &from = toward == Toward::kNet ? on_cpu : in_net,
                   &to = toward == Toward::kNet ? in_net : on_cpu;
  // Such as the indices of an argmax, which are bytes in the net.
  const auto is_plain = [](const TensorInfo& tensor) {
    return !tensor.quantized() || tensor.quantization.channels == std::vector{Affine()};
  };
  if (to.type != ElementType::kFloat32 && from.type != ElementType::kFloat32) {
    if (!is_plain(from) || !is_plain(to)) return std::nullopt;
    return ReferenceKernel(Cast{from.type, to.type, from.elements()});
  }
  const bool quantizes = from.type == ElementType::kFloat32;
  const TensorInfo& integers = quantizes ? to : from;
  if (!integers.quantized()) return ReferenceKernel(Cast{from.type, to.type, from.elements()});
  if (!IsNarrow(integers.type) || integers.quantization.channels.size() > 1) return std::nullopt;
  if (!std::isnormal(integers.quantization.channels[0].scale)) return std::nullopt;
  using enum FloatConversion::Kind;
  return ReferenceKernel(FloatConversion{quantizes ? kQuantize : kDequantize, integers.type,
                                         integers.elements(), integers.quantization.channels,
                                         std::max<int64_t>(integers.elements(), 1)});
}

std::string DescribeGrid(const TensorInfo& tensor) {
  const Affine affine = tensor.quantized() ? tensor.quantization.channels[0] : Affine();
  return fmt::format("{} at scale {} and zero point {}", Name(tensor.type), affine.scale,
                     affine.zero_point);
}

}  // namespace

void AddHandover(Program& program, int index, TensorId on_cpu, TensorId in_net, Toward toward) {
  const TensorInfo &ours = program.info(on_cpu), &theirs = program.info(in_net);
  const Reordering reordering = ReorderingOf(program, on_cpu, in_net, toward);
  const bool same = HoldsSameValues(ours, theirs), inward = toward == Toward::kNet;
  const std::optional<Kernel> conversion = same ? std::nullopt : ConversionOf(ours, theirs, toward);
  bittrue::Layer layer{index,
                       std::string(kHandoverOperator),
                       same && !reordering.turns ? Basis::kDocumented : Basis::kAssumed,
                       {inward ? on_cpu : in_net},
                       {inward ? in_net : on_cpu}};
  if (!same && !conversion) {
    program.AddLayer(std::move(layer));
    return MarkUnsupported(
        program,
        fmt::format(
            "the source has {} and the net {}, and how the runtime converts them is not known",
            DescribeGrid(ours), DescribeGrid(theirs)));
  }
  const Kernel move = ReferenceKernel(reordering.copy);
  Kernel kernel = move;
  if (conversion) {
    // The values are moved in the net's type.
    kernel =
        WithPreambles({{inward ? *conversion : move, theirs.bytes()}}, inward ? move : *conversion);
    const bool gives_floats = program.info(layer.outputs[0]).type == ElementType::kFloat32;
    if (ours.type == ElementType::kFloat32 || theirs.type == ElementType::kFloat32)
      layer.unmodelled = gives_floats ? ErrorBound{0, 1e-6} : ErrorBound{1, 0};
  }
  if (layer.basis == Basis::kAssumed) {
    program.warnings.push_back(fmt::format(
        "{}: it is assumed that the runtime {}", Describe(layer),
        same ? "moves the channels between last in the source and first in the net"
             : fmt::format("converts between the source's {} and the net's {} by their real values",
                           Name(ours.type), Name(theirs.type))));
  }
  layer.reshapes = same && !reordering.turns;
  program.steps.push_back({std::move(kernel), layer.inputs, layer.outputs});
  program.AddLayer(std::move(layer));
  program.layers.back().traits = {.converts = !same, .moves_values = same};
}

std::optional<Bytes> AsOnCpu(const Program& program, TensorId on_cpu, TensorId in_net,
                             ByteSpan values) {
  if (!HoldsSameValues(program.info(on_cpu), program.info(in_net))) return std::nullopt;
  Bytes moved(values.size());
  RunOnce(ReferenceKernel(ReorderingOf(program, on_cpu, in_net, Toward::kCpu).copy),
          {values.data()}, {moved.data()});
  return moved;
}

}  // namespace bittrue::c7x
