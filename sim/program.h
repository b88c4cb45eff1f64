// A model lowered for one arithmetic and one instruction set. It is immutable, so threads share it.
// Steps are executed; layers are reported.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "base/files.h"
#include "formats/graph/traits.h"
#include "layers/instruction_set.h"
#include "layers/kernel.h"
#include "quant/tensor.h"
#include "sim/dynamic_scales.h"
#include "sim/formula.h"

namespace bittrue {

// A position in Program::tensors.
using TensorId = int;
inline constexpr TensorId kNoTensor = -1;

// How well a layer's rules are known, from best to worst.
enum class Basis {
  kConfirmed,   // They reproduce an outside oracle.
  kDocumented,  // A source states them, but no oracle has exercised them.
  kAssumed,
  kUnsupported,  // There is no rule, so the layer cannot run.
};

std::string_view Name(Basis basis);

enum class Storage {
  kNone,
  kOpaque,  // A device has values here, but of a type or a shape that is not known.
  kConstant,
  kArena,  // Valid from the layer that writes it to the last that reads it.
  kState,  // Persists across frames.
};

struct ProgramTensor {
  TensorInfo info;
  int index = -1;  // Its number in the model file; -1 for a tensor that users never see.
  Storage storage = Storage::kNone;
  ByteSpan data;           // A constant's value, or the initial state.
  size_t offset = 0;       // In the arena or the state.
  int channel_axis = -1;   // Counted from the end: -1 for HWC, -3 for CHW.
  std::string other_type;  // Such as "string", where `info` has only a stand-in.
  // By element, those that the runtime leaves uninitialised. Null if there are none.
  std::shared_ptr<const std::vector<bool>> uninitialised;

  std::string type_name() const;
};

// The steps of a session share one scratch, which keeps its content from one step to the next.
struct Step {
  Kernel kernel;
  std::vector<TensorId> inputs, outputs;
  // In place of a kernel: go to this step, unless there is an input and it is true.
  std::optional<size_t> jump;
  bool only_when_observed = false;  // It only collects a layer's output, or takes it back.
  int64_t loop_work = 0;            // Of one iteration, where the jump goes back.
};

struct StepRange {
  size_t first = 0, end = 0;
};

// How far a runtime's result may lie from the simulation's, where its rule is not modelled: the sum
// of both parts. Infinite where nothing is known.
struct ErrorBound {
  double absolute = 0;  // In stored values.
  double relative = 0;  // Of the largest magnitude in the tensor.
  // Later layers may enlarge that by any amount, as where the runtime is known to compute
  // otherwise.
  bool spreads = false;
};

// "2 steps", "any amount"
std::string Describe(ErrorBound bound);

struct LayerDescription;
class Session;

struct Layer {
  int index = 0;
  std::string op;
  Basis basis = Basis::kConfirmed;
  std::vector<TensorId> inputs, outputs;
  // The steps from the end of the layer before until this one is whole. Where layers interleave,
  // some of them serve later layers.
  size_t first_step = 0, end_step = 0;
  int64_t macs = 0;
  bool stateful = false;
  // Where those steps will not do: others, outside the frame, that compute it from its inputs.
  std::optional<StepRange> alone;
  bool isolable = true;  // False if it depends on more than its inputs and its own state.
  bool spoils_state =
      false;              // It is not isolable only because it would overwrite what others keep.
  bool reshapes = false;  // Its output is its input's bytes.
  uint32_t weight_digest = 0;  // Equal for the same weights in any order; 0 without weights.
  // Unpacks its arithmetic as of the session's frame. Unset where it is no sum of products.
  std::function<LayerDescription(const Session&)> describe;
  Formula formula;
  Traits traits;
  std::optional<ErrorBound> unmodelled;  // Set if the runtime's rule is not known to the bit.
  // What that bound's absolute part grows by, for the values that a session has just given the
  // layer.
  std::function<double(const Session&)> further_error;
  bool maps_values = false;   // Known or not, its rule is one function of each value of its input.
  std::string not_simulated;  // Why, if it is unsupported or depends on a layer that is.
  bool may_write_any_state = false;  // It is unsupported, and may reach the model's variables.
  // Set if it reproduces a defect of its runtime, and so does not compute what the model says.
  std::string defect;
  // The operators that its runtime runs for it, where those need not be the file's.
  std::vector<std::string> parts;
  std::string module;  // The part of the user's network that it came from, if that is known.
};

// A fault that values alone would hide.
struct Hazard {
  std::string kind;
  std::string message;
  // In a command stream: of the command at fault, and of the one that it conflicts with.
  std::optional<int64_t> offset, earlier_offset;
  std::string advice;

  auto operator<=>(const Hazard&) const = default;
};

// One that depends on data. It has occurred once a byte of `tensor` is not zero.
struct WatchedHazard {
  Hazard hazard;
  TensorId tensor = kNoTensor;
  size_t byte = 0;
};

// The device's tensor arena, as a debugger sees it after a frame.
struct MemoryMap {
  // Bytes that one layer wrote last.
  struct Extent {
    size_t offset = 0, bytes = 0;
    size_t layer = 0;
    // If they are part of that layer's output, and not its working data:
    TensorId output = kNoTensor;
    int64_t first_element = 0;
  };

  TensorId tensor = kNoTensor;  // The arena is the start of it.
  size_t bytes = 0;
  std::function<std::vector<Extent>()> extents;
};

// Something that `inspect` shows about a target.
struct Fact {
  std::string key;  // In JSON.
  std::string label;
  std::variant<int64_t, std::string, std::vector<std::string>> value;
};

// For a target whose tools name layer dumps by tensor number and plane size, and write all outputs
// of a frame to one file.
struct TraceConventions {
  static constexpr const char* kPackedOutputs = "packed_outputs.bin";

  std::string output_file;  // What the device calls that file, if known.
  // Tensors that hold detections, of which a device leaves the unused ones unwritten.
  std::set<TensorId> detection_lists;
};

struct Program {
  std::string file;
  std::string target;
  std::string arithmetic;
  std::vector<std::string> arithmetics;  // Every name that CompileOptions::arithmetic may have.
  std::string_view runs_on;              // As in its arithmetic.
  InstructionSet kernels = InstructionSet::kReference;
  std::vector<std::string> warnings;
  std::vector<Path> files;  // Others that the model names.
  DynamicScales scales;
  std::optional<TraceConventions> traces;

  std::deque<ProgramTensor> tensors;
  std::vector<Step> steps;
  std::vector<Layer> layers;
  std::vector<TensorId> inputs, outputs;
  // The position of the first layer that cannot run. No Session takes such a program as it is.
  std::optional<size_t> stops_at;

  std::vector<TensorId> pinned;  // Arena tensors that keep their memory for good.

  std::vector<Hazard> hazards;
  std::vector<WatchedHazard> watched_hazards;
  std::optional<MemoryMap> memory_map;
  std::vector<Fact> facts;
  bool channels_first = false;    // Its format has images as NCHW.
  bool can_be_cut = true;         // Its model has an editor, for probes and extracted layers.
  bool states_ends = true;        // Its file has the shapes and types of its inputs and outputs.
  bool renumbers_layers = false;  // Its layers are not the operators of its file.
  // If so, what firmware finds in an operator's output once that has run, by the file's own indices
  // of both. Operator -1 stands for the inputs. kNoTensor where the tensor is not whole by then.
  std::map<std::pair<int64_t, int64_t>, TensorId> file_tensors;

  size_t arena_bytes = 0, state_bytes = 0, scratch_bytes = 0;
  int64_t work = 0;                                 // Of a frame, in the units of base/limits.h.
  std::vector<std::shared_ptr<const void>> owners;  // Of the tensors' data.

  const TensorInfo& info(TensorId id) const { return tensors[id].info; }
  int64_t macs() const;
  size_t constant_bytes() const;
  TensorId AddTensor(ProgramTensor tensor);
  // It gets the traits of its operator, and the steps since the layer before.
  void AddLayer(Layer layer);
  // Fails past the limit.
  void CountWork(double more);
  // Keeps `data` for as long as the program lives.
  ByteSpan Keep(Bytes data);
};

// "layer 7 (CONV_2D)"
std::string Describe(const Layer& layer);

inline constexpr size_t kTensorAlignment = 64;

// The last stage of lowering. Gives each tensor its offset, so that arena tensors share memory only
// if no layer needs both, and marks the layers that touch state. Model inputs and outputs keep
// their memory for the whole frame.
void PlanMemory(Program& program);

}  // namespace bittrue
