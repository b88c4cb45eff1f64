#include "conformance/evidence/files/splices.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "conformance/evidence/guesses.h"

namespace bittrue {
namespace {

constexpr size_t kMostSplices = 8, kLongestRun = 12;
constexpr int64_t kFramesAhead = 8;

struct WrongRun {
  int64_t frame = 0;
  Bytes bytes;  // From the first wrong one on.
  // Right values come before it, or the block is only a part. Otherwise a stuck or skipped layer
  // looks the same.
  bool within = false;
};

// Null if it is too short or too even to be known again, or if a checksum vouches for it.
std::optional<WrongRun> RunOf(const Observation& seen, const TensorInfo& tensor,
                              ByteSpan expected) {
  if (seen.crc32 || seen.values.size() != expected.size()) return std::nullopt;
  const auto known = [&](size_t at) {
    return seen.known.empty() || seen.known[at / SizeOf(tensor.type)];
  };
  size_t first = 0, errors = 0;
  while (first < expected.size() && (!known(first) || seen.values[first] == expected[first]))
    ++first;
  WrongRun run{.within = first > 0 || !seen.whole()};
  for (size_t at = first; at < expected.size() && known(at) && run.bytes.size() < kLongestRun;
       ++at) {
    run.bytes.push_back(seen.values[at]);
    errors += seen.values[at] != expected[at] ? 1 : 0;
  }
  const size_t distinct = std::set(run.bytes.begin(), run.bytes.end()).size();
  if (errors <= SizeOf(tensor.type) || distinct < 2 || distinct * 2 < run.bytes.size())
    return std::nullopt;
  return run;
}

bool IsFoundElsewhere(const WrongRun& run, const Program& program, int64_t frames,
                      Expectation& expectation) {
  for (int64_t frame = run.frame; frame < std::min(frames, run.frame + kFramesAhead); ++frame) {
    for (const Layer& layer : program.layers) {
      for (const TensorId id : layer.outputs) {
        const ByteSpan other = expectation.Of(id, frame);
        // A short run is found in a long tensor by chance.
        if (other.empty() || (run.bytes.size() < 6 && other.size() > 8 * run.bytes.size()))
          continue;
        if (memmem(other.data(), other.size(), run.bytes.data(), run.bytes.size()) != nullptr)
          return true;
      }
    }
  }
  return false;
}

}  // namespace

void DoubtSplices(const Program& program, int64_t frames, Expectation& expectation,
                  Evidence& evidence) {
  std::vector<WrongRun> runs;
  for (const auto& [id, dumps] : evidence.dumps) {
    for (const Dump& dump : dumps) {
      for (int64_t frame = dump.first_frame; dump.wrong_in_log && frame < dump.end_frame();
           ++frame) {
        std::optional<WrongRun> run =
            RunOf(dump.Observe(frame), program.info(id), expectation.Of(id, frame));
        if (!run || runs.size() == kMostSplices) return;
        runs.emplace_back(std::move(*run)).frame = frame;
      }
    }
  }
  if (std::ranges::none_of(runs, &WrongRun::within)) return;
  for (const WrongRun& run : runs) {
    if (!IsFoundElsewhere(run, program, frames, expectation)) return;
  }
  for (const auto& [id, dumps] : evidence.dumps) {
    for (const Dump& dump : dumps) {
      if (!dump.wrong_in_log) continue;
      evidence.account.AddUnread(dump.location(),
                                 "its wrong values are right ones from another place, so the log "
                                 "may have lost or repeated some; print a checksum beside them");
    }
  }
  DropDumps(evidence, &Dump::wrong_in_log);
}

}  // namespace bittrue
