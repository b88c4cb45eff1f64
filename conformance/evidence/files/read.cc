#include "conformance/evidence/files/read.h"

#include "conformance/evidence/files/dump_layout.h"
#include "conformance/evidence/guesses.h"

namespace bittrue {
namespace {

Evidence ReadAndSettle(const Program& program, const std::vector<Path>& paths, int64_t frames,
                       const ReadOptions& options, Expectation& expectation) {
  Evidence evidence = GatherFiles(program, ListDumpFiles(paths), frames, options, expectation);
  ClearUnusedDetections(program, evidence);
  SettleLayout(program, expectation, evidence);
  DoubtGuesses(program, frames, expectation, evidence);
  DoubtSplices(program, frames, expectation, evidence);
  return evidence;
}

}  // namespace

Evidence ReadEvidence(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                      const std::vector<Path>& paths, const ReadOptions& options) {
  Expectation expectation(program, inputs);
  return ReadAndSettle(*program, paths, inputs.frames(), options, expectation);
}

Evidence GatherEvidence(const Program& program, const std::vector<Path>& paths, int64_t frames,
                        const ReadOptions& options, const Evidence* second) {
  Expectation expectation(second != nullptr ? second->dumps
                                            : std::map<TensorId, std::vector<Dump>>());
  return ReadAndSettle(program, paths, frames, options, expectation);
}

}  // namespace bittrue
