#include "conformance/verify/vela_faults.h"

#include <fmt/format.h>

#include <numeric>

namespace bittrue::vela {
namespace {

const tflite::Tensor& OperandOf(const tflite::Subgraph& graph, const std::vector<int>& list,
                                size_t k) {
  static const tflite::Tensor kAbsent;
  return k < list.size() && list[k] >= 0 ? graph.tensors[list[k]] : kAbsent;
}

// The first layer that differs and what was fused into it, from the earliest. A hazard alone
// points at no layer.
std::vector<int> SuspectedOperators(const tflite::Subgraph& graph, const ComparisonReport& report) {
  std::vector<int> indices(graph.operators.size());
  std::iota(indices.begin(), indices.end(), 0);
  if (report.first_mismatch() == nullptr) return indices;
  indices = report.unseen_layers();
  indices.push_back(report.first_mismatch()->layer->index);
  return indices;
}

}  // namespace

const tflite::Tensor& Suspect::In(size_t k) const { return OperandOf(graph, op.inputs, k); }
const tflite::Tensor& Suspect::Out() const { return OperandOf(graph, op.outputs, 0); }

std::vector<int64_t> Suspect::Integers(size_t k) const {
  const tflite::Tensor& tensor = In(k);
  if (tensor.data.empty() || tensor.info.type == ElementType::kFloat32) return {};
  std::vector<int64_t> values(tensor.info.elements());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = LoadInteger(tensor.info.type, tensor.data.data(), i);
  return values;
}

const tflite::Operator* Suspect::Producer(size_t k) const {
  const auto found = std::ranges::find_if(graph.operators, [&](const tflite::Operator& other) {
    return k < op.inputs.size() && std::ranges::count(other.outputs, op.inputs[k]) > 0;
  });
  return found == graph.operators.end() ? nullptr : &*found;
}

std::vector<const tflite::Operator*> Suspect::Consumers() const {
  std::vector<const tflite::Operator*> consumers;
  for (const tflite::Operator& other : graph.operators) {
    if (std::ranges::find_first_of(other.inputs, op.outputs) != other.inputs.end())
      consumers.push_back(&other);
  }
  return consumers;
}

double Suspect::largest_error() const {
  const TensorComparison* first = report.first_mismatch();
  return first == nullptr ? 0 : first->cumulative.max_abs;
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

void NameKnownFault(const tflite::Model& source, const ethosu::Plan& plan,
                    DiagnosedComparison& result) {
  const tflite::Subgraph& graph = source.subgraphs[0];
  for (const int index : SuspectedOperators(graph, result.comparison)) {
    const Suspect suspect{graph, graph.operators.at(index), plan, result.comparison};
    for (const auto family : {ArithmeticFaults, RewritingFaults, LayoutFaults, MemoryFaults}) {
      for (const auto& [fault, shows] : family()) {
        if (!shows(suspect)) continue;
        // A signature shows that the fault is there, and not that it is the only one.
        std::vector<Cause>& causes = result.diagnosis.causes;
        if (!causes.empty() && causes[0].id == "unknown" && causes[0].layers.size() < 2)
          causes.erase(causes.begin());
        causes.insert(causes.begin(),
                      {fmt::format("vela:{}", fault.id),
                       {index},
                       false,
                       fmt::format("the stream has the signature of a known fault of Vela: {}",
                                   fault.summary),
                       ethosu::ReleasesAndRemedy(fault)});
        return;
      }
    }
  }
}

}  // namespace bittrue::vela
