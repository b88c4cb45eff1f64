// From pieces to observations, and what damage in transit makes doubtful.
#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "conformance/evidence/log_pieces.h"

namespace bittrue {
namespace {

PlacedValues BestPlacement(const LogPiece& piece, const TensorInfo& tensor, ByteSpan expected) {
  std::optional<std::pair<int64_t, PlacedValues>> best;
  for (const Reading& reading : piece.readings) {
    PlacedValues placed = Place(reading, tensor, piece.window, expected);
    const int64_t errors =
        placed.impossible + (expected.empty() || piece.readings.size() == 1
                                 ? 0
                                 : placed.observation.Against(tensor, expected).errors);
    if (!best || errors < best->first) best = {errors, std::move(placed)};
  }
  return best ? std::move(best->second) : PlacedValues{};
}

// A float that one layer dequantised has only so many values, which the digits may not tell
// apart.
void DiscountCoarseFloats(const Program& program, TensorId id, PlacedValues& placed) {
  if (program.info(id).type != ElementType::kFloat32) return;
  double step = 0;
  for (const Layer& layer : program.layers) {
    if (layer.outputs != std::vector{id} || layer.inputs.empty() ||
        !program.info(layer.inputs[0]).quantized())
      continue;
    step = program.info(layer.inputs[0]).quantization.channels[0].scale;
  }
  for (Observation::Bounds& bounds : placed.observation.bounds) {
    if (step == 0 || !bounds.counts || bounds.high - bounds.low < step) continue;
    bounds.counts = false;
    ++placed.undetermined;
  }
}

// Counts in `undetermined` the values whose digits do not tell what is stored.
void AttachPiece(LogContext& log, const LogPiece& piece, bool checksums_are_crc,
                 int64_t& undetermined) {
  const LogBlock& block = *piece.block;
  const TensorInfo& tensor = log.program.info(piece.tensor);
  const int64_t frame = piece.run % log.frames;
  const ByteSpan expected = log.Expected(piece.tensor, piece.run);
  PlacedValues placed = BestPlacement(piece, tensor, expected);
  DiscountCoarseFloats(log.program, piece.tensor, placed);
  Observation& seen = placed.observation;
  if (checksums_are_crc) seen.crc32 = ChecksumOf(block.heading, log.habits);
  if (piece.readings.empty() && !seen.crc32)
    return log.Leave(block, "its checksum is not known to be a CRC-32", true);
  if (seen.crc32 && !seen.values.empty()) {
    const bool contradicts = seen.whole() && Crc32(seen.values) != seen.crc32;
    const bool right = !expected.empty() && Crc32(expected) == seen.crc32;
    const bool agrees =
        !expected.empty() &&
        Observation{seen.values, seen.known, {}, seen.bounds}.Agrees(tensor, expected);
    if ((right && !agrees) || (contradicts && (agrees || expected.empty())))
      return log.Leave(
          block, "its values contradict its own checksum, so one of them was damaged on the way",
          true);
    if (contradicts) seen.crc32.reset();
  }
  if (placed.impossible > 0)
    log.Leave(
        block,
        fmt::format("no element of {} prints as {} here, the first on line {}", Describe(tensor),
                    Counted(placed.impossible, "value"), placed.impossible_line),
        true);
  if (placed.ambiguous && !seen.crc32)
    log.Leave(block, "either a line was lost, or its last values are wrong", true);
  int64_t lost = 0;  // What a log lacks after its end does not count.
  for (const PlacedValues::Hole& hole : placed.holes)
    lost += hole.first + hole.count < piece.window.first + piece.window.count ? hole.count : 0;
  if (lost * 2 > piece.window.count && !seen.crc32)
    log.Leave(block, "most of its rows are lost or unreadable", true);
  undetermined += placed.undetermined;
  for (const PlacedValues::Hole& hole : placed.holes)
    log.evidence.gaps.push_back(
        {piece.tensor, frame, hole.first, hole.count, block.source, hole.line});
  log.evidence.dumps[piece.tensor].push_back(
      {PlaceOf(block), {}, frame, std::make_shared<Observation>(std::move(seen))});
}

}  // namespace

void AttachPieces(LogContext& log, std::vector<LogPiece> pieces) {
  std::stable_sort(pieces.begin(), pieces.end(), [&](const LogPiece& a, const LogPiece& b) {
    return a.run % log.frames < b.run % log.frames;
  });
  const bool checksums_are_crc =
      std::any_of(pieces.begin(), pieces.end(), [&](const LogPiece& piece) {
        const Heading& heading = piece.block->heading;
        return !heading.crc.empty() &&
               (heading.crc_is_named ||
                ChecksumOf(heading, log.habits) == Crc32(log.Expected(piece.tensor, piece.run)));
      });
  int64_t undetermined = 0;
  for (const LogPiece& piece : pieces) AttachPiece(log, piece, checksums_are_crc, undetermined);
  if (undetermined == 0) return;
  log.Note(fmt::format("{} too few digits to tell the stored value, and not counted as compared",
                       Counted(undetermined, "value") + (undetermined == 1 ? " has" : " have")));
}

}  // namespace bittrue
