#include "sim/program.h"

#include <array>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace bittrue {

std::string_view Name(Basis basis) {
  constexpr std::array<std::string_view, 4> kNames = {"confirmed", "documented", "assumed",
                                                      "unsupported"};
  return kNames[static_cast<size_t>(basis)];
}

std::string ProgramTensor::type_name() const {
  return other_type.empty() ? std::string(Name(info.type)) : other_type;
}

int64_t Program::macs() const {
  int64_t total = 0;
  for (const Layer& layer : layers) total += layer.macs;
  return total;
}

size_t Program::constant_bytes() const {
  size_t total = 0;
  for (const ProgramTensor& tensor : tensors) {
    if (tensor.storage == Storage::kConstant) total += tensor.data.size();
  }
  return total;
}

TensorId Program::AddTensor(ProgramTensor tensor) {
  limits::kOperators.Check(tensors.size() + 1, "the model");
  tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors.size() - 1);
}

void Program::AddLayer(Layer layer) {
  layer.traits = TraitsOf(layer.op);
  layer.first_step = layers.empty() ? 0 : layers.back().end_step;
  layer.end_step = steps.size();
  layers.push_back(std::move(layer));
}

void Program::CountWork(double more) {
  limits::kWork.Check(static_cast<double>(work) + more, "the work of a frame");
  work += static_cast<int64_t>(more);
}

ByteSpan Program::Keep(Bytes data) {
  const auto kept = std::make_shared<const Bytes>(std::move(data));
  owners.push_back(kept);
  return *kept;
}

std::string Describe(ErrorBound bound) {
  if (std::isinf(bound.absolute)) return "any amount";
  if (bound.relative > 0)
    return fmt::format("{:.2g} plus {:.2g} of the largest magnitude", bound.absolute,
                       bound.relative);
  if (bound.absolute == 0) return "the sign of a zero";
  return fmt::format("{:.0f} step{}", std::floor(bound.absolute),
                     std::floor(bound.absolute) == 1 ? "" : "s");
}

std::string Describe(const Layer& layer) {
  return fmt::format("layer {} ({}{}{})", layer.index, layer.op, layer.module.empty() ? "" : " in ",
                     Printable(layer.module));
}

}  // namespace bittrue
