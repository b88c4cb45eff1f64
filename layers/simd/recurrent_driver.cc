// Recurrent layers keep their plain loops, with the products on the shared core.
#include <array>
#include <mutex>

#include "layers/simd/drivers.h"
#include "quant/fixed_point.h"

namespace bittrue::simd {
namespace {

// Returns the scratch that it needs.
size_t PackProjection(Projection& projection, const Microkernels& microkernels) {
  const int64_t largest = LargestMagnitude(projection.type, projection.zero_point);
  if (projection.weights.empty()) return 0;
  const auto outputs = static_cast<int>(projection.weights.size() / projection.inputs);
  // The plain sums wrap or have 64 bits, where the core's would saturate.
  for (int64_t first = 0; first < std::ssize(projection.weights); first += projection.inputs) {
    if (largest * SumOfMagnitudes(std::span(projection.weights).subspan(first, projection.inputs)) >
        INT32_MAX) {
      return 0;
    }
  }
  projection.products =
      Vectorize(Convolution{MatrixGeometry(1, projection.inputs, outputs), projection.type,
                            projection.zero_point, projection.weights,
                            std::vector<int64_t>(outputs), OutputStage::Sums()},
                microkernels);
  return projection.products ? projection.products->scratch_bytes : 0;
}

constexpr int kLogisticTable = 7;

// Of tanh with 0 to 6 integer bits, or of the logistic function. Each is made once in a process.
const int16_t* ActivationTable(int which) {
  static std::array<std::once_flag, kLogisticTable + 1> made;
  static std::array<std::vector<int16_t>, kLogisticTable + 1> tables;
  std::call_once(made.at(which), [which] {
    for (int x = INT16_MIN; x <= INT16_MAX; ++x) {
      const auto word = static_cast<int16_t>(x);
      tables[which].push_back(which == kLogisticTable ? FixedLogistic(word)
                                                      : FixedTanh(word, which));
    }
  });
  return tables[which].data() - INT16_MIN;
}

}  // namespace

std::optional<Kernel> Vectorize(Svdf layer, const Microkernels& microkernels) {
  const size_t scratch = PackProjection(layer.features, microkernels);
  return Kernel{ReferenceKernel(std::move(layer)).run, scratch};
}

std::optional<Kernel> Vectorize(Lstm layer, const Microkernels& microkernels) {
  size_t scratch = layer.projection ? PackProjection(*layer.projection, microkernels) : 0;
  for (LstmGate* gate : {layer.input_gate ? &*layer.input_gate : nullptr, &layer.forget_gate,
                         &layer.cell_gate, &layer.output_gate}) {
    if (gate == nullptr) continue;
    scratch = std::max({scratch, PackProjection(gate->from_input, microkernels),
                        PackProjection(gate->from_output, microkernels)});
  }
  if (!layer.from_operators) {
    layer.tables = {ActivationTable(kLogisticTable), ActivationTable(3),
                    ActivationTable(15 + layer.cell_exponent)};
  }
  return Kernel{ReferenceKernel(std::move(layer)).run, scratch};
}

}  // namespace bittrue::simd
