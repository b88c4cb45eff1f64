#include "conformance/diagnose/mutants.h"

#include <algorithm>

#include "conformance/diagnose/replay.h"

namespace bittrue {
namespace {

bool KeepStaleLine(AlteredLayer& layer, bool /*planar*/) {
  layer.alter_output = [](Bytes& bytes) { std::copy_n(bytes.end() - 32, 32, bytes.begin()); };
  return layer.output.bytes() >= 64;
}

}  // namespace

const std::vector<Fault>& Mutants() {
  static const std::vector<Fault> kMutants = [] {
    std::vector<Fault> mutants = Faults();
    mutants.push_back({"stale-cache-lines", "the output's first 32 bytes hold other values",
                       Fault::Kind::kMemory, KeepStaleLine});
    mutants.push_back(BitFault(0, 0));
    return mutants;
  }();
  return kMutants;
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
