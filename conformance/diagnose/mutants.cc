#include "conformance/diagnose/mutants.h"

#include <algorithm>
#include <array>

#include "conformance/diagnose/replay.h"

namespace bittrue {
namespace {

bool KeepStaleLine(AlteredLayer& layer) {
  layer.alter_output = [](const LayerFrame&, Bytes& bytes) {
    std::copy_n(bytes.end() - 32, 32, bytes.begin());
  };
  return layer.output.bytes() >= 64;
}

}  // namespace

const std::vector<Fault>& Mutants() {
  static const std::vector<Fault> kMutants = [] {
    std::vector<Fault> mutants = Faults();
    std::erase_if(mutants,
                  [](const Fault& fault) { return fault.rarity != Fault::Rarity::kUsual; });
    mutants.push_back({"stale-cache-lines", "the output's first 32 bytes hold other values",
                       Fault::Kind::kOutput, KeepStaleLine});
    mutants.push_back(BitFault(0, 0));
    return mutants;
  }();
  return kMutants;
}

std::set<Need> NeedsMetBy(const Program& program) {
  using enum Need;
  std::set<Need> met;
  if (program.scales.tensors.empty()) met.insert({kAffineScales, kZeroPoints});
  for (const Layer& layer : program.layers) {
    if (layer.macs > 0) met.insert({kSums, kOutputStage});
    if (layer.describe) met.insert(kOutputStage);
    if (layer.traits.convolves) met.insert({kConvolution, kWindow});
    if (layer.traits.pools) met.insert(kWindow);
  }
  for (const TensorId id : program.inputs) {
    if (SizeOf(program.info(id).type) == 1) met.insert(kByteInput);
  }
  return met;
}

std::string_view DescribeLack(Need need) {
  constexpr std::array<std::string_view, 7> kLacks = {
      "the target has no zero points and no scales by channel",
      "the target has no zero points",
      "no operator is a convolution",
      "no operator has a window",
      "no operator sums products",
      "no operator has an output stage that it could alter",
      "no input has 8 bits"};
  return kLacks[static_cast<size_t>(need)];
}

std::vector<std::optional<std::vector<Bytes>>> RunMutants(
    const std::shared_ptr<const Program>& program, const Inputs& inputs) {
  Replay replay(program);
  const std::vector<Fault>& mutants = Mutants();
  std::vector<std::optional<std::vector<Bytes>>> results(mutants.size());
  for (size_t number = 0; number < mutants.size(); ++number) {
    const Fault& fault = mutants[number];
    std::vector<Bytes> outputs(program->outputs.size());
    Trace trace{Theory(replay.nodes().size())};
    bool known = true;
    for (int64_t frame = 0; known && frame < inputs.frames(); ++frame) {
      if (number == 0 || inputs.frames() > 1)
        replay.StartFrame(inputs, frame, {}, frame == 0 ? nullptr : &trace);
      for (size_t node = 0; frame == 0 && node < trace.theory.size(); ++node) {
        LayerFaults& faults = trace.theory[node];
        if (replay.Applies(fault, node))
          (fault.kind == Fault::Kind::kRounding ? faults.rounding : faults.lasting) = &fault;
      }
      known = trace.theory != Theory(trace.theory.size());
      if (known) trace = replay.Run(trace.theory);
      for (size_t k = 0; known && k < outputs.size(); ++k) {
        const Value value = replay.Read(trace, program->outputs[k]);
        known = value != nullptr;
        if (known) outputs[k].insert(outputs[k].end(), value->begin(), value->end());
      }
    }
    if (known) results[number] = std::move(outputs);
  }
  return results;
}

}  // namespace bittrue
