#include "conformance/targets/ethosu/vela_faults.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <set>

#include "sim/graph/op.h"
#include "sim/graph/scales.h"

namespace bittrue::vela {
namespace {

const graph::Tensor& OperandOf(const graph::Subgraph& graph, const std::vector<int>& list,
                               size_t k) {
  static const graph::Tensor kAbsent;
  return k < list.size() && list[k] >= 0 ? graph.tensors[list[k]] : kAbsent;
}

// The first layer that differs and what was fused into it, from the earliest.
std::vector<int> SuspectedOperators(const ComparisonReport& report) {
  std::vector<int> indices = report.unseen_layers();
  indices.push_back(report.first_mismatch()->layer->index);
  return indices;
}

// The simulation runs commands in order, so only these hazards change its values.
std::optional<Cause> HazardCause(const ComparisonReport& report) {
  static const std::set<std::string> kKinds = {"field_overflow",         "out_of_region",
                                               "parameters_overwritten", "tensor_overwritten",
                                               "scale_stream_length",    "weight_stream_length",
                                               "unwritten_memory",       "unwritten_register"};
  const auto found =
      std::ranges::find_if(report.hazards, [](const Hazard& h) { return kKinds.contains(h.kind); });
  if (found == report.hazards.end()) return std::nullopt;
  return Cause{"hazard",
               {report.first_mismatch()->layer->index},
               false,
               fmt::format("the stream has the hazard {}, which changes values", found->kind),
               "Fix that hazard first: it is described below."};
}

// A simulated stream has no cache, flash or noise. These fit it by chance, as when a window misses
// its input.
bool IsOfDevicesAlone(const Cause& cause) {
  return cause.id == "stale-cache-lines" || cause.id == "buffer-unwritten" ||
         cause.id == "weights-erased" || cause.id == "bit-flip";
}

using Family = std::span<const SignedFault> (*)();

struct Search {
  const graph::Subgraph& graph;
  const ethosu::Plan& plan;
  const DiagnosedComparison& result;

  std::optional<Cause> First(const std::vector<int>& operators,
                             std::initializer_list<Family> families, bool off_by_one) const {
    for (const int index : operators) {
      const Suspect suspect{graph, graph.operators.at(index), plan, result.comparison,
                            result.diagnosis};
      for (const Family family : families) {
        for (const SignedFault& known : family()) {
          if (known.off_by_one != off_by_one || !known.shows(suspect)) continue;
          return Cause{
              fmt::format("vela:{}", known.fault.id),
              {index},
              false,
              fmt::format("the command stream shows the signs of a known fault of Vela: {}",
                          known.fault.summary),
              ethosu::ReleasesAndRemedy(known.fault)};
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Cause> OfValues(const TensorComparison& first) const {
    std::vector<int> operators = SuspectedOperators(result.comparison);
    if (auto cause = First(operators,
                           {ArithmeticFaults, RewritingFaults, LayoutFaults, MemoryFaults}, false))
      return cause;
    // A rounding is blamed only if nothing worse shows.
    if (first.shown().max_abs > 1) operators.pop_back();
    return First(operators, {ArithmeticFaults}, true);
  }

  // A hazard points at no layer, and wrong arithmetic makes none.
  std::optional<Cause> OfHazards() const {
    std::vector<int> operators(graph.operators.size());
    std::iota(operators.begin(), operators.end(), 0);
    return First(operators, {LayoutFaults, MemoryFaults}, false);
  }
};

}  // namespace

const graph::Tensor& Suspect::In(size_t k) const { return OperandOf(graph, op.inputs, k); }
const graph::Tensor& Suspect::Out() const { return OperandOf(graph, op.outputs, 0); }

std::vector<int64_t> Suspect::Integers(size_t k) const {
  const graph::Tensor& tensor = In(k);
  if (tensor.data.empty() || tensor.info.type == ElementType::kFloat32) return {};
  return graph::ReadIntegers(tensor.info.type, tensor.data.data(), tensor.info.elements());
}

const graph::Operator* Suspect::Producer(size_t k) const {
  const auto found = std::ranges::find_if(graph.operators, [&](const graph::Operator& other) {
    return k < op.inputs.size() && std::ranges::count(other.outputs, op.inputs[k]) > 0;
  });
  return found == graph.operators.end() ? nullptr : &*found;
}

std::vector<const graph::Operator*> Suspect::Consumers() const {
  std::vector<const graph::Operator*> consumers;
  for (const graph::Operator& other : graph.operators) {
    if (std::ranges::find_first_of(other.inputs, op.outputs) != other.inputs.end())
      consumers.push_back(&other);
  }
  return consumers;
}

double Suspect::largest_error() const {
  const TensorComparison* first = report.first_mismatch();
  return first == nullptr ? 0 : first->shown().max_abs;
}

bool Suspect::HasHazard(std::string_view kind) const {
  return std::ranges::count(report.hazards, kind, &Hazard::kind) > 0;
}

bool Suspect::Any(const std::function<bool(const ethosu::Operation&)>& holds) const {
  return std::ranges::any_of(plan.streams, [&](const auto& entry) {
    return std::ranges::any_of(entry.second.operations, [&](const ethosu::Operation& each) {
      return (each.is_kernel() || each.is_transfer()) && holds(each);
    });
  });
}

bool Suspect::AnyWithConstant(
    size_t operand, const std::function<bool(const ethosu::Operation&, ByteSpan)>& holds) const {
  return std::ranges::any_of(plan.streams, [&](const auto& entry) {
    const ByteSpan constants = entry.second.call->constants;
    return std::ranges::any_of(entry.second.operations, [&](const ethosu::Operation& each) {
      const std::optional<ethosu::FeatureMap>& map = each.operands[operand].map;
      return map && ethosu::SpaceOf(map->region.start) == ethosu::kConstants &&
             map->bases[0] >= 0 && map->bases[0] <= std::ssize(constants) &&
             holds(each, constants.subspan(map->bases[0]));
    });
  });
}

bool Suspect::IsComputedBy(const ethosu::Operation& convolution) const {
  if (!convolution.convolves() || convolution.bias.empty() ||
      !Is({"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"})) {
    return false;
  }
  const bool transposed = op.name == "TRANSPOSE_CONV";
  const double ratio = double{AffineOf(In(transposed ? 2 : 0)).scale} / AffineOf(Out()).scale;
  const auto has_scale = [&](const Affine& weights) {
    return IsAbout(convolution.scales[0], ratio * weights.scale);
  };
  const Shape& shape = Out().info.shape;
  if (op.name != "FULLY_CONNECTED" && shape.size() == 4 && convolution.width != shape[2])
    return false;
  const int64_t bias = convolution.bias[0];
  const std::vector<int64_t> biases = Integers(transposed ? 3 : 2);
  if (biases.empty() ? bias != 0 : std::ranges::count(biases, bias) == 0) return false;
  // A fused QUANTIZE changes the scale, so that is asked for only where the bias says nothing.
  return bias != 0 || std::ranges::any_of(In(1).info.quantization.channels, has_scale);
}

bool Suspect::AnyConvolution(const std::function<bool(const ethosu::Operation&)>& holds) const {
  return Any([&](const ethosu::Operation& each) { return IsComputedBy(each) && holds(each); });
}

Range Suspect::Limits() const {
  static const std::map<std::string_view, RealRange> kRelus = {
      {"RELU", {.min = 0}}, {"RELU6", {0, 6}}, {"RELU_0_TO_1", {0, 1}}, {"RELU_N1_TO_1", {-1, 1}}};
  if (Out().info.type == ElementType::kFloat32) return {INT64_MIN, INT64_MAX};
  const RealRange real =
      kRelus.contains(op.name) ? kRelus.at(op.name) : graph::RealRangeOf(op.options.activation);
  TensorInfo output = Out().info;
  output.quantization = {{AffineOf(Out())}};
  return graph::StoredRange(output, real);
}

bool IsTfliteMicrosWay(const Diagnosis& diagnosis, int layer) {
  return std::ranges::any_of(diagnosis.causes, [&](const Cause& cause) {
    return std::ranges::count(cause.runtimes, "tflm") > 0 &&
           std::ranges::count(cause.layers, layer) > 0;
  });
}

Affine AffineOf(const graph::Tensor& tensor) {
  return tensor.info.quantized() ? tensor.info.quantization.channels[0] : Affine();
}

bool IsAbout(const ethosu::Scale& scale, double real) {
  // The shortest multipliers have 15 bits.
  const double error = std::ldexp(static_cast<double>(scale.multiplier), -scale.shift) - real;
  return std::abs(error) <= std::ldexp(real, -14);
}

void NameKnownFault(const graph::Model& source, const ethosu::Plan& plan,
                    DiagnosedComparison& result) {
  const Search search{source.subgraphs[0], plan, result};
  const TensorComparison* first = result.comparison.first_mismatch();
  std::optional<Cause> cause = first == nullptr ? std::nullopt : search.OfValues(*first);
  // An operator that is left on the CPU may differ only because the device has TFLite Micro.
  if (!cause && !result.comparison.hazards.empty() &&
      (first == nullptr || IsTfliteMicrosWay(result.diagnosis, first->layer->index))) {
    cause = search.OfHazards();
  }
  if (!cause && first != nullptr) cause = HazardCause(result.comparison);
  std::vector<Cause>& causes = result.diagnosis.causes;
  std::set<int> unexplained;
  for (const Cause& other : causes) {
    if (other.id == "unknown") unexplained.insert(other.layers.begin(), other.layers.end());
  }
  std::erase_if(causes, [&](const Cause& other) {
    return other.id != "unknown" && IsOfDevicesAlone(other) && !unexplained.empty() &&
           std::ranges::includes(unexplained, other.layers);
  });
  for (Cause& other : causes) {
    if (IsOfDevicesAlone(other))
      other = {"unknown", other.layers, false, "no known fault of Vela fits",
               "Compile with another release of Vela or for the other --optimise mode, and verify "
               "that build."};
  }
  if (!cause) return;
  // It explains the first wrong layer, and may lie behind the later ones. Only the CPU's operators
  // have a rival cause.
  const int explained = first == nullptr ? -1 : first->layer->index;
  for (Cause& other : causes) {
    if (std::ranges::count(other.runtimes, "tflm") > 0) continue;
    std::erase_if(other.layers, [&](int layer) { return layer <= explained; });
    other.confirmed = false;
  }
  std::erase_if(causes, [](const Cause& other) { return other.layers.empty(); });
  causes.insert(causes.begin(), std::move(*cause));
}

}  // namespace bittrue::vela
