// A model lowered for one arithmetic and one instruction set. It is immutable, so threads share it.
// Steps are executed; layers are reported.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "layers/instruction_set.h"
#include "layers/kernel.h"
#include "quant/tensor.h"

namespace bittrue {

// A position in Program::tensors.
using TensorId = int;
inline constexpr TensorId kNoTensor = -1;

// How well a layer's rules are known, from best to worst.
enum class Basis {
  kConfirmed,   // They reproduce an outside oracle.
  kDocumented,  // A source states them, but no oracle has exercised them.
  kAssumed,
};

std::string_view Name(Basis basis);

enum class Storage {
  kNone,
  kConstant,
  kArena,  // Valid from the layer that writes it to the last that reads it.
  kState,  // Persists across frames.
};

struct ProgramTensor {
  TensorInfo info;
  int index = -1;  // Its number in the model file; -1 for a tensor that users never see.
  Storage storage = Storage::kNone;
  ByteSpan data;      // A constant's value, or the initial state.
  size_t offset = 0;  // In the arena or the state.
};

struct Step {
  Kernel kernel;
  std::vector<TensorId> inputs, outputs;
  // In place of a kernel: go to this step, unless there is an input and it is true.
  std::optional<size_t> jump;
};

struct Layer {
  int index = 0;
  std::string op;
  Basis basis = Basis::kConfirmed;
  std::vector<TensorId> inputs, outputs;
  size_t first_step = 0, end_step = 0;
  int64_t macs = 0;
  bool stateful = false;
};

struct Program {
  std::string file;
  std::string target;
  std::string arithmetic;
  InstructionSet kernels = InstructionSet::kReference;
  std::vector<std::string> warnings;

  std::deque<ProgramTensor> tensors;
  std::vector<Step> steps;
  std::vector<Layer> layers;
  std::vector<TensorId> inputs, outputs;

  size_t arena_bytes = 0, state_bytes = 0, scratch_bytes = 0;
  std::vector<std::shared_ptr<const void>> owners;  // Of the tensors' data.

  const TensorInfo& info(TensorId id) const { return tensors[id].info; }
  int64_t macs() const;
  size_t constant_bytes() const;
  TensorId AddTensor(ProgramTensor tensor);
  // Keeps `data` for as long as the program lives.
  ByteSpan Keep(Bytes data);
};

// "layer 7 (CONV_2D)"
std::string Describe(const Layer& layer);

}  // namespace bittrue
