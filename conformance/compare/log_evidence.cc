#include "conformance/compare/log_evidence.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "conformance/compare/placement.h"
#include "conformance/compare/unheaded_blocks.h"
#include "formats/dumps/log_numbers.h"

namespace bittrue {
namespace {

constexpr size_t kMostRemarks = 20;  // Of one kind, about one log.

// What one block says of one frame.
struct Piece {
  const LogBlock* block = nullptr;
  TensorId tensor = kNoTensor;
  std::vector<Reading> readings;  // None for a checksum alone.
  PrintedRange window;
  int64_t run = 0;  // Which of the log's inferences.
};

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

// Unless the tensor has one element, this is a time, an address, a count or a class.
bool IsOneNumber(const LogBlock& block) {
  if (block.rows.size() != 1 || !block.rows[0].on_heading) return false;
  const PrintedAmount amount = AmountOf(block);
  return amount.numbers == 1 && amount.hex_bytes <= 4;
}

// A size or a shape after a heading, or a table's numbered columns, look like values.
void DropFalseStart(LogBlock& block, const TensorInfo& tensor) {
  const int64_t printed = AmountOf(block).numbers;
  if (block.rows.empty() ||
      (printed == 1 && AmountOf(block).hex_bytes == static_cast<int64_t>(tensor.bytes())))
    return;
  std::string& values = block.rows[0].values;
  const std::vector<std::string_view> numbers = SplitAt(values, kValueSeparators);
  const auto drop_if = [&](const std::vector<int64_t>& start) {
    const bool alone = start.size() == numbers.size() && block.rows[0].on_heading;
    if (start.empty() || start.size() > numbers.size() ||
        (!alone && printed - std::ssize(start) != tensor.elements()) ||
        !std::equal(start.begin(), start.end(), numbers.begin(),
                    [](int64_t a, std::string_view b) { return ParseInteger(b) == a; }))
      return false;
    values.erase(
        0, numbers[start.size() - 1].data() + numbers[start.size() - 1].size() - values.data());
    return true;
  };
  std::vector<int64_t> columns(numbers.size());
  for (size_t i = 0; i < columns.size(); ++i) columns[i] = static_cast<int64_t>(i);
  if (drop_if({tensor.shape.begin(), tensor.shape.end()}) || drop_if({tensor.elements()}) ||
      drop_if({static_cast<int64_t>(tensor.bytes())}) ||
      (!block.rows[0].on_heading && drop_if(columns))) {
    if (AmountOf({.rows = {block.rows[0]}}).numbers == 0) block.rows.erase(block.rows.begin());
  } else if (IsOneNumber(block)) {
    block.rows.clear();
  }
}

class Attacher {
 public:
  Attacher(const Program& program, int64_t frames, Expectation* expectation,
           std::vector<LogBlock> blocks, Evidence& evidence)
      : program_(program),
        frames_(frames),
        expectation_(expectation),
        blocks_(std::move(blocks)),
        habits_(HabitsOf(blocks_)),
        evidence_(evidence) {}

  // Returns whether any block was taken for a tensor.
  bool Attach(const Names& names, MatchBy match, const std::string& source) {
    for (const LogBlock& block : blocks_) amounts_.push_back(AmountOf(block));
    const BlockMatches matches =
        MatchBlocks(program_, names, blocks_, amounts_, frames_, match,
                    [&](const LogBlock& block, TensorId id, int64_t frame) {
                      return Agrees(block, id, frame);
                    });
    for (const std::string& note : matches.notes)
      evidence_.notes.push_back(fmt::format("{}: {}", source, note));
    for (size_t i = 0; i < blocks_.size(); ++i) {
      const TensorId id = matches.blocks[i].tensor;
      if (id == kNoTensor) continue;
      mentioned_.insert(id);
      if (amounts_[i].numbers == program_.info(id).elements()) continue;
      DropFalseStart(blocks_[i], program_.info(id));
      amounts_[i] = AmountOf(blocks_[i]);
    }
    FindUsualPrefix(matches);
    for (size_t i = 0; i < blocks_.size(); ++i) {
      const BlockMatch& found = matches.blocks[i];
      const int64_t numbers = Amount(blocks_[i]).numbers;
      if (found.tensor != kNoTensor) {
        Split(blocks_[i], found.tensor);
      } else if (found.doubtful && (numbers > 1 || !blocks_[i].heading.crc.empty())) {
        Leave(blocks_[i], found.why_none, true);
      } else if (numbers >= 8 ||
                 (!blocks_[i].heading.crc.empty() && blocks_[i].heading.identifies())) {
        Leave(blocks_[i],
              fmt::format("{}: {}", numbers > 0 ? Counted(numbers, "value") : "a checksum",
                          found.why_none),
              false);
      }
    }
    for (size_t i = 0; i < blocks_.size() && !pieces_.empty() && !doubted_; ++i) {
      if (matches.blocks[i].tensor != kNoTensor || !MayBeALayer(blocks_[i])) continue;
      doubted_ = true;
      evidence_.doubts.push_back(PlaceOf(blocks_[i]) +
                                 ": no heading says which tensor these values are; see --heading");
    }
    NumberRuns(source);
    std::stable_sort(pieces_.begin(), pieces_.end(), [&](const Piece& a, const Piece& b) {
      return a.run % frames_ < b.run % frames_;
    });
    checksums_are_crc_ = std::any_of(pieces_.begin(), pieces_.end(), [&](const Piece& piece) {
      const Heading& heading = piece.block->heading;
      return !heading.crc.empty() &&
             (heading.crc_is_named ||
              ChecksumOf(heading, habits_) == Crc32(Expected(piece.tensor, piece.run)));
    });
    for (const Piece& piece : pieces_) AttachPiece(piece);
    if (undetermined_ > 0) {
      evidence_.notes.push_back(fmt::format(
          "{}: {} too few digits to tell the stored value, and not counted as compared", source,
          Counted(undetermined_, "value") + (undetermined_ == 1 ? " has" : " have")));
    }
    if (left_ > kMostRemarks)
      evidence_.unused.push_back({source, fmt::format("{} more blocks", left_ - kMostRemarks)});
    return !pieces_.empty() || doubted_;
  }

 private:
  const PrintedAmount& Amount(const LogBlock& block) const {
    return amounts_[&block - blocks_.data()];
  }

  ByteSpan Expected(TensorId id, int64_t run) const {
    return expectation_ == nullptr ? ByteSpan() : expectation_->Of(id, run % frames_);
  }

  // Too long for a stray message, and no model input.
  bool MayBeALayer(const LogBlock& block) const {
    const int64_t numbers = Amount(block).numbers;
    return numbers >= 32 && block.heading.role != Heading::Role::kForeign &&
           block.heading.role != Heading::Role::kInput &&
           std::none_of(program_.inputs.begin(), program_.inputs.end(),
                        [&](TensorId id) { return program_.info(id).elements() == numbers; });
  }

  static std::string PlaceOf(const LogBlock& block) {
    return block.line == 0 ? block.source : fmt::format("{}:{}", block.source, block.line);
  }

  void Leave(const LogBlock& block, const std::string& reason, bool doubtful) {
    const std::string why = block.title.empty() || block.listed || block.line == 0
                                ? reason
                                : fmt::format("'{}': {}", block.title, reason);
    if (++left_ <= kMostRemarks) evidence_.unused.push_back({PlaceOf(block), why});
    if (doubtful && !std::exchange(doubted_, true))
      evidence_.doubts.push_back(PlaceOf(block) + ": " + why);
  }

  bool Agrees(const LogBlock& block, TensorId id, int64_t frame) const {
    const TensorInfo& tensor = program_.info(id);
    const ByteSpan expected = Expected(id, frame);
    if (expected.empty()) return false;
    if (!block.heading.crc.empty()) return ChecksumOf(block.heading, habits_) == Crc32(expected);
    const std::vector<Reading> readings = ReadingsOf(block, tensor, habits_);
    return std::any_of(readings.begin(), readings.end(), [&](const Reading& reading) {
      const PrintedRange window = WindowOf(block, tensor);
      if (reading.empty() || (CellCount(reading) > window.count && !reading[0].position))
        return false;
      const Differences found =
          Place(reading, tensor, window, expected).observation.Against(tensor, expected);
      return found.compared > 0 && !found.differ();
    });
  }

  // Firmware often prints the same number of values of every layer, without saying so.
  void FindUsualPrefix(const BlockMatches& matches) {
    std::map<int64_t, int64_t> counts;
    int64_t partial = 0;
    for (size_t i = 0; i < blocks_.size(); ++i) {
      const TensorId id = matches.blocks[i].tensor;
      const int64_t numbers = Amount(blocks_[i]).numbers;
      if (id == kNoTensor || numbers == 0 || numbers >= program_.info(id).elements()) continue;
      ++partial;
      ++counts[numbers];
    }
    for (const auto& [numbers, count] : counts) {
      if (count > 1 && count * 2 > partial) usual_prefix_ = numbers;
    }
  }

  PrintedRange WindowOf(const LogBlock& block, const TensorInfo& tensor) const {
    const Heading& heading = block.heading;
    const int64_t elements = tensor.elements();
    if (Amount(block).elided) return {0, elements};
    if (heading.last && !heading.first)
      return {elements - std::min(*heading.last, elements), std::min(*heading.last, elements)};
    const int64_t offset =
        std::clamp<int64_t>(ReadInteger(heading.offset, 10).value_or(0), 0, INT32_MAX);
    // A lone offset on a whole tensor is its place in the arena.
    const bool inside = SizeOf(tensor.type) == 1 && offset + Amount(block).numbers <= elements;
    const int64_t first = inside ? offset : 0;
    const auto unit = static_cast<int64_t>(heading.first_in_bytes ? SizeOf(tensor.type) : 1);
    return {first, std::min(heading.first ? *heading.first / unit : elements, elements - first)};
  }

  bool NextIsMissing(TensorId id) const {
    const auto writer = std::find_if(
        program_.layers.begin(), program_.layers.end(),
        [&](const Layer& layer) { return !layer.outputs.empty() && layer.outputs.back() == id; });
    return mentioned_.size() > 1 && writer != program_.layers.end() &&
           writer + 1 != program_.layers.end() && !writer[1].outputs.empty() &&
           !mentioned_.contains(writer[1].outputs[0]);
  }

  // A block may hold several frames, padding, or a further tensor whose heading was lost.
  void Split(const LogBlock& block, TensorId id) {
    const TensorInfo& tensor = program_.info(id);
    if (block.rows.empty() || tensor.elements() == 0) {
      if (!block.heading.crc.empty()) pieces_.push_back({&block, id});
      return;
    }
    std::vector<Reading> readings = ReadingsOf(block, tensor, habits_);
    if (readings[0].empty())
      return Leave(block, "its brackets or digits do not fit " + Describe(tensor), true);
    PrintedRange window = WindowOf(block, tensor);
    int64_t total = CellCount(readings[0]);
    const bool overruns =
        total > std::max<int64_t>(window.count, 0) || total > usual_prefix_.value_or(total);
    const bool lost_heading = overruns && total != tensor.elements() && NextIsMissing(id);
    if (usual_prefix_ && total != tensor.elements() && total == Amount(block).numbers &&
        !readings[0][0].position && total <= *usual_prefix_ * (lost_heading ? 2 : 1))
      window.count = std::min(window.count, *usual_prefix_);
    // "first 64" of a layer that printed more.
    if (window.count == 0 || (total > window.count && total == tensor.elements()))
      window = {0, tensor.elements()};
    if (total % window.count != 0 && !lost_heading) {
      for (Reading& reading : readings) DropDamagedRuns(reading);
      total = CellCount(readings[0]);
    }
    std::erase_if(readings,
                  [total](const Reading& reading) { return CellCount(reading) != total; });
    if (total <= window.count) return pieces_.push_back({&block, id, std::move(readings), window});

    const int64_t excess = total - window.count;
    const std::vector<Cell>& last = readings[0].back().cells;
    const bool padded = excess < std::ssize(last) && Amount(block).hex_bytes > 0 &&
                        (readings[0].size() > 1 || excess < 16);
    const bool frames =
        total % window.count == 0 && (total / window.count <= frames_ || !lost_heading) && !padded;
    if (!frames && !padded && !lost_heading)
      return Leave(block,
                   fmt::format("it has {} values, where {} were expected of {}", total,
                               window.count, Describe(tensor)),
                   true);
    if (!frames && !padded)
      Leave(block,
            fmt::format("{} follow this tensor's, perhaps of one whose heading was lost",
                        Counted(excess, "value")),
            false);
    size_t run = 0, cell = 0;
    for (int64_t done = 0; done < (frames ? total : 1); done += window.count) {
      pieces_.push_back({&block, id, {}, window});
      const std::pair start(run, cell);
      for (const Reading& reading : readings) {
        std::tie(run, cell) = start;
        pieces_.back().readings.push_back(Slice(reading, run, cell, window.count));
      }
    }
  }

  // A tensor that comes again belongs to the next inference.
  void NumberRuns(const std::string& source) {
    using Key = std::tuple<TensorId, bool, int64_t, Heading::Role, std::optional<int64_t>>;
    const auto key_of = [](const Piece& piece) {
      const Heading& heading = piece.block->heading;
      return Key{piece.tensor, piece.readings.empty(), piece.window.first, heading.role,
                 heading.layer};
    };
    std::map<Key, int64_t> counts;
    for (Piece& piece : pieces_) piece.run = counts[key_of(piece)]++;
    const bool even = std::all_of(counts.begin(), counts.end(), [&](const auto& count) {
      return count.second == counts.begin()->second;
    });
    std::map<TensorId, size_t> order;
    for (const Layer& layer : program_.layers) {
      for (const TensorId id : layer.outputs) order[id] = &layer - program_.layers.data() + 1;
    }
    // Where blocks were lost, only the order of layers tells the inferences apart.
    std::set<Key> seen;
    for (size_t i = 0, reached = 0; i < pieces_.size() && !even && frames_ > 1; ++i) {
      const size_t place = pieces_[i].block->heading.role == Heading::Role::kInput
                               ? reached
                               : order[pieces_[i].tensor];
      const bool again = place < reached || seen.contains(key_of(pieces_[i]));
      if (again) seen.clear();
      seen.insert(key_of(pieces_[i]));
      pieces_[i].run = i == 0 ? 0 : pieces_[i - 1].run + (again ? 1 : 0);
      reached = place;
    }
    if (!pieces_.empty() && std::all_of(pieces_.begin(), pieces_.end(), [](const Piece& piece) {
          return piece.block->heading.frame;
        })) {
      const int64_t first = pieces_[0].block->heading.frame == 1 ? 1 : 0;
      for (Piece& piece : pieces_)
        piece.run = std::max<int64_t>(piece.block->heading.frame.value_or(0) - first, 0);
    }
    int64_t runs = 0;
    for (const Piece& piece : pieces_) runs = std::max(runs, piece.run + 1);
    if (runs <= frames_) return;
    const bool stateful =
        program_.state_bytes > 0 && std::any_of(program_.layers.begin(), program_.layers.end(),
                                                [](const Layer& layer) { return layer.stateful; });
    evidence_.notes.push_back(fmt::format(
        "{}: it holds {} inferences, and the input {}; {}", source, runs, Counted(frames_, "frame"),
        stateful ? "the model has state, so the later ones were not compared"
                 : "the device is taken to have repeated the input"));
    if (stateful) std::erase_if(pieces_, [&](const Piece& piece) { return piece.run >= frames_; });
  }

  PlacedValues BestPlacement(const Piece& piece, ByteSpan expected) const {
    const TensorInfo& tensor = program_.info(piece.tensor);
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
  void DiscountCoarseFloats(TensorId id, PlacedValues& placed) const {
    if (program_.info(id).type != ElementType::kFloat32) return;
    double step = 0;
    for (const Layer& layer : program_.layers) {
      if (layer.outputs != std::vector{id} || layer.inputs.empty() ||
          !program_.info(layer.inputs[0]).quantized())
        continue;
      step = program_.info(layer.inputs[0]).quantization.channels[0].scale;
    }
    for (Observation::Bounds& bounds : placed.observation.bounds) {
      if (step == 0 || !bounds.counts || bounds.high - bounds.low < step) continue;
      bounds.counts = false;
      ++placed.undetermined;
    }
  }

  void AttachPiece(const Piece& piece) {
    const LogBlock& block = *piece.block;
    const TensorInfo& tensor = program_.info(piece.tensor);
    const int64_t frame = piece.run % frames_;
    const ByteSpan expected = Expected(piece.tensor, piece.run);
    PlacedValues placed = BestPlacement(piece, expected);
    DiscountCoarseFloats(piece.tensor, placed);
    Observation& seen = placed.observation;
    if (checksums_are_crc_) seen.crc32 = ChecksumOf(block.heading, habits_);
    if (piece.readings.empty() && !seen.crc32)
      return Leave(block, "its checksum is not known to be a CRC-32", true);
    if (seen.crc32 && !seen.values.empty()) {
      const bool contradicts = seen.whole() && Crc32(seen.values) != seen.crc32;
      const bool right = !expected.empty() && Crc32(expected) == seen.crc32;
      const bool agrees =
          !expected.empty() &&
          Observation{seen.values, seen.known, {}, seen.bounds}.Agrees(tensor, expected);
      if ((right && !agrees) || (contradicts && (agrees || expected.empty())))
        return Leave(
            block, "its values contradict its own checksum, so one of them was damaged on the way",
            true);
      if (contradicts) seen.crc32.reset();
    }
    if (placed.impossible > 0)
      Leave(
          block,
          fmt::format("no element of {} prints as {} here, the first on line {}", Describe(tensor),
                      Counted(placed.impossible, "value"), placed.impossible_line),
          true);
    if (placed.ambiguous && !seen.crc32)
      Leave(block, "either a line was lost, or its last values are wrong", true);
    int64_t lost = 0;  // What a log lacks after its end does not count.
    for (const PlacedValues::Hole& hole : placed.holes)
      lost += hole.first + hole.count < piece.window.first + piece.window.count ? hole.count : 0;
    if (lost * 2 > piece.window.count && !seen.crc32)
      Leave(block, "most of its rows are lost or unreadable", true);
    undetermined_ += placed.undetermined;
    for (const PlacedValues::Hole& hole : placed.holes)
      evidence_.gaps.push_back(
          {piece.tensor, frame, hole.first, hole.count, block.source, hole.line});
    evidence_.dumps[piece.tensor].push_back(
        {PlaceOf(block), {}, frame, std::make_shared<Observation>(std::move(seen))});
  }

  const Program& program_;
  int64_t frames_;
  Expectation* expectation_;
  std::vector<LogBlock> blocks_;
  PrintingHabits habits_;
  Evidence& evidence_;
  std::vector<PrintedAmount> amounts_;  // Of each block.
  std::set<TensorId> mentioned_;
  std::optional<int64_t> usual_prefix_;
  std::vector<Piece> pieces_;
  bool checksums_are_crc_ = false, doubted_ = false;
  size_t left_ = 0;
  int64_t undetermined_ = 0;
};

}  // namespace

LogGatherer::LogGatherer(const Program& program, int64_t frames, ReadOptions options,
                         Expectation* expectation, Evidence& evidence)
    : program_(program),
      frames_(frames),
      options_(std::move(options)),
      expectation_(expectation),
      evidence_(evidence),
      names_(program) {}

void LogGatherer::Add(std::string_view text, const std::string& source, const std::string& stem,
                      bool singled_out) {
  const auto is_name = [&](std::string_view word) { return names_.Contains(word); };
  Log log = InFile(source, [&] { return ReadLog(text, {is_name, options_.heading}); });
  const bool has_scalars = std::any_of(
      program_.tensors.begin(), program_.tensors.end(), [](const ProgramTensor& tensor) {
        return tensor.storage == Storage::kArena && tensor.index >= 0 && tensor.info.bytes() <= 4;
      });
  std::erase_if(log.blocks, [&](const LogBlock& block) {
    return !has_scalars && block.heading.crc.empty() && IsOneNumber(block);
  });
  for (LogBlock& block : log.blocks) block.source = source;
  const bool headed = std::any_of(log.blocks.begin(), log.blocks.end(), [](const LogBlock& block) {
    return block.heading.identifies() || block.listed;
  });
  const bool bare = log.other_lines <= 3;

  Heading named = ParseHeading(stem, stem.size(), {is_name}).heading;
  if (const std::optional<DumpName> name = ParseDumpName(stem + ".bin");
      name && !named.indexed() && name->number &&
      program_.tensors.size() > static_cast<size_t>(*name->number))
    named.number = name->number;
  if (!headed && bare && named.identifies() && !log.blocks.empty() &&
      (named.indexed() || named.slot || !named.names.empty() ||
       named.role != Heading::Role::kOutput)) {
    LogBlock whole{0, stem, named, false, false, {}, source};
    for (const LogBlock& block : log.blocks) {
      whole.heading.Complete(block.heading);
      whole.rows.insert(whole.rows.end(), block.rows.begin(), block.rows.end());
    }
    return named_files_.push_back(std::move(whole));
  }
  if (!headed && !log.blocks.empty() && (singled_out || named.role == Heading::Role::kOutput)) {
    GroupUnheadedBlocks(program_, frames_, bare, log.blocks);
    for (LogBlock& block : log.blocks) block.source = source;
  }
  const size_t unused = evidence_.unused.size();
  if (Attacher(program_, frames_, expectation_, std::move(log.blocks), evidence_)
          .Attach(names_, options_.match, source))
    return;
  evidence_.unused.push_back(
      {source,
       fmt::format("nothing in its {} is recognised as a tensor's values or checksum",
                   Counted(log.lines, "line")),
       singled_out || evidence_.unused.size() > unused});
}

void LogGatherer::Finish() {
  if (named_files_.empty()) return;
  const std::string folder = Path(named_files_[0].source).parent_path().string();
  Attacher(program_, frames_, expectation_, std::exchange(named_files_, {}), evidence_)
      .Attach(names_, options_.match, folder.empty() ? "." : folder);
}

std::string WhatIsLookedFor() {
  return "Looked for:\n"
         "  - .npy, raw or text files named like layer_7, tensor_34 or output_0, or after a "
         "tensor\n"
         "  - in a text, a heading with a layer's index (layer 7, op[7]), a tensor's index or "
         "name, an\n"
         "    operator's kind or 'output', and then decimal, hexadecimal or dequantised values, or "
         "a CRC-32\n"
         "  - blocks between output_begin and output_end, or as many values as the model's outputs "
         "have\n"
         "For other headings, give --heading REGEX, with the index or the name as its first group";
}

}  // namespace bittrue
