// Cutting a block into the pieces that belong to one frame each.
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/evidence/log_pieces.h"
#include "formats/logs/log_numbers.h"

namespace bittrue {
namespace {

Reading Slice(const Reading& reading, size_t& run, size_t& cell, int64_t count) {
  Reading part;
  while (count > 0) {
    const Run& from = reading[run];
    const int64_t taken = std::min(count, std::ssize(from.cells) - static_cast<int64_t>(cell));
    const auto first = from.cells.begin() + static_cast<ptrdiff_t>(cell);
    part.push_back({{first, first + taken}, from.line, from.labels});
    count -= taken;
    cell = (cell + taken) % from.cells.size();
    run += cell == 0 ? 1 : 0;
  }
  return part;
}

}  // namespace

PrintedRange WindowOf(const LogBlock& block, const PrintedAmount& amount,
                      const TensorInfo& tensor) {
  const Heading& heading = block.heading;
  const int64_t elements = tensor.elements();
  if (amount.elided) return {0, elements};
  if (heading.last && !heading.first)
    return {elements - std::min(*heading.last, elements), std::min(*heading.last, elements)};
  const int64_t offset =
      std::clamp<int64_t>(ReadInteger(heading.offset, 10).value_or(0), 0, INT32_MAX);
  // A lone offset on a whole tensor is its place in the arena.
  const bool inside = SizeOf(tensor.type) == 1 && offset + amount.numbers <= elements;
  const int64_t first = inside ? offset : 0;
  const auto unit = static_cast<int64_t>(heading.first_in_bytes ? SizeOf(tensor.type) : 1);
  return {first, std::min(heading.first ? *heading.first / unit : elements, elements - first)};
}

BlockSplitter::BlockSplitter(LogContext& log, const std::vector<PrintedAmount>& amounts,
                             const BlockMatches& matches)
    : log_(log) {
  std::map<int64_t, int64_t> counts;
  int64_t partial = 0;
  for (size_t i = 0; i < amounts.size(); ++i) {
    const TensorId id = matches.blocks[i].tensor;
    if (id == kNoTensor) continue;
    mentioned_.insert(id);
    const int64_t numbers = amounts[i].numbers;
    if (numbers == 0 || numbers >= log.program.info(id).elements()) continue;
    ++partial;
    ++counts[numbers];
  }
  for (const auto& [numbers, count] : counts) {
    if (count > 1 && count * 2 > partial) usual_prefix_ = numbers;
  }
}

bool BlockSplitter::NextIsMissing(TensorId id) const {
  const auto writer = std::find_if(
      log_.program.layers.begin(), log_.program.layers.end(),
      [&](const Layer& layer) { return !layer.outputs.empty() && layer.outputs.back() == id; });
  return mentioned_.size() > 1 && writer != log_.program.layers.end() &&
         writer + 1 != log_.program.layers.end() && !writer[1].outputs.empty() &&
         !mentioned_.contains(writer[1].outputs[0]);
}

void BlockSplitter::Split(const LogBlock& block, const PrintedAmount& amount, TensorId id,
                          std::vector<LogPiece>& pieces) {
  const TensorInfo& tensor = log_.program.info(id);
  if (block.rows.empty() || tensor.elements() == 0) {
    if (!block.heading.crc.empty()) pieces.push_back({&block, id});
    return;
  }
  std::vector<Reading> readings = ReadingsOf(block, tensor, log_.habits);
  if (readings[0].empty())
    return log_.Leave(block, "its brackets or digits do not fit " + Describe(tensor), true);
  PrintedRange window = WindowOf(block, amount, tensor);
  int64_t total = CellCount(readings[0]);
  const bool overruns =
      total > std::max<int64_t>(window.count, 0) || total > usual_prefix_.value_or(total);
  const bool lost_heading = overruns && total != tensor.elements() && NextIsMissing(id);
  if (usual_prefix_ && total != tensor.elements() && total == amount.numbers &&
      !readings[0][0].position && total <= *usual_prefix_ * (lost_heading ? 2 : 1))
    window.count = std::min(window.count, *usual_prefix_);
  // "first 64" of a layer that printed more.
  if (window.count == 0 || (total > window.count && total == tensor.elements()))
    window = {0, tensor.elements()};
  if (total % window.count != 0 && !lost_heading) {
    for (Reading& reading : readings) DropDamagedRuns(reading);
    total = CellCount(readings[0]);
  }
  std::erase_if(readings, [total](const Reading& reading) { return CellCount(reading) != total; });
  if (total <= window.count) return pieces.push_back({&block, id, std::move(readings), window});

  const int64_t excess = total - window.count;
  const std::vector<Cell>& last = readings[0].back().cells;
  const bool padded =
      excess < std::ssize(last) && amount.hex_bytes > 0 && (readings[0].size() > 1 || excess < 16);
  const bool frames = total % window.count == 0 &&
                      (total / window.count <= log_.frames || !lost_heading) && !padded;
  if (!frames && !padded && !lost_heading)
    return log_.Leave(block,
                      fmt::format("it has {} values, where {} were expected of {}", total,
                                  window.count, Describe(tensor)),
                      true);
  if (!frames && !padded)
    log_.Leave(block,
               fmt::format("{} follow this tensor's, perhaps of one whose heading was lost",
                           Counted(excess, "value")),
               false);
  size_t run = 0, cell = 0;
  for (int64_t done = 0; done < (frames ? total : 1); done += window.count) {
    pieces.push_back({&block, id, {}, window});
    const std::pair start(run, cell);
    for (const Reading& reading : readings) {
      std::tie(run, cell) = start;
      pieces.back().readings.push_back(Slice(reading, run, cell, window.count));
    }
  }
}

}  // namespace bittrue
