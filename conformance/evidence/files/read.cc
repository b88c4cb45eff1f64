#include "conformance/evidence/files/read.h"

#include "conformance/evidence/files/dump_layout.h"
#include "conformance/evidence/files/gatherer.h"
#include "conformance/evidence/files/splices.h"
#include "conformance/evidence/guesses.h"

namespace bittrue {
namespace {

Evidence Settled(const Program& program, int64_t frames, Expectation& expectation,
                 Evidence evidence) {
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
  return Settled(
      *program, inputs.frames(), expectation,
      GatherFiles(*program, ListDumpFiles(paths), inputs.frames(), options, expectation));
}

Evidence ReadLogEvidence(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                         std::string_view text, const std::string& source,
                         const ReadOptions& options) {
  Expectation expectation(program, inputs);
  Evidence evidence;
  LogGatherer logs(*program, inputs.frames(), options, expectation, evidence);
  if (!logs.Add(text, {.file = source, .singled_out = true}))
    evidence.account.AddUnread({source}, kNothingRecognised);
  return Settled(*program, inputs.frames(), expectation, std::move(evidence));
}

Evidence GatherEvidence(const Program& program, const std::vector<Path>& paths, int64_t frames,
                        const ReadOptions& options, const Evidence* second) {
  Expectation expectation(second != nullptr ? second->dumps
                                            : std::map<TensorId, std::vector<Dump>>());
  return Settled(program, frames, expectation,
                 GatherFiles(program, ListDumpFiles(paths), frames, options, expectation));
}

}  // namespace bittrue
