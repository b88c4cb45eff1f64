#include "conformance/verify/verify.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/lists.h"
#include "conformance/report/table.h"
#include "conformance/verify/causes.h"
#include "conformance/verify/pairing.h"
#include "conformance/verify/prover.h"
#include "sim/alignment.h"
#include "sim/ends.h"
#include "sim/overflow.h"
#include "sim/sample_inputs.h"

namespace bittrue {
namespace {

// Runs a frame when its first tensor is asked for, and keeps only that frame.
class SecondProgram {
 public:
  SecondProgram(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                const std::map<TensorId, TensorId>& partners)
      : session_(program), inputs_(inputs) {
    for (const auto& [ours, theirs] : partners) values_[theirs];
  }

  ByteSpan Value(TensorId id, int64_t frame) {
    if (frame + 1 < next_frame_) {
      session_.ResetState();
      next_frame_ = 0;
    }
    for (; next_frame_ <= frame; ++next_frame_) {
      inputs_.Feed(next_frame_, session_);
      session_.Run([&](size_t layer) { Keep(session_.program().layers[layer].outputs); });
      Keep(session_.program().outputs);
    }
    return values_.at(id);
  }
  std::vector<Hazard> Hazards() const { return session_.Hazards(); }

 private:
  void Keep(const std::vector<TensorId>& ids) {
    for (const TensorId id : ids) {
      if (values_.contains(id)) values_[id] = ToBytes(session_.Read(id));
    }
  }

  Session session_;
  const Inputs& inputs_;
  std::map<TensorId, Bytes> values_;
  int64_t next_frame_ = 0;
};

// Made-up frames tell layers apart better than a user's may; the user's first ones join them.
Inputs Probes(const std::shared_ptr<const Program>& source, const std::optional<Inputs>& own_inputs,
              uint32_t seed) {
  if (!own_inputs) return SampleInputs(source, kSampleFrames, seed);
  const Inputs& given = *own_inputs;
  std::vector<Bytes> joined(source->inputs.size());
  try {
    const Inputs samples = SampleInputs(source, kSampleFrames, seed);
    joined = samples.Read(0, samples.frames());
  } catch (const Error&) {
    // The model needs real inputs, then.
  }
  const std::vector<Bytes> own = given.Read(0, std::min<int64_t>(given.frames(), kSampleFrames));
  std::vector<Frames> frames;
  for (size_t k = 0; k < own.size(); ++k) {
    joined[k].insert(joined[k].end(), own[k].begin(), own[k].end());
    frames.push_back(
        Frames::InMemory(std::move(joined[k]), source->info(source->inputs[k]).bytes()));
  }
  return Inputs(std::move(frames));
}

// Whole rounds of the kinds of frame, for about the work of eight frames of a small image network.
int64_t CheapFrames(const Program& source) {
  constexpr int64_t kElements = 1 << 23, kMostRounds = 16;
  int64_t elements = 1 + source.macs() / 64;
  for (const TensorId id : source.inputs) elements += source.info(id).elements();
  for (const Layer& layer : source.layers) {
    if (Loops(source, layer)) return kSampleFrames;
    for (const TensorId id : layer.outputs) elements += source.info(id).elements();
  }
  return kSampleFrames * std::clamp<int64_t>(kElements / kSampleFrames / elements, 1, kMostRounds);
}

Inputs MakeFrames(const std::shared_ptr<const Program>& source, const VerifyOptions& options) {
  const int frames = CheckedFrames(*source, options.frames.value_or(CheapFrames(*source)));
  return SampleInputs(source, frames, options.seed, true);
}

// Those that both have, in one size.
std::vector<std::pair<TensorId, TensorId>> PairedOutputs(const Program& source,
                                                         const Program& compiled) {
  std::vector<std::pair<TensorId, TensorId>> pairs;
  const std::vector<TensorId> outputs = PairOutputs(source, compiled);
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k] != kNoTensor &&
        source.info(source.outputs[k]).bytes() == compiled.info(outputs[k]).bytes())
      pairs.emplace_back(source.outputs[k], outputs[k]);
  }
  return pairs;
}

// With the inputs and the outputs.
verify::Partners PairByValues(const std::shared_ptr<const Program>& source,
                              const std::shared_ptr<const Program>& compiled,
                              const Inputs& probes) {
  const auto ours = std::make_shared<Program>(*source),
             theirs = std::make_shared<Program>(*compiled);
  const auto outputs = PairedOutputs(*source, *compiled);
  ours->outputs = Mapped(outputs, &std::pair<TensorId, TensorId>::first);
  theirs->outputs = Mapped(outputs, &std::pair<TensorId, TensorId>::second);
  verify::Partners partners = Align(ours, theirs, probes);
  for (const auto& [output, partner] : outputs) partners[output] = partner;
  for (size_t k = 0; k < source->inputs.size(); ++k)
    partners.emplace(source->inputs[k], compiled->inputs[k]);
  return partners;
}

// Null if it differs, and nothing shows whether that is its own fault. A layer that is right alone
// may still be wrong in a frame, through its addresses.
std::optional<Proof> AfterFrames(Proof proof, const TensorComparison& row, bool is_first,
                                 bool passed_alone) {
  if (proof.witness || (row.isolated ? row.isolated->differ() : is_first))
    return Proof{.standing = Proof::Standing::kWrong, .witness = std::move(proof.witness)};
  return row.isolated || passed_alone || !row.cumulative.differ() ? std::optional(std::move(proof))
                                                                  : std::nullopt;
}

void AddProofs(verify::Proofs& proofs, Verification& result) {
  ComparisonReport& report = result.comparison;
  const TensorComparison* first = report.first_mismatch();
  std::set<int> wrong, unsettled;
  for (TensorComparison& row : report.layers) {
    const auto proof = proofs.of.find(row.tensor);
    if (proof == proofs.of.end()) continue;
    row.proof = AfterFrames(std::move(proof->second), row, &row == first,
                            proofs.run_alone.contains(row.tensor));
    if (!row.proof) unsettled.insert(row.layer->index);
    if (row.proof && row.proof->standing == Proof::Standing::kWrong) wrong.insert(row.layer->index);
    if (row.witness() != nullptr && !result.refuted) result.refuted = proofs.refuted.at(row.tensor);
  }
  for (TensorComparison& row : report.layers) {
    const std::optional<int> last = row.proof ? row.proof->judged_with : std::nullopt;
    if (last && unsettled.contains(*last)) row.proof.reset();
    if (last && wrong.contains(*last)) row.proof = Proof{Proof::Standing::kWrong, "", last};
  }
  if (!proofs.out_of_reach.empty()) {
    report.notes.push_back(fmt::format(
        "The two differ in {}, but only on values that no earlier layer can give",
        FormatRanges("layer", {proofs.out_of_reach.begin(), proofs.out_of_reach.end()})));
  }
  if (proofs.rederived.empty()) return;
  report.notes.push_back(fmt::format(
      "The multipliers of {} are derived in another precision than the source's. That changes a "
      "layer's result by at most {}, and is not counted as a difference",
      FormatRanges("layer", Mapped(proofs.rederived, &std::pair<const int, int64_t>::first)),
      std::ranges::max(Mapped(proofs.rederived, &std::pair<const int, int64_t>::second))));
}

void AddNotes(const Program& compiled, const VerifyOptions& options, ComparisonReport& report) {
  const Program& source = *report.program;
  report.notes.push_back(fmt::format("Against {} ({}, {} arithmetic)", compiled.file,
                                     compiled.target, compiled.arithmetic));
  if (!options.inputs)
    report.notes.push_back(fmt::format(
        "The inputs are random, smooth and extreme ones, from the seed {}", options.seed));
  for (const std::string& warning : compiled.warnings)
    report.notes.push_back("Warning: " + warning);
  const auto is_inner = [&](const TensorComparison& row) {
    return std::count(source.outputs.begin(), source.outputs.end(), row.tensor) == 0;
  };
  const auto compared_inner = [&](const TensorComparison& row) {
    return is_inner(row) && row.dumped();
  };
  report.outputs_only = std::any_of(report.layers.begin(), report.layers.end(), is_inner) &&
                        std::none_of(report.layers.begin(), report.layers.end(), compared_inner);
  if (!TakeSameInputs(source, compiled)) {
    report.notes.emplace_back(
        "Nothing was compared, since the models take different inputs. The source must be the "
        "quantised model that was compiled");
  } else if (report.outputs_only) {
    report.notes.emplace_back(
        "Only the outputs could be compared: the compiled model keeps no inner layer's values");
  }
  report.device_is_assumed =
      std::ranges::count(compiled.layers, Basis::kAssumed, &Layer::basis) > 0;
}

}  // namespace

int CheckedFrames(const Program& source, int64_t frames) {
  constexpr int64_t kMostFrames = 100'000, kMostBytes = int64_t{1} << 30;
  int64_t bytes = 1;
  for (const TensorId id : source.inputs) bytes += static_cast<int64_t>(source.info(id).bytes());
  const int64_t most = std::clamp<int64_t>(kMostBytes / bytes, kSampleFrames, kMostFrames);
  Require(frames >= 1 && frames <= most, "--frames: expected 1 to {} for this model, found {}",
          most, frames);
  return static_cast<int>(frames);
}

Verification Verify(const std::shared_ptr<const Program>& source,
                    const std::shared_ptr<const Program>& compiled, const VerifyOptions& options) {
  const Inputs frames = options.inputs ? *options.inputs : MakeFrames(source, options);
  frames.RequireFit(*source);
  const Tolerances tolerances = ReadTolerances(*source, options.compare.tolerances, false);
  verify::Partners partners;
  verify::Proofs proofs{.source = source};
  if (TakeSameInputs(*source, *compiled)) {
    const Inputs probes = Probes(source, options.inputs, options.seed);
    verify::Sides sides{{source, probes}, {compiled, probes}};
    partners = PairByValues(source, compiled, probes);
    PairByStructure(sides, partners);
    proofs = ProveGroups(source, std::move(sides), std::move(partners), tolerances, options.seed);
    // Frames compare the outputs as they are handed over.
    partners = proofs.partners;
    for (const auto& [ours, theirs] : PairedOutputs(*source, *compiled)) partners[ours] = theirs;
    std::erase_if(partners, [&](const auto& pair) {
      return std::ranges::count(source->inputs, pair.first) > 0 &&
             std::ranges::count(source->outputs, pair.first) == 0;
    });
  }

  SecondProgram second(compiled, frames, partners);
  Evidence evidence;
  for (const auto& [ours, theirs] : partners) {
    const auto read = [&second, id = theirs](int64_t frame) { return second.Value(id, frame); };
    evidence.dumps[ours].push_back(
        {compiled->file, Frames::Generated(frames.frames(), source->info(ours).bytes(), read)});
  }
  Verification result{{Compare(proofs.source, frames, evidence, options.compare)}};
  ComparisonReport& report = result.comparison;
  report.judged = Judged::kSecondModel;
  Append(report.hazards, second.Hazards());
  if (report.first_mismatch() != nullptr)
    result.other_weights = verify::FindOtherWeights(*source, *compiled, proofs);
  if (options.diagnose && result.other_weights.empty())
    result.diagnosis = Diagnose(report, frames, evidence, *options.diagnose);
  // What a stream with a hazard reads is the simulator's choice, such as zeros outside a region.
  for (Cause& cause : result.diagnosis.causes) cause.confirmed &= report.hazards.empty();
  Append(report.hazards, EndHazards(*source, *compiled));
  AddNotes(*compiled, options, report);
  AddProofs(proofs, result);
  if (!options.diagnose) return result;
  std::optional<verify::Side> other;
  const auto as_compiled = [&]() -> verify::Side* {
    if (!*options.diagnose || compiled->arithmetic == source->arithmetic) return nullptr;
    try {
      return other ? &*other : &other.emplace((*options.diagnose)(compiled->arithmetic), frames);
    } catch (const Error&) {
      return nullptr;  // That runtime cannot run the source.
    }
  };
  verify::AddCauses(proofs.refuted, as_compiled, result);
  return result;
}

}  // namespace bittrue
