#include "conformance/verify/verify.h"

#include <algorithm>

#include "base/error.h"
#include "sim/alignment.h"
#include "sim/ends.h"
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
Inputs Probes(const std::shared_ptr<const Program>& source, const Inputs& given, uint32_t seed) {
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

void AddNotes(const Program& compiled, bool made_inputs, uint32_t seed, ComparisonReport& report) {
  const Program& source = *report.program;
  report.notes.push_back(fmt::format("Against {} ({}, {} arithmetic)", compiled.file,
                                     compiled.target, compiled.arithmetic));
  if (made_inputs)
    report.notes.push_back(
        fmt::format("The inputs are random, smooth and extreme ones, from the seed {}", seed));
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
  if (report.outputs_only)
    report.notes.emplace_back(
        "Only the outputs could be compared: no inner layer has a counterpart");
  report.device_is_assumed =
      std::ranges::count(compiled.layers, Basis::kAssumed, &Layer::basis) > 0;
}

}  // namespace

DiagnosedComparison Verify(const std::shared_ptr<const Program>& source,
                           const std::shared_ptr<const Program>& compiled,
                           const std::optional<Inputs>& inputs, uint32_t seed,
                           const CompareOptions& options,
                           const std::optional<Recompile>& diagnose) {
  RequireSameEnds(*source, *compiled);
  const Inputs frames = inputs ? *inputs : SampleInputs(source, kSampleFrames, seed);
  frames.RequireFit(*source);
  std::map<TensorId, TensorId> partners =
      Align(source, compiled, inputs ? Probes(source, frames, seed) : frames);
  for (size_t k = 0; k < source->outputs.size(); ++k)
    partners[source->outputs[k]] = compiled->outputs[k];

  SecondProgram device(compiled, frames, partners);
  Evidence evidence;
  for (const auto& [ours, theirs] : partners) {
    const auto read = [&device, id = theirs](int64_t frame) { return device.Value(id, frame); };
    evidence.dumps[ours].push_back(
        {compiled->file, Frames::Generated(frames.frames(), source->info(ours).bytes(), read)});
  }
  ComparisonReport report = Compare(source, frames, evidence, options);
  for (const Hazard& hazard : device.Hazards()) report.hazards.push_back(hazard);
  Diagnosis diagnosis = diagnose ? Diagnose(report, frames, evidence, *diagnose) : Diagnosis();
  // What a stream with a hazard reads is the simulator's choice, such as zeros outside a region.
  for (Cause& cause : diagnosis.causes) cause.confirmed &= report.hazards.empty();
  for (const Hazard& hazard : EndHazards(*source, *compiled)) report.hazards.push_back(hazard);
  AddNotes(*compiled, !inputs, seed, report);
  return {std::move(report), std::move(diagnosis)};
}

}  // namespace bittrue
