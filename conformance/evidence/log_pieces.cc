#include "conformance/evidence/log_pieces.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace bittrue {
namespace {

constexpr size_t kMostUnusedBlocks = 20;  // That are listed for one log.

}  // namespace

ByteSpan LogContext::Expected(TensorId id, int64_t run) const {
  return expectation_ == nullptr ? ByteSpan() : expectation_->Of(id, run % frames);
}

void LogContext::Note(const std::string& note) { evidence.notes.push_back(source + ": " + note); }

void LogContext::Leave(const LogBlock& block, const std::string& reason, bool doubtful) {
  const std::string why = block.title.empty() || block.listed || block.line == 0
                              ? reason
                              : fmt::format("'{}': {}", block.title, reason);
  if (++left_ <= kMostUnusedBlocks) evidence.unused.push_back({PlaceOf(block), why});
  if (doubtful) Doubt(block, why);
}

void LogContext::Doubt(const LogBlock& block, const std::string& reason) {
  if (!std::exchange(doubted_, true)) evidence.doubts.push_back(PlaceOf(block) + ": " + reason);
}

void LogContext::Finish() {
  if (left_ > kMostUnusedBlocks)
    evidence.unused.push_back({source, fmt::format("{} more blocks", left_ - kMostUnusedBlocks)});
}

std::string PlaceOf(const LogBlock& block) {
  return block.line == 0 ? block.source : fmt::format("{}:{}", block.source, block.line);
}

void NumberRuns(LogContext& log, std::vector<LogPiece>& pieces) {
  using Key = std::tuple<TensorId, bool, int64_t, Heading::Role, std::optional<int64_t>>;
  const auto key_of = [](const LogPiece& piece) {
    const Heading& heading = piece.block->heading;
    return Key{piece.tensor, piece.readings.empty(), piece.window.first, heading.role,
               heading.layer};
  };
  std::map<Key, int64_t> counts;
  for (LogPiece& piece : pieces) piece.run = counts[key_of(piece)]++;
  const bool even = std::all_of(counts.begin(), counts.end(), [&](const auto& count) {
    return count.second == counts.begin()->second;
  });
  std::map<TensorId, size_t> order;
  for (const Layer& layer : log.program.layers) {
    for (const TensorId id : layer.outputs) order[id] = &layer - log.program.layers.data() + 1;
  }
  // Where blocks were lost, only the order of layers tells the inferences apart.
  std::set<Key> seen;
  for (size_t i = 0, reached = 0; i < pieces.size() && !even && log.frames > 1; ++i) {
    const size_t place =
        pieces[i].block->heading.role == Heading::Role::kInput ? reached : order[pieces[i].tensor];
    const bool again = place < reached || seen.contains(key_of(pieces[i]));
    if (again) seen.clear();
    seen.insert(key_of(pieces[i]));
    pieces[i].run = i == 0 ? 0 : pieces[i - 1].run + (again ? 1 : 0);
    reached = place;
  }
  if (!pieces.empty() && std::all_of(pieces.begin(), pieces.end(), [](const LogPiece& piece) {
        return piece.block->heading.frame;
      })) {
    const int64_t first = pieces[0].block->heading.frame == 1 ? 1 : 0;
    for (LogPiece& piece : pieces)
      piece.run = std::max<int64_t>(piece.block->heading.frame.value_or(0) - first, 0);
  }
  int64_t runs = 0;
  for (const LogPiece& piece : pieces) runs = std::max(runs, piece.run + 1);
  if (runs <= log.frames) return;
  const bool stateful = log.program.state_bytes > 0 &&
                        std::any_of(log.program.layers.begin(), log.program.layers.end(),
                                    [](const Layer& layer) { return layer.stateful; });
  log.Note(fmt::format("it holds {} inferences, and the input {}; {}", runs,
                       Counted(log.frames, "frame"),
                       stateful ? "the model has state, so the later ones were not compared"
                                : "the device is taken to have repeated the input"));
  if (stateful)
    std::erase_if(pieces, [&](const LogPiece& piece) { return piece.run >= log.frames; });
}

}  // namespace bittrue
