#include "conformance/diagnose/overwritten_dumps.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <unordered_set>
#include <utility>

#include "conformance/compare/real_units.h"
#include "conformance/diagnose/other_arithmetics.h"
#include "conformance/evidence/guesses.h"
#include "conformance/faults/discrepancy.h"
#include "conformance/faults/fault.h"

namespace bittrue {
namespace {

// Runtimes align their tensors to this, or to a multiple.
constexpr size_t kBlockBytes = 16;
// A block with fewer different bytes may come again by chance.
constexpr size_t kLeastVariety = 4;
constexpr double kLargestRounding = 4;  // In steps.

// Aligned blocks of tensors, which must outlive it.
class BlockSet {
 public:
  void Add(ByteSpan values) { pending_.push_back(values); }
  // Most frames never ask, so it cuts the tensors up only now.
  bool Has(ByteSpan block) const {
    for (const ByteSpan values : std::exchange(pending_, {})) {
      for (size_t at = 0; at + kBlockBytes <= values.size(); at += kBlockBytes)
        blocks_.insert(AsText(values.subspan(at, kBlockBytes)));
    }
    return blocks_.contains(AsText(block));
  }

 private:
  mutable std::vector<ByteSpan> pending_;
  mutable std::unordered_set<std::string_view> blocks_;
};

size_t Variety(ByteSpan bytes) {
  std::bitset<256> present;
  for (const uint8_t byte : bytes) present.set(byte);
  return present.count();
}

bool IsKnownBetween(const Observation& seen, const TensorInfo& tensor, size_t first, size_t end) {
  for (size_t at = first; at < end && !seen.known.empty(); ++at) {
    if (!seen.known[at / SizeOf(tensor.type)]) return false;
  }
  return !seen.values.empty();
}

// The dumps of one frame, against one arithmetic.
class DumpedFrame {
 public:
  struct Overwritten {
    TensorId tensor = kNoTensor;
    bool vouched_for = false;    // Each way on from it leads to a dump that is right.
    bool has_signature = false;  // It holds a block of a later tensor.
    bool is_refuted = false;     // The next dumps were not computed from it.
  };

  DumpedFrame(const ObservedRun& run, int64_t frame)
      : program_(*run.program), frame_(frame), expectation_(run.program, run.inputs) {
    order_ = program_.inputs;
    for (const Layer& layer : program_.layers) {
      order_.insert(order_.end(), layer.outputs.begin(), layer.outputs.end());
      for (const TensorId id : layer.inputs)
        successors_[id].insert(layer.outputs.begin(), layer.outputs.end());
    }
    for (const TensorId id : order_) {
      const auto dumps = run.evidence.dumps.find(id);
      if (dumps == run.evidence.dumps.end()) continue;
      for (const Dump& dump : dumps->second) {
        if (!dump.Holds(frame) || wrong_.contains(id)) continue;
        seen_[id] = dump.Observe(frame);
        if (!seen_[id].Agrees(program_.info(id), Expected(id))) wrong_.insert(id);
      }
    }
  }

  size_t wrong() const { return wrong_.size(); }

  // Whether a wrong dump is further from what its layer makes of the dumps than rounding leads.
  bool HasGrossErrors() {
    return std::ranges::any_of(wrong_, [&](TensorId id) {
      return IsGross(id, FromDumps(id).empty() ? Expected(id) : FromDumps(id));
    });
  }

  // A faulty device does, so this is a cheap way to tell most faults from another arithmetic.
  bool GoesOnFromItsDumps() {
    return std::ranges::none_of(seen_, [&](const auto& entry) { return Refutes(entry.first); });
  }

  // From the last tensor to the first, since each is judged by what comes after it.
  std::vector<Overwritten> FindOverwritten() {
    std::vector<Overwritten> found;
    BlockSet later;
    std::vector<ByteSpan> later_tensors;
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      Onward onward = OnwardFrom(*id);
      if (wrong_.contains(*id)) {
        const std::optional<Overwritten> judged = Judge(*id, onward, later, later_tensors);
        if (judged) found.push_back(*judged);
        any_overwritten_ |= judged.has_value();
        onward = {.right = judged && judged->vouched_for,
                  .wrong = !judged || !judged->vouched_for,
                  .took_dumps = !judged && TookDumps(*id),
                  .refutes = judged.has_value()};
      } else if (seen_.contains(*id)) {
        onward = {.right = true, .refutes = Refutes(*id)};
      }
      onward_[*id] = onward;
      later_tensors.push_back(Expected(*id));
      later.Add(Expected(*id));
      // After a real fault, only the dumps have the device's later values.
      if (wrong_.contains(*id) && seen_[*id].whole()) later.Add(seen_[*id].values);
    }
    return found;
  }

 private:
  // What the nearest dumps after a tensor show. Each holds if it does for any of them.
  struct Onward {
    bool right = false, wrong = false;  // An overwritten dump passes on those after it.
    bool took_dumps = false;            // It was computed from the wrong dumps before it.
    bool refutes = false;               // It was not.
  };

  ByteSpan Expected(TensorId id) { return expectation_.Of(id, frame_); }

  const TensorValues& FromDumps() {
    if (from_dumps_) return *from_dumps_;
    TensorValues dumped;
    for (const auto& [id, seen] : seen_) {
      if (seen.whole()) dumped[id] = seen.values;
    }
    return from_dumps_.emplace(expectation_.GoingOnFrom(dumped, frame_));
  }

  ByteSpan FromDumps(TensorId id) {
    const auto found = FromDumps().find(id);
    return found == FromDumps().end() ? ByteSpan() : ByteSpan(found->second);
  }

  // Whether wrong dumps before it would have given it other values than it has.
  bool Refutes(TensorId id) {
    const ByteSpan values = FromDumps(id);
    return !values.empty() && !std::ranges::equal(values, Expected(id)) &&
           !seen_[id].Agrees(program_.info(id), values);
  }

  // Of a wrong dump. It need only come near, since the device may round in another way.
  bool TookDumps(TensorId id) {
    const TensorInfo& tensor = program_.info(id);
    const Observation& seen = seen_[id];
    if (FromDumps(id).empty()) return false;
    const Differences left = seen.Against(tensor, FromDumps(id));
    return !left.differ() || (left.errors * 2 < seen.Against(tensor, Expected(id)).errors &&
                              AreRelated(seen, tensor, FromDumps(id)));
  }

  Onward OnwardFrom(TensorId id) {
    Onward all;
    for (const TensorId next : successors_[id]) {
      const Onward& one = onward_[next];
      all = {all.right || one.right, all.wrong || one.wrong, all.took_dumps || one.took_dumps,
             all.refutes || one.refutes};
    }
    return all;
  }

  bool HasBlockOf(const BlockSet& later, TensorId id) {
    const Observation& seen = seen_[id];
    const ByteSpan expected = Expected(id);
    // Its own values in another place are a fault of the layer, though later layers copy them.
    BlockSet own;
    own.Add(expected);
    for (size_t at = 0; at + kBlockBytes <= seen.values.size(); at += kBlockBytes) {
      const ByteSpan block = ByteSpan(seen.values).subspan(at, kBlockBytes);
      if (later.Has(block) && !own.Has(block) && Variety(block) >= kLeastVariety &&
          IsKnownBetween(seen, program_.info(id), at, at + kBlockBytes))
        return true;
    }
    return false;
  }

  // For later tensors that are shorter than a block: how many different bytes its first wrong block
  // has in common with the start of one. 0 if it starts as none does.
  size_t VarietyInCommon(const std::vector<ByteSpan>& later, TensorId id) {
    const Observation& seen = seen_[id];
    if (!seen.whole()) return 0;
    const size_t first = std::ranges::mismatch(seen.values, Expected(id)).in1 - seen.values.begin();
    const ByteSpan rest = ByteSpan(seen.values).subspan(first - first % kBlockBytes);
    size_t most = 0;
    for (const ByteSpan other : later) {
      const ByteSpan start = other.first(std::min({rest.size(), other.size(), kBlockBytes}));
      if (start.size() > first % kBlockBytes && std::ranges::equal(start, rest.first(start.size())))
        most = std::max(most, Variety(start));
    }
    return most;
  }

  bool IsGross(TensorId id, ByteSpan expected) {
    const TensorInfo& tensor = program_.info(id);
    const double step =
        tensor.type == ElementType::kFloat32 ? LargestMagnitude(expected, tensor) / 128 : 1;
    return !(seen_[id].Against(tensor, expected).max_abs <= kLargestRounding * step);
  }

  // It may be a kernel's scratch, or memory that a delegate never wrote.
  bool IsUnrelated(TensorId id) {
    const Observation& seen = seen_[id];
    const Differences found = seen.Against(program_.info(id), Expected(id));
    return seen.whole() && found.errors * 8 >= found.compared && IsGross(id, Expected(id)) &&
           !Discrepancy{program_.info(id), Expected(id), seen}.CouldBePermutation();
  }

  // Of its input, whose memory it may share.
  bool IsCopy(TensorId id) const {
    return std::ranges::any_of(program_.layers, [&](const Layer& layer) {
      return layer.reshapes && layer.outputs[0] == id;
    });
  }

  std::optional<Overwritten> Judge(TensorId id, const Onward& onward, const BlockSet& later,
                                   const std::vector<ByteSpan>& later_tensors) {
    // No runtime reuses an output.
    if (std::ranges::count(program_.outputs, id) > 0 || onward.took_dumps) return std::nullopt;
    // Its layer made just this of the dumps before it, so it is what the device had.
    if (!FromDumps(id).empty() && !IsCopy(id) && seen_[id].Agrees(program_.info(id), FromDumps(id)))
      return std::nullopt;
    const bool vouched_for = onward.right && !onward.wrong;
    if (HasBlockOf(later, id)) return Overwritten{id, vouched_for, true};
    if (!vouched_for) return std::nullopt;
    const size_t variety = VarietyInCommon(later_tensors, id);
    // With nothing else to go by, it may be a fault whose effect dies out.
    const bool fits = onward.refutes || any_overwritten_ ? variety > 0 || IsUnrelated(id)
                                                         : variety + 1 >= kLeastVariety;
    if (!fits) return std::nullopt;
    return Overwritten{id, true, variety >= kLeastVariety, onward.refutes};
  }

  const Program& program_;
  int64_t frame_;
  Expectation expectation_;
  std::vector<TensorId> order_;
  std::map<TensorId, std::set<TensorId>> successors_;
  std::map<TensorId, Observation> seen_;  // A wrong one, where there are several.
  std::set<TensorId> wrong_;
  std::optional<TensorValues> from_dumps_;  // What each layer makes of the dumps before it.
  std::map<TensorId, Onward> onward_;
  bool any_overwritten_ = false;  // So far.
};

// Each tensor whose dump was overwritten, and whether that is proved.
std::map<TensorId, bool> OverwrittenDumps(const ObservedRun& run, int64_t frame,
                                          const Recompile& recompile) {
  DumpedFrame own(run, frame);
  if (!own.HasGrossErrors()) return {};
  // The device's arithmetic is the one in which the fewest dumps are wrong.
  ObservedRun best = run;
  size_t fewest = own.wrong();
  ForEachArithmetic(run, recompile, [&](const ObservedRun& other) {
    if (other.program == run.program) return !own.GoesOnFromItsDumps();
    if (const size_t wrong = DumpedFrame(other, frame).wrong(); wrong < fewest) {
      fewest = wrong;
      best = other;
    }
    return fewest > 0;
  });
  const std::vector<DumpedFrame::Overwritten> found =
      best.program == run.program ? own.FindOverwritten()
                                  : DumpedFrame(best, frame).FindOverwritten();
  // One signature shows that the dumps were read too late.
  const bool reuses = std::ranges::any_of(found, &DumpedFrame::Overwritten::has_signature);
  const std::map<TensorId, TensorId> own_ids = SameTensors(*best.program, *run.program);
  std::map<TensorId, bool> proved;
  for (const DumpedFrame::Overwritten& each : found)
    proved[own_ids.at(each.tensor)] =
        reuses && each.vouched_for && (each.has_signature || each.is_refuted);
  return proved;
}

Cause CauseOfOverwrittenDumps(const Program& program, const std::map<TensorId, bool>& proved,
                              bool confirmed) {
  Cause cause{"dump-overwritten", {}, confirmed};
  cause.summary = confirmed ? "these dumps were read after the runtime had reused their memory. "
                              "They hold other tensors' bytes, and what follows from them is right"
                            : "these dumps look as if they were read after the runtime had reused "
                              "their memory";
  cause.advice =
      "On a host, make the interpreter with experimental_preserve_all_tensors=True. In firmware, "
      "capture each layer as it ends. Then compare again.";
  const auto is_one = [&](TensorId id) {
    return proved.contains(id) && proved.at(id) == confirmed;
  };
  for (const Layer& layer : program.layers) {
    if (std::ranges::any_of(layer.outputs, is_one)) {
      cause.layers.push_back(layer.index);
      cause.excuses[layer.index] = "dump overwritten";
    } else if (std::ranges::any_of(layer.inputs, is_one)) {
      cause.excuses[layer.index] = "input's dump overwritten";
    }
  }
  std::ranges::sort(cause.layers);
  if (std::ranges::any_of(program.inputs, is_one))
    cause.hints.emplace_back("the dump of the model's input is among them");
  return cause;
}

// For a cause in the dumps that are left, of which some may be overwritten too. One of those that
// nothing explains may not be what the next layer read.
void Qualify(const Cause& overwritten, bool has_unexplained, Cause& cause) {
  if (cause.id == "unknown") cause.advice = "Take the dumps again before you look further.";
  const bool by_signature = PartOf(cause.id) == FaultPart::kMemory;
  if ((by_signature || (has_unexplained && cause.runtimes.empty())) &&
      std::exchange(cause.confirmed, false))
    cause.hints.emplace_back("an overwritten dump may look the same");
  // A fault may well lie in a layer whose dump is lost, but an arithmetic shows in the others.
  std::vector<int> others;
  std::ranges::set_difference(cause.layers, overwritten.layers, std::back_inserter(others));
  if (!cause.runtimes.empty() && !others.empty()) cause.layers = std::move(others);
}

std::vector<OutputEffect> UnchangedOutputs(const ComparisonReport& report) {
  std::vector<OutputEffect> effects;
  for (const TensorId id : report.program->outputs) {
    OutputEffect& effect = effects.emplace_back(OutputEffect{static_cast<int>(effects.size())});
    const auto row = std::ranges::find(report.layers, id, &TensorComparison::tensor);
    if (row != report.layers.end() && row->cumulative.compared == row->elements)
      effect = {effect.output, OutputEffect::Source::kDumped, row->elements};
  }
  return effects;
}

}  // namespace

Diagnosis DiagnosePastOverwrittenDumps(const ComparisonReport& report, const ObservedRun& run,
                                       const CompareOptions& options, const Recompile& recompile) {
  const TensorComparison* first = report.first_mismatch();
  const std::map<TensorId, bool> proved =
      first == nullptr ? std::map<TensorId, bool>()
                       : OverwrittenDumps(run, first->cumulative.first_frame(), recompile);
  if (proved.empty()) return Diagnose(report, run.inputs, run.evidence, recompile);

  Evidence rest = run.evidence;
  for (const auto& [id, is_proved] : proved) rest.dumps.erase(id);
  ComparisonReport of_rest =
      Compare(run.program, run.inputs, rest,
              {.tolerances = options.tolerances, .threads = options.threads});
  of_rest.foretold_layers = report.foretold_layers;
  Diagnosis diagnosis = Diagnose(of_rest, run.inputs, rest, recompile);
  if (of_rest.first_mismatch() == nullptr) diagnosis.effects = UnchangedOutputs(of_rest);
  const bool has_unexplained = std::ranges::count(diagnosis.causes, "unknown", &Cause::id) > 0;
  for (const bool confirmed : {false, true}) {
    Cause cause = CauseOfOverwrittenDumps(*run.program, proved, confirmed);
    if (cause.excuses.empty()) continue;
    for (Cause& other : diagnosis.causes) Qualify(cause, has_unexplained, other);
    diagnosis.causes.insert(diagnosis.causes.begin(), std::move(cause));
  }
  return diagnosis;
}

}  // namespace bittrue
