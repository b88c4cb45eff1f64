// Fault hypotheses: each alters a layer's description, sums or output, or the model's input.
#pragma once

#include "sim/description.h"

namespace bittrue {

struct AlteredLayer {
  explicit AlteredLayer(const ProgramTensor& tensor, LayerDescription* its_description = nullptr)
      : output(tensor.info), channel_axis(tensor.channel_axis), description(its_description) {}

  const TensorInfo& output;
  int channel_axis;
  LayerDescription* description;  // Null for a fault that needs none.
  std::function<int64_t(int64_t)> alter_sum;
  std::function<void(Bytes&)> alter_output;
};

// What a model must have, whatever its options and inputs, for a fault to have a meaning in it.
enum class Need {
  kAffineScales,
  kZeroPoints,
  kConvolution,
  kWindow,
  kSums,
  kOutputStage,
  kByteInput,
};

struct Fault {
  enum class Kind {
    kInput,     // In how the model is fed.
    kRounding,  // In every layer of a kind, as a rule.
    kLayer,
    kMemory,  // In a layer's output, whatever the layer.
  };

  std::string id;
  std::string summary;  // What the device does. It tells faults with one id apart.
  std::string advice;   // What to look at.
  std::vector<Need> needs;
  Kind kind = Kind::kLayer;
  // False where the fault has no meaning. A model input counts as the output of no layer.
  std::function<bool(AlteredLayer& layer)> alter;
  size_t output = 0;  // Of a layer with several, for a memory fault.
};

// The likelier and simpler come first.
const std::vector<Fault>& Faults();

// The first of them with this id, which must exist.
const Fault& FindFault(std::string_view id);

// Bytes [first, end) of the output hold `byte`.
Fault FillFault(uint8_t byte, size_t first = 0, size_t end = SIZE_MAX);
Fault BitFault(size_t byte, int bit);
// Some cache lines of the output hold other data.
Fault StaleLinesFault(std::string summary, std::function<bool(AlteredLayer&)> alter);

}  // namespace bittrue
