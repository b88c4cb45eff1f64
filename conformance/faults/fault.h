// Faults of a device. This folder takes one layer with its inputs and the device's outputs, and
// gives the faults that reproduce them. diagnose/ asks it layer by layer, and weighs the answers.
//
// A fault is listed (here), solved from the values (solve.h), or read from a signature
// (signatures.h). causes.cc has the id of each, and the other files each hold one part of a layer.
#pragma once

#include "conformance/faults/altered_layer.h"

namespace bittrue {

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

// What an id blames. Faults of one part are no rivals, since one cure serves them all.
enum class FaultPart {
  kInput,
  kRounding,
  kBias,
  kMultiplier,
  kZeroPoint,
  kClamp,
  kSums,
  kWeights,
  kWindow,
  kOperation,
  kRegion,
  kOrder,
  kMemory,
};

struct Fault {
  enum class Kind {
    kInput,     // In how the model is fed.
    kRounding,  // In every layer of a kind, as a rule. A layer can have another fault beside it.
    kLayer,     // In a layer that has a description.
    kOutput,    // In a layer's output, whatever the layer.
  };
  // Where it is tried. The more faults compete, the more evidence it takes to confirm one.
  enum class Rarity {
    kUsual,   // In any layer, seen or not.
    kRare,    // In a layer that has values or a checksum.
    kSwept,   // One of a long row of numbers: where there are values, and nothing else fits.
    kSolved,  // Its numbers were worked out from the values.
  };
  // False where the fault has no meaning. A model input counts as the output of no layer.
  using Alter = std::function<bool(AlteredLayer& layer)>;

  std::string id;
  std::string summary;  // What the device does. It tells faults with one id apart.
  Kind kind = Kind::kLayer;
  Alter alter;
  Rarity rarity = Rarity::kRare;
  std::vector<Need> needs;  // Of a usual one.
  size_t output = 0;        // Of a layer with several, for a fault of the output.
  // Of a solved one: how many numbers were chosen, and the bits that they predicted of other
  // values.
  int64_t parameters = 0;
  double predicted_bits = 0;
  bool of_one_frame = false;         // It was solved from data that the next frame replaces.
  std::vector<std::string> kindred;  // Ids of faults that always give the same values.
  std::string doubt;                 // Why it cannot be confirmed, however well it fits.

  bool needs_description() const { return kind == Kind::kRounding || kind == Kind::kLayer; }
  FaultPart part() const;
  // Whether a sound layer could give the same values, from an input that was moved or changed.
  bool imitates_input() const;
  // What to look at.
  std::string_view advice() const;
};

// Every listed fault. The likelier and simpler come first.
const std::vector<Fault>& Faults();
// The first of them with this id, which must exist.
const Fault& FindFault(std::string_view id);
// All that a fault can have, listed or not.
std::vector<std::string_view> FaultIds();
// Null for an id that is none of those.
std::optional<FaultPart> PartOf(std::string_view id);

// Bytes [first, end) of the output hold `byte`.
Fault FillFault(uint8_t byte, size_t first = 0, size_t end = SIZE_MAX);
Fault BitFault(size_t byte, int bit);
// The output is `values`, in one frame.
Fault ValuesFault(std::string id, std::string summary, Bytes values);

}  // namespace bittrue
