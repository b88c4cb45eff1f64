#include "conformance/noise/noise.h"

#include <algorithm>

#include "base/error.h"
#include "base/lists.h"
#include "conformance/compare/tolerance.h"
#include "conformance/noise/rows.h"
#include "conformance/verify/verify.h"
#include "sim/sample_inputs.h"
#include "sim/unsupported.h"

namespace bittrue {
namespace noise {
namespace {

using accuracy::CodingOf;
using accuracy::Values;

// The layers after one that cannot run are still judged, on the source's values.
std::shared_ptr<const Program> Runnable(const std::shared_ptr<const Program>& marked) {
  if (!marked->stops_at) return marked;
  std::set<TensorId> given;
  for (const Layer& layer : marked->layers) {
    if (layer.basis == Basis::kUnsupported)
      given.insert(layer.outputs.begin(), layer.outputs.end());
  }
  return SkipUnknownLayers(marked, given, 1);
}

int64_t ElementsOf(const Program& program) {
  int64_t elements = 1;
  for (const Layer& layer : program.layers) {
    for (const TensorId id : layer.outputs) elements += program.info(id).elements();
  }
  return elements;
}

int FramesToMake(const Program& source, const NoiseOptions& options) {
  constexpr int64_t kWork = 1 << 27;
  const int64_t cheap = kWork / (ElementsOf(source) + source.macs() / 64);
  return CheckedFrames(source,
                       options.frames.value_or(std::clamp<int64_t>(cheap, 1, kSampleFrames)));
}

// The frames of the source in real numbers: the user's, or ones made up within the range that the
// compiled model takes.
class RealFrames {
 public:
  RealFrames(const RealModel& model, const Program& source, const accuracy::Pairing& pairing,
             const NoiseOptions& options)
      : model_(model),
        source_(source),
        pairing_(pairing),
        options_(options),
        session_(model.program(), options.compare.threads),
        made_(options.inputs ? std::nullopt : std::optional(Make(FramesToMake(source, options)))) {}

  int64_t count() const { return made_ ? made_->frames() : options_.inputs->frames(); }

  void Run(int64_t frame, Values& values) {
    if (made_) return RunMade(*made_, frame, values);
    const std::vector<Bytes> stored = options_.inputs->Read(frame, 1);
    const Program& real = *model_.program();
    values.resize(real.tensors.size());
    for (size_t k = 0; k < stored.size(); ++k) {
      values[real.inputs[k]] = Recode(CodingOf(source_.info(source_.inputs[k])),
                                      CodingOf(real.info(real.inputs[k])), stored[k]);
    }
    model_.Run(session_, values);
  }

  // A random frame tells layers apart where the user's is blank.
  std::vector<Values> Probes() {
    constexpr int64_t kMostElements = 1 << 25;
    std::vector<Values> probes(1);
    Run(0, probes[0]);
    if (ElementsOf(source_) <= kMostElements)
      RunMade(Make(2), made_ ? 1 : 0, probes.emplace_back());
    session_.ResetState();
    return probes;
  }

 private:
  Inputs Make(int frames) const {
    return SampleInputs(pairing_.quantized.shared(), frames, options_.seed);
  }

  void RunMade(const Inputs& made, int64_t frame, Values& values) {
    const std::vector<Bytes> stored = made.Read(frame, 1);
    values.resize(model_.program()->tensors.size());
    for (size_t k = 0; k < stored.size(); ++k) {
      const accuracy::Pair& pair = pairing_.pairs.at(pairing_.quantized.program().inputs[k]);
      values[pair.partner] =
          Encode(CodingOf(pairing_.original.info(pair.partner)), pair.Read(stored[k]));
    }
    model_.Run(session_, values);
  }

  const RealModel& model_;
  const Program& source_;
  const accuracy::Pairing& pairing_;
  const NoiseOptions& options_;
  Session session_;
  std::optional<Inputs> made_;
};

// An application hands both models the same bytes, if they take the same type. Gives the inputs of
// the real model for which they do not.
std::set<TensorId> ShareBytes(const Program& source, accuracy::Pairing& pairing) {
  std::set<TensorId> retyped;
  const std::vector<TensorId>& inputs = pairing.original.program().inputs;
  for (auto& [id, pair] : pairing.pairs) {
    const auto k = std::ranges::find(inputs, pair.partner) - inputs.begin();
    const accuracy::Coding theirs = CodingOf(source.info(source.inputs[k]));
    if (theirs.type == pair.coding.type) {
      pair.coding = theirs;
    } else {
      retyped.insert(pair.partner);
    }
  }
  return retyped;
}

void AllowForCalibration(const std::vector<Group>& groups, const Values& exact, Trials& trials,
                         ComparisonReport& report) {
  std::vector<TensorId> ids;
  for (const Group& group : groups) {
    if (group.is_tried()) ids.push_back(group.tensor);
  }
  if (!trials.FindCalibration(ids, exact)) return;
  report.notes.emplace_back(
      "The compiler moves biases to suit its calibration frames, so a larger error is allowed for "
      "biases");
}

void AddNotes(const NoiseOptions& options, NoiseVerification& result) {
  const Program& compiled = *result.compiled;
  std::vector<std::string>& notes = result.comparison.notes;
  notes.push_back(fmt::format("Against {} ({})", compiled.file, compiled.target));
  notes.emplace_back(
      "The compiler chooses its own scales, so a match means within quantisation noise, and not "
      "equal to the bit");
  if (!options.inputs) {
    notes.push_back(fmt::format(
        "The inputs were generated from the seed {}. Give real ones with -i: they saturate less",
        options.seed));
  }

  for (const std::string& warning : compiled.warnings) notes.push_back("Warning: " + warning);
  result.comparison.device_is_assumed =
      std::ranges::count(compiled.layers, Basis::kAssumed, &Layer::basis) > 0;
}

}  // namespace
}  // namespace noise

std::string_view Name(LayerNoise::Standing standing) {
  constexpr std::array<std::string_view, 5> kNames = {"on-cpu", "fused", "within", "not-judged",
                                                      "beyond"};
  return kNames[static_cast<size_t>(standing)];
}

NoiseVerification VerifyWithinNoise(const std::shared_ptr<const graph::Model>& graph,
                                    const std::shared_ptr<const Program>& source,
                                    const std::shared_ptr<const Program>& compiled,
                                    const NoiseOptions& options) {
  if (options.inputs) options.inputs->RequireFit(*source);
  const Tolerances tolerances = ReadTolerances(*source, options.compare.tolerances, false);
  NoiseVerification result{{{.program = source}}, noise::Runnable(compiled)};
  noise::AddNotes(options, result);
  const noise::RealModel real(graph, source);
  std::optional<accuracy::Pairing> paired;
  try {
    paired = accuracy::PairInputs(real.program(), result.compiled);
  } catch (const Error& error) {
    result.comparison.hazards.push_back(
        {.kind = "different_ends",
         .message = "the compiled model has other inputs: " + error.cause(),
         .advice = "Check that this is the right source. If the CPU runs a part of the model, give "
                   "the whole folder."});
    return result;
  }
  accuracy::Pairing& pairing = *paired;
  const std::set<TensorId> retyped = noise::ShareBytes(*source, pairing);
  noise::RealFrames frames(real, *source, pairing, options);
  PairRequantized(pairing, frames.Probes(), options.namesakes(*real.program(), *result.compiled));

  std::vector<noise::Group> groups = noise::GroupsOf(pairing, options.facts);
  noise::Trials trials(
      real, pairing, options.facts,
      {options.seed, options.compare.threads, options.compare.map_differences, options.diagnose});
  accuracy::Values exact;
  for (int64_t frame = 0; frame < frames.count(); ++frame) {
    frames.Run(frame, exact);
    if (frame == 0) noise::AllowForCalibration(groups, exact, trials, result.comparison);
    for (noise::Group& group : groups) {
      if (!group.is_tried()) continue;
      const double tolerance = group.layer ? tolerances.layers[*group.layer] : 0;
      trials.Run(group.tensor, exact, frame, tolerance, group.findings);
    }
    if (options.compare.progress) options.compare.progress(frame + 1, frames.count());
  }
  result.comparison.frames = frames.count();
  noise::AddRows({pairing, groups, retyped, tolerances, options}, result);
  return result;
}

}  // namespace bittrue
