// What every step of attaching one log needs. In order: subjects finds each block's tensor, caveats
// sets aside what is not the device's, block_cutter cuts blocks into pieces, inferences finds their
// frames, and placement their elements.
#pragma once

#include "conformance/evidence/evidence.h"
#include "conformance/evidence/expectation.h"
#include "conformance/evidence/logs/placement.h"

namespace bittrue {

struct LogContext {
  const Program& program;
  int64_t frames = 1;
  Expectation& expectation;
  std::string file;
  Log log;
  PrintingHabits habits;
  Evidence& evidence;
  // What became of the block on each line, if the user wants to see that.
  std::optional<std::map<int, std::string>> outcomes;
  bool claims = false;  // Something in it is, or might be, a tensor.
  int64_t left = 0;     // Blocks that are not used.

  ByteSpan Expected(TensorId id, int64_t frame) const { return expectation.Of(id, frame); }
  // Whether rows and a checksum agree with a tensor, as far as they go.
  bool Agrees(const Heading& heading, LogRows rows, std::string_view crc, TensorId id,
              int64_t frame = 0) const {
    const ByteSpan expected = Expected(id, frame);
    if (expected.empty()) return false;
    const Printout printout{&heading, rows, ReadChecksum(crc, habits), 0, true};
    const PlacedValues placed = Place(printout, program.info(id), habits, expected);
    return placed.compared > 0 && !placed.differs &&
           (placed.doubt.empty() || placed.compared >= 64);
  }
  bool Agrees(const LogBlock& block, TensorId id, int64_t frame = 0) const {
    return Agrees(log.HeadingOf(block), log.RowsOf(block), log.ChecksumOf(block), id, frame);
  }
  // Whether a whole block is near enough to a tensor's first frame to be that tensor.
  bool Resembles(const LogBlock& block, TensorId id) const;
  void Record(int line, const std::string& outcome) {
    if (!outcomes) return;
    std::string& text = (*outcomes)[line];
    if (text.size() < 200) text += (text.empty() ? "" : "; ") + outcome;
  }
  // Adds to the account. Successive items with one reason become one.
  void Leave(Account::Use use, int line, int last_line, std::string_view reason);
};

}  // namespace bittrue
