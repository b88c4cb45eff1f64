#include "conformance/evidence/log_evidence.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "conformance/evidence/log_pieces.h"
#include "conformance/evidence/unheaded_blocks.h"
#include "formats/logs/log_numbers.h"

namespace bittrue {
namespace {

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

// Too long for a stray message, and no model input.
bool MayBeALayer(const Program& program, const LogBlock& block, int64_t numbers) {
  return numbers >= 32 && block.heading.role != Heading::Role::kForeign &&
         block.heading.role != Heading::Role::kInput &&
         std::none_of(program.inputs.begin(), program.inputs.end(),
                      [&](TensorId id) { return program.info(id).elements() == numbers; });
}

bool BlockAgrees(const LogContext& log, const LogBlock& block, const PrintedAmount& amount,
                 TensorId id, int64_t frame) {
  const TensorInfo& tensor = log.program.info(id);
  const ByteSpan expected = log.Expected(id, frame);
  if (expected.empty()) return false;
  if (!block.heading.crc.empty()) return ChecksumOf(block.heading, log.habits) == Crc32(expected);
  const std::vector<Reading> readings = ReadingsOf(block, tensor, log.habits);
  return std::any_of(readings.begin(), readings.end(), [&](const Reading& reading) {
    const PrintedRange window = WindowOf(block, amount, tensor);
    if (reading.empty() || (CellCount(reading) > window.count && !reading[0].position))
      return false;
    const Differences found =
        Place(reading, tensor, window, expected).observation.Against(tensor, expected);
    return found.compared > 0 && !found.differ();
  });
}

void LeaveUnmatched(LogContext& log, const LogBlock& block, int64_t numbers,
                    const BlockMatch& found) {
  const bool has_checksum = !block.heading.crc.empty();
  if (found.doubtful && (numbers > 1 || has_checksum)) {
    log.Leave(block, found.why_none, true);
  } else if (numbers >= 8 || (has_checksum && block.heading.identifies())) {
    const std::string what = numbers > 0 ? Counted(numbers, "value") : "a checksum";
    log.Leave(block, what + ": " + found.why_none, false);
  }
}

}  // namespace

LogGatherer::LogGatherer(const Program& program, int64_t frames, ReadOptions options,
                         Expectation* expectation, Evidence& evidence)
    : program_(program),
      frames_(frames),
      options_(std::move(options)),
      expectation_(expectation),
      evidence_(evidence),
      names_(program) {}

bool LogGatherer::Attach(std::vector<LogBlock> blocks, const std::string& source) {
  LogContext log(program_, frames_, expectation_, source, HabitsOf(blocks), evidence_);
  std::vector<PrintedAmount> amounts(blocks.size());
  std::transform(blocks.begin(), blocks.end(), amounts.begin(),
                 [](const LogBlock& block) { return AmountOf(block); });
  const auto agrees = [&](const LogBlock& block, TensorId id, int64_t frame) {
    return BlockAgrees(log, block, amounts[&block - blocks.data()], id, frame);
  };
  const BlockMatches matches =
      MatchBlocks(program_, names_, blocks, amounts, frames_, options_.match, agrees);
  for (const std::string& note : matches.notes) log.Note(note);
  for (size_t i = 0; i < blocks.size(); ++i) {
    const TensorId id = matches.blocks[i].tensor;
    if (id == kNoTensor || amounts[i].numbers == program_.info(id).elements()) continue;
    DropFalseStart(blocks[i], program_.info(id));
    amounts[i] = AmountOf(blocks[i]);
  }

  BlockSplitter splitter(log, amounts, matches);
  std::vector<LogPiece> pieces;
  for (size_t i = 0; i < blocks.size(); ++i) {
    const BlockMatch& found = matches.blocks[i];
    if (found.tensor == kNoTensor) {
      LeaveUnmatched(log, blocks[i], amounts[i].numbers, found);
    } else {
      splitter.Split(blocks[i], amounts[i], found.tensor, pieces);
    }
  }
  for (size_t i = 0; i < blocks.size() && !pieces.empty(); ++i) {
    if (matches.blocks[i].tensor == kNoTensor &&
        MayBeALayer(program_, blocks[i], amounts[i].numbers))
      log.Doubt(blocks[i], "no heading says which tensor these values are; see --heading");
  }
  NumberRuns(log, pieces);
  const bool any = !pieces.empty();
  AttachPieces(log, std::move(pieces));
  log.Finish();
  return any || log.doubted();
}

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
  if (Attach(std::move(log.blocks), source)) return;
  evidence_.unused.push_back(
      {source,
       fmt::format("nothing in its {} is recognised as a tensor's values or checksum",
                   Counted(log.lines, "line")),
       singled_out || evidence_.unused.size() > unused});
}

void LogGatherer::Finish() {
  if (named_files_.empty()) return;
  const std::string folder = Path(named_files_[0].source).parent_path().string();
  Attach(std::exchange(named_files_, {}), folder.empty() ? "." : folder);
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
