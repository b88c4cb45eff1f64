#include "conformance/evidence/evidence.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "conformance/evidence/files/dump_layout.h"
#include "conformance/evidence/files/gatherer.h"
#include "conformance/evidence/files/splices.h"
#include "conformance/evidence/guesses.h"
#include "conformance/targets/tidl/trace_evidence.h"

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

DumpCursor::DumpCursor(const std::vector<Dump>& dumps) {
  for (const Dump& dump : dumps) by_start_.push_back(&dump);
  std::ranges::stable_sort(by_start_, {}, &Dump::first_frame);
}

const std::vector<const Dump*>& DumpCursor::At(int64_t frame) {
  if (frame < std::exchange(frame_, frame)) {
    next_ = 0;
    current_.clear();
  }
  for (; next_ < by_start_.size() && by_start_[next_]->first_frame <= frame; ++next_)
    current_.push_back(by_start_[next_]);
  std::erase_if(current_, [&](const Dump* dump) { return dump->end_frame() <= frame; });
  return current_;
}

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

std::string DescribeTensor(const Program& program, TensorId id) {
  std::string tensor = fmt::format("tensor {}", program.tensors[id].index);
  for (const Layer& layer : program.layers) {
    if (std::ranges::count(layer.outputs, id) > 0) return Describe(layer) + ", " + tensor;
  }
  return tensor;
}

}  // namespace bittrue
