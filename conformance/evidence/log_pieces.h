// The steps from a log's blocks, once they are matched to tensors, to evidence.
#pragma once

#include "conformance/evidence/block_matching.h"
#include "conformance/evidence/expectation.h"
#include "conformance/evidence/placement.h"

namespace bittrue {

// One log while it is read, and where the results go.
class LogContext {
 public:
  LogContext(const Program& model, int64_t input_frames, Expectation* expectation, std::string name,
             PrintingHabits printing, Evidence& results)
      : program(model),
        frames(input_frames),
        source(std::move(name)),
        habits(printing),
        evidence(results),
        expectation_(expectation) {}

  // Empty without a simulation. Valid until the next call.
  ByteSpan Expected(TensorId id, int64_t run) const;
  void Note(const std::string& note);
  // Lists a block as not used. A doubtful one forbids a match.
  void Leave(const LogBlock& block, const std::string& reason, bool doubtful);
  // Forbids a match. Only a log's first doubt is reported.
  void Doubt(const LogBlock& block, const std::string& reason);
  bool doubted() const { return doubted_; }
  // Counts the unused blocks that were too many to list.
  void Finish();

  const Program& program;
  const int64_t frames;
  const std::string source;
  const PrintingHabits habits;
  Evidence& evidence;

 private:
  Expectation* expectation_;
  bool doubted_ = false;
  size_t left_ = 0;
};

// "uart.log:12"
std::string PlaceOf(const LogBlock& block);

// What one block says of one frame.
struct LogPiece {
  const LogBlock* block = nullptr;
  TensorId tensor = kNoTensor;
  std::vector<Reading> readings;  // None for a checksum alone.
  PrintedRange window;
  int64_t run = 0;  // Which of the log's inferences.
};

// The part of its tensor that a block's heading says it holds.
PrintedRange WindowOf(const LogBlock& block, const PrintedAmount& amount, const TensorInfo& tensor);

// A block may hold several frames, padding, or a further tensor whose heading was lost.
class BlockSplitter {
 public:
  // `amounts` and `matches` have an entry for each block of the log.
  BlockSplitter(LogContext& log, const std::vector<PrintedAmount>& amounts,
                const BlockMatches& matches);

  void Split(const LogBlock& block, const PrintedAmount& amount, TensorId id,
             std::vector<LogPiece>& pieces);

 private:
  bool NextIsMissing(TensorId id) const;

  LogContext& log_;
  std::set<TensorId> mentioned_;
  // Firmware often prints the same number of values of every layer, without saying so.
  std::optional<int64_t> usual_prefix_;
};

// Sets each piece's run: a tensor that comes again belongs to the next inference.
void NumberRuns(LogContext& log, std::vector<LogPiece>& pieces);

// Places each piece's values in its tensor, and adds them to the evidence.
void AttachPieces(LogContext& log, std::vector<LogPiece> pieces);

}  // namespace bittrue
