// Cuts blocks into pieces of one tensor in one inference each.
#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/evidence/guesses.h"
#include "conformance/evidence/logs/inferences.h"
#include "conformance/evidence/logs/subjects.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

std::vector<int64_t> FirstIntegers(std::string_view values, size_t most) {
  std::vector<int64_t> integers;
  for (std::string_view number; integers.size() < most && !(number = TakeNumber(values)).empty();)
    integers.push_back(ParseInteger(number).value_or(-1));
  return integers;
}

// A table's index, whose values were not saved.
bool OnlyCountsRows(LogRows rows) {
  int64_t count = 0;
  for (std::optional<LogRow> row; (row = rows.Take()); ++count) {
    if (FirstIntegers(row->values, 2) != std::vector{count}) return false;
  }
  return count > 2;
}

class BlockCutter {
 public:
  BlockCutter(LogContext& context, const std::vector<BlockSubject>& subjects,
              Inferences& inferences)
      : context_(context), program_(context.program), log_(context.log), inferences_(inferences) {
    std::map<int, int> short_blocks;
    for (size_t i = 0; i < subjects.size(); ++i) {
      const LogBlock& block = log_.blocks[i];
      const TensorId id = subjects[i].tensor;
      if (id == kNoTensor || log_.HeadingOf(block).caveat == Heading::Caveat::kColumn) continue;
      ++blocks_of_[id];
      if (block.numbers > 0 && block.numbers * 2 <= program_.info(id).elements())
        ++short_blocks[block.numbers];
      // A checksum of an unnamed kind is a CRC-32 if any agrees.
      if (block.crc_bytes > 0 && !checksums_are_crc_ && i < 1000)
        checksums_are_crc_ = context.Agrees(log_.HeadingOf(block), {}, log_.ChecksumOf(block), id);
    }
    for (const auto& [numbers, count] : short_blocks) {
      const auto longer =
          count < 2 ? 0
                    : std::ranges::count_if(log_.blocks, [&, n = numbers](const LogBlock& block) {
                        return block.numbers > n &&
                               subjects[&block - log_.blocks.data()].tensor != kNoTensor &&
                               std::ranges::count(program_.outputs,
                                                  subjects[&block - log_.blocks.data()].tensor) <=
                                   static_cast<int>(blocks_of_.size() == 1);
                      });
      if (count > std::max<int64_t>(1, 3 * longer) && count > short_blocks[usual_prefix_])
        usual_prefix_ = numbers;
    }
  }

  void Cut(const LogBlock& block, BlockSubject subject) {
    const Heading& heading = log_.HeadingOf(block);
    const bool on_last_line = block.last_line == log_.last_line;
    const bool at_end =
        on_last_line || (log_.unfinished && block.last_line >= log_.blocks.back().line - 1);
    LogPiece piece{.printout = {.heading = &heading,
                                .rows = log_.RowsOf(block),
                                .usual_prefix = usual_prefix_,
                                .ends_log = at_end,
                                .ends_in_word = on_last_line && log_.ends_in_word},
                   .subject = subject,
                   .line = block.line,
                   .last_line = block.last_line,
                   .printer = PrinterOf(block),
                   .frame = block.frame};
    if (block.crc_bytes > 0 && !TakeChecksum(block, piece)) return;
    const bool announced = block.numbers == 0 && heading.hex && !heading.limited && at_end;
    if ((block.unclosed || announced) && context_.evidence.incomplete.empty())
      context_.evidence.incomplete =
          fmt::format("{}: the tensor on line {} is not ended", context_.file, block.line);
    piece.printout.uncertain = block.unclosed;
    if (block.numbers == 0) return inferences_.Add(std::move(piece));
    const TensorInfo& tensor = program_.info(subject.tensor);
    const Notation notation = NotationsOf(piece.printout.rows, heading, tensor, context_.habits)[0];
    numbers_ = block.numbers;
    DropFalseStart(block, notation.NumbersFor(tensor), piece);
    if (numbers_ == 0 && !piece.printout.crc32)
      return context_.Leave(Account::Use::kNoise, block.line, block.last_line,
                            "a tensor's shape, and not its values");
    if (numbers_ > 0 && !TakeIndexColumn(notation.NumbersFor(tensor), piece)) return;
    LogRows rest = piece.printout.rows;
    const LogRow first = rest.Take().value_or(LogRow{});
    piece.printout.one_line = block.on_heading && rest.packed.empty() && first.label.empty() &&
                              !block.unclosed && !first.values.ends_with(',') &&
                              !(on_last_line && log_.unfinished);
    // Only its brackets place what follows an ellipsis.
    if (IsElided(piece.printout.rows) || OnlyCountsRows(piece.printout.rows)) piece.subject.Doubt();
    if (!CutIntoFrames(block, notation, piece)) inferences_.Add(std::move(piece));
  }

 private:
  int PrinterOf(const LogBlock& block) {
    // Its size and shape may be lost or garbled, but it is still the same printer.
    const auto [entry, is_new] = printer_of_heading_.try_emplace(block.heading);
    if (is_new) {
      const Heading& h = log_.HeadingOf(block);
      const Heading own{.layer = h.layer,
                        .tensor = h.tensor,
                        .number = h.number,
                        .role = h.role,
                        .caveat = h.caveat,
                        .words = h.indexed() && h.caveat == Heading::Caveat::kNone ? "" : h.words,
                        .loose = h.loose,
                        .limited = h.limited,
                        .real = h.real};
      entry->second = printers_.try_emplace(own, printers_.size()).first->second;
    }
    std::string_view values = log_.RowsOf(block).Take().value_or(LogRow{}).values.substr(0, 256);
    const bool fractions =
        Contains(values, ".") && !Contains(values, kEllipsis) && !context_.habits.mostly_real;
    return 4 * entry->second + (block.numbers == 0 ? 1 : fractions ? 2 : 0);
  }

  bool TakeChecksum(const LogBlock& block, LogPiece& piece) {
    const std::string_view printed = log_.ChecksumOf(block);
    std::optional<uint32_t>& crc = piece.printout.crc32 = ReadChecksum(printed, context_.habits);
    const auto leave = [&](const char* why) {
      context_.Leave(Account::Use::kUnread, block.line, block.last_line, why);
      crc.reset();
      return block.numbers > 0;
    };
    if (!crc || (!log_.HeadingOf(block).crc_is_named && !checksums_are_crc_))
      return leave("its checksum is not known to be a CRC-32");
    if (log_.HeadingOf(block).rival_crc) return leave("its line has two checksums, which differ");
    const size_t digits = DigitsOf(printed).size();
    if (piece.printout.ends_in_word && block.numbers == 0 &&
        digits < (context_.habits.decimal_checksums ? 10 : 8))
      piece.subject.standing = BlockSubject::Standing::kIfAgrees;
    return true;
  }

  // A size or a shape after a heading, or a table's numbered columns, look like values.
  void DropFalseStart(const LogBlock& block, int64_t whole, LogPiece& piece) {
    const TensorInfo& tensor = program_.info(piece.subject.tensor);
    LogRows rest = piece.printout.rows;
    const LogRow row = rest.Take().value_or(LogRow{});
    const int64_t length = CountNumbers(row.values);
    if ((numbers_ == whole && (!block.on_heading || rest.packed.empty())) || !row.label.empty() ||
        length > 4096)
      return;
    const std::vector<int64_t> first = FirstIntegers(row.values, length);
    std::vector<int64_t> columns(first.size());
    std::iota(columns.begin(), columns.end(), 0);
    const bool describes = std::ranges::equal(first, tensor.shape) ||
                           first == std::vector{tensor.elements()} ||
                           first == std::vector{static_cast<int64_t>(tensor.bytes())};
    const bool leaves_whole = numbers_ > length &&
                              (numbers_ - length) % std::max<int64_t>(whole, 1) == 0 &&
                              numbers_ % std::max<int64_t>(whole, 1) != 0;
    const bool one_more =
        numbers_ - length == whole && first == columns && (length > 1 || whole > 1);
    if ((describes && (block.on_heading || leaves_whole)) ||
        (!block.on_heading && first == columns && (leaves_whole || one_more))) {
      piece.printout.rows = rest;
      numbers_ -= length;
    }
  }

  // A table without a header may start each row with its number. False if it is left unread.
  bool TakeIndexColumn(int64_t whole, LogPiece& piece) {
    int64_t rows = 0, steps = 0, last = -2, widest = 0;
    std::set<int64_t> indices;
    bool possible = true;
    piece.printout.rows.ForEach([&](const LogRow& row) {
      if (!possible) return;
      const std::vector<int64_t> start = FirstIntegers(row.values, 2);
      possible = row.label.empty() && !start.empty() && start[0] >= 0 &&
                 (start.size() == 2 || row.line == piece.last_line) && !Contains(row.values, "[");
      if (!possible) return;
      steps += start[0] == std::exchange(last, start[0]) + 1 ? 1 : 0;
      widest = std::max(widest, CountNumbers(row.values));
      if (start[0] <= whole && whole <= 1 << 16) indices.insert(start[0]);
      ++rows;
    });
    const bool counts =
        rows >= 2 && steps * 4 >= (rows - 1) * 3 && (rows >= 4 || numbers_ - rows == whole);
    const bool lists_all = widest == 2 && rows == whole && std::ssize(indices) == rows && rows > 2;
    const Heading& heading = *piece.printout.heading;
    if (!possible || !(counts || lists_all) ||
        context_.Agrees(heading, piece.printout.rows, "", piece.subject.tensor))
      return true;
    if (widest > 2 && rows == whole && widest - 1 != whole) {
      context_.Leave(Account::Use::kUnread, piece.line, piece.last_line,
                     "it has several columns of numbers, and no header says which is the device's");
      return false;
    }
    RowWriter labelled;
    piece.printout.rows.ForEach([&](LogRow row) {
      row.label = TakeNumber(row.values);
      labelled.Add(row);
    });
    piece.printout.uncertain |= numbers_ == whole;
    if (numbers_ == whole) piece.subject.Doubt();
    numbers_ = labelled.numbers;
    Own(piece, std::move(labelled));
    return true;
  }

  static void Own(LogPiece& piece, RowWriter rows) {
    piece.rows = std::make_shared<const std::string>(std::move(rows.packed));
    piece.printout.rows = {*piece.rows};
  }

  struct RowSurvey {
    int64_t rows = 0, whole_rows = 0, longer_rows = 0;
    bool text_at_end = false;  // Another line comes just after a whole tensor.
  };

  static RowSurvey SurveyRows(LogRows rows, int64_t whole) {
    RowSurvey survey;
    int64_t before = 0;
    rows.ForEach([&](const LogRow& row) {
      const int64_t length = CountNumbers(row.values);
      survey.text_at_end |= before == whole && row.after_text;
      survey.whole_rows += length == whole ? 1 : 0;
      survey.longer_rows += length > whole ? 1 : 0;
      before += length;
      ++survey.rows;
    });
    return survey;
  }

  // "output: 1 2 3" on each line is either one tensor's rows, or a prefix of each frame.
  bool RowsArePrefixes(const LogPiece& piece) const {
    LogRows rows = piece.printout.rows;
    const Heading& heading = *piece.printout.heading;
    if (!heading.repeated || !rows.Take().value_or(LogRow{}).label.empty()) return false;
    RowWriter second;
    second.Add(rows.Take().value_or(LogRow{}));
    const TensorId id = piece.subject.tensor;
    return !context_.Agrees(heading, piece.printout.rows, "", id) &&
           context_.Agrees(heading, second.rows(), "", id, context_.frames > 1 ? 1 : 0);
  }

  // A table's frames follow each other, and each starts its indices anew.
  bool CutAtFirstIndex(const LogPiece& whole) {
    const std::string_view first = LogRows(whole.printout.rows).Take().value_or(LogRow{}).label;
    LogPiece part = whole;
    RowWriter rows;
    bool any = false;
    whole.printout.rows.ForEach([&](const LogRow& row) {
      if (row.label == first && rows.count > 1) {
        Emit(part, std::exchange(rows, {}), whole, false);
        (part = whole).line = row.line;
        any = true;
      }
      rows.Add(row);
      part.last_line = row.line;
    });
    if (any) Emit(part, std::move(rows), whole, false);
    return any;
  }

  // False if the block is one piece.
  bool CutIntoFrames(const LogBlock& block, Notation notation, LogPiece& piece) {
    const Heading& heading = *piece.printout.heading;
    const std::vector<TensorId> ids = !piece.subject.joined ? std::vector{piece.subject.tensor}
                                      : heading.role == Heading::Role::kInput ? program_.inputs
                                                                              : program_.outputs;
    const std::vector<int64_t> lengths =
        Mapped(ids, [&](TensorId id) { return notation.NumbersFor(program_.info(id)); });
    const int64_t whole = std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
    const bool single = ids.size() == 1;
    if (single && heading.indices && CutAtFirstIndex(piece)) return true;
    if (whole == 0 || piece.printout.crc32 ||
        (single && (heading.indices || IsElided(piece.printout.rows))))
      return false;
    const RowSurvey survey = SurveyRows(piece.printout.rows, whole);
    const bool prefixes =
        single && survey.rows > 1 && survey.whole_rows == 0 && RowsArePrefixes(piece);
    const bool alone = blocks_of_.size() == 1 || piece.subject.joined;
    if (single && (prefixes || (survey.rows > 1 && survey.whole_rows * 2 >= survey.rows &&
                                survey.longer_rows < survey.whole_rows &&
                                (alone ? survey.whole_rows < survey.rows : heading.repeated)))) {
      piece.printout.rows.ForEach([&](const LogRow& row) {
        RowWriter one;
        one.Add({row.line, row.values, "", false, row.remark, row.split});
        LogPiece part = piece;
        part.line = part.last_line = row.line;
        Emit(part, std::move(one), piece,
             prefixes && !(row.line == log_.last_line && log_.unfinished));
      });
      return true;
    }
    if (heading.repeated && survey.rows == context_.frames &&
        LogRows(piece.printout.rows).Take().value_or(LogRow{}).label.empty())
      piece.subject.Doubt();
    if (single && numbers_ <= whole) return false;
    // With a row for each element, the frames may be the columns.
    if (survey.rows == whole && survey.whole_rows == 0) piece.subject.Doubt();
    int64_t frames = numbers_ / whole, excess = numbers_ % whole;
    const bool all_frames = frames >= context_.frames && blocks_of_[ids[0]] == 1;
    // Bytes of memory run on to an alignment.
    const bool padded = notation.hex() && (frames > 1 || !single) && all_frames &&
                        survey.whole_rows < survey.rows &&
                        IsPadded(piece.printout.rows, context_.frames * whole, notation);
    if (padded) std::tie(frames, excess) = std::pair(context_.frames, 0);
    const bool even = excess == 0 && (alone || (all_frames && frames == context_.frames));
    if (!even && !survey.text_at_end && single) return false;
    if (!even && !survey.text_at_end) {
      context_.Leave(
          Account::Use::kUnread, block.line, block.last_line,
          fmt::format("its {} values are no whole number of frames of {}", numbers_, whole));
      return true;
    }
    // Brackets and rows show where frames end, and otherwise only the count does.
    const bool marked = survey.whole_rows == survey.rows ||
                        std::ranges::count(piece.printout.rows.packed, ']') >= frames;
    if (even && single && !marked && frames > context_.frames) return false;
    piece.printout.uncertain |= !even || !(marked || frames == context_.frames);
    const bool numbers_frames = even && frames == context_.frames && frames > 1 && all_frames;
    const int last_line = Distribute(piece, ids, lengths, even ? frames : 1, numbers_frames);
    if (even) return true;
    const bool is_layer =
        numbers_ - whole >= 8 &&
        std::ranges::any_of(program_.tensors, [&](const ProgramTensor& tensor) {
          return tensor.storage == Storage::kArena && tensor.info.elements() == numbers_ - whole;
        });
    context_.Leave(is_layer || numbers_ % whole == 0 ? Account::Use::kUnread : Account::Use::kNoise,
                   last_line + 1, block.last_line,
                   "numbers that follow a whole tensor, with no heading that can be read");
    return true;
  }

  bool IsPadded(LogRows rows, int64_t used, Notation notation) const {
    std::set<std::string_view> fill;
    int64_t at = 0;
    rows.ForEach([&](LogRow row) {
      for (std::string_view number; !(number = TakeNumber(row.values)).empty();) {
        if (at++ >= used && fill.size() < 2) fill.insert(number);
      }
    });
    return IsPadding(used * notation.bytes, numbers_ * notation.bytes,
                     used / context_.frames * notation.bytes, fill.size() == 1);
  }

  // Returns the last line that it used.
  int Distribute(const LogPiece& whole, const std::vector<TensorId>& ids,
                 const std::vector<int64_t>& lengths, int64_t frames, bool numbers_frames) {
    LogRows rows = whole.printout.rows;
    LogRow row;
    for (int64_t k = 0; k < frames * std::ssize(ids); ++k) {
      RowWriter writer;
      LogPiece part = whole;
      while (writer.numbers < lengths[k % ids.size()]) {
        while (CountNumbers(row.values.substr(0, 64)) == 0 && !rows.packed.empty())
          row = rows.Take().value_or(LogRow{});
        const char* start = row.values.data();
        for (int64_t n = writer.numbers;
             n < lengths[k % ids.size()] && !TakeNumber(row.values).empty();)
          ++n;
        if (start == row.values.data()) break;
        if (writer.count == 0 && k > 0) part.line = row.line;
        writer.Add({row.line,
                    {start, row.values.data()},
                    "",
                    row.after_text,
                    row.remark && row.values.size() < 3,
                    row.split});
      }
      part.subject.tensor = ids[k % ids.size()];
      part.last_line = row.line;
      if (numbers_frames) part.ordinal = static_cast<int>(k / std::ssize(ids));
      if (writer.count > 0) Emit(part, std::move(writer), whole, false);
    }
    return row.line;
  }

  void Emit(LogPiece& part, RowWriter rows, const LogPiece& whole, bool one_line) {
    const auto [entry, is_new] =
        plain_headings_.try_emplace(whole.printout.heading, *whole.printout.heading);
    entry->second.indices = false;
    if (LogRows(rows.rows()).Take().value_or(LogRow{}).label.empty())
      part.printout.heading = &entry->second;
    part.printout.one_line = one_line;
    part.printout.ends_log &= part.last_line == whole.last_line;
    part.printout.ends_in_word &= part.printout.ends_log;
    Own(part, std::move(rows));
    inferences_.Add(std::move(part));
  }

  LogContext& context_;
  const Program& program_;
  const Log& log_;
  Inferences& inferences_;
  std::map<TensorId, int64_t> blocks_of_;
  std::map<int, int> printer_of_heading_;
  std::map<Heading, int> printers_;
  std::map<const Heading*, Heading> plain_headings_;  // For parts, whose rows have no labels.
  int usual_prefix_ = 0;
  bool checksums_are_crc_ = false;
  int64_t numbers_ = 0;  // Of the current block.
};

}  // namespace

void CutBlocks(LogContext& context, const std::vector<BlockSubject>& subjects,
               std::optional<int64_t> named_frame) {
  Inferences inferences(context, named_frame);
  BlockCutter cutter(context, subjects, inferences);
  for (size_t i = 0; i < subjects.size(); ++i) {
    if (subjects[i].tensor != kNoTensor) cutter.Cut(context.log.blocks[i], subjects[i]);
  }
  inferences.Finish();  // Its pieces point to the cutter's headings.
}

}  // namespace bittrue
