// Gathers what the lines of a log say into blocks. Every producer, and the general rule, ends here.
#pragma once

#include <map>
#include <set>

#include "formats/logs/lines.h"
#include "formats/logs/log.h"
#include "formats/logs/statement.h"

namespace bittrue {

class BlockBuilder {
 public:
  explicit BlockBuilder(Log& log) : log_(log) {}

  void Add(const LogLine& line, Statement said);
  // A line that claims nothing.
  void AddText(const LogLine& line);
  void AddEvent(LogEvent event);
  // `unclosed` if a producer's own end mark is missing.
  void Close(bool unclosed = false);
  void Finish();

  // Whether a tensor has been shown.
  bool begun() const {
    return begun_ || MainPrinter() != nullptr || (open_.heading.identifies() && !open_.crc.empty());
  }
  // A word, such as "stage", whose number goes up from block to block. Empty without one.
  std::string Counter() const;

 private:
  // Other messages hold numbers too, so the rows under a heading are kept apart by printer.
  struct Printer {
    std::string tag, words;
    Heading::Caveat caveat = Heading::Caveat::kNone;
    bool further = false;  // Its values follow others on their line.

    auto operator<=>(const Printer&) const = default;
  };
  struct Stream {
    RowWriter rows;
    int first_line = 0, last_line = 0;
    int last_seen = 0;  // As lines_seen_ counts, without empty lines.
    int depth = 0;      // Of brackets.
    bool on_heading = false, indices = false, labelled = false, declared = false;
  };
  struct Counting {
    int64_t last = 0, steps = 0, count = 0;
  };

  bool Continues(const LogLine& line, const Statement& said) const;
  bool LacksItsValues(const LogLine& line, const Statement& said) const;
  void StartFrame(const LogLine& line, const Statement& said);
  void Open(const LogLine& line, Statement& said);
  void Describe(const Statement& said);
  void AddRow(const LogLine& line, const Statement& said, bool on_heading);
  void Count(const Statement& said);
  const Printer* MainPrinter() const;
  void Emit(const Heading& heading, const Stream& stream, const std::string& crc, int line,
            bool unclosed);

  Log& log_;
  std::map<Heading, int> heading_ids_;
  Statement open_;  // The current heading, without values. It may identify nothing.
  int line_ = 0, crc_line_ = 0;
  std::string tag_, label_;
  std::map<Printer, Stream> streams_;
  Printer route_;  // Where rows without words go, since the last title.
  Stream* last_stream_ = nullptr;
  bool ended_ = false;    // The last row closed its brackets, or ended in an ellipsis.
  bool listing_ = false;  // The heading before had no values.
  int lines_seen_ = 0, seen_line_ = 0, heading_seen_ = 0, title_seen_ = 0;
  std::optional<Heading> parent_;  // A layer's heading, under which "output:" may stand.
  std::vector<std::pair<int, Heading>> children_;
  Statement title_;  // The last line of text.
  std::map<std::string, Counting> countings_;
  std::set<std::string> wordings_;  // Of the headings that had an output on their line.
  bool paired_ = false;             // Each row has the expected value, and then the device's.
  int64_t index_ = 0;               // Of the last row.
  bool shuffled_ = false, has_start_ = false;  // The indices have gone back; one was 0.
  bool begun_ = false;
  bool numbered_ = false;  // Some block has an index of its own.
};

}  // namespace bittrue
