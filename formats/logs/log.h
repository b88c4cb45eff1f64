// Finding blocks of values, and their headings, in a serial log, a C file, a table or a printout.
//
// formats/logs/ takes a text, and of the model only its names. It gives the text's blocks, and
// events such as a crash. conformance/evidence/ calls it, and finds the tensor of each block.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/logs/heading.h"
#include "formats/logs/rows.h"

namespace bittrue {

// A log may have one on each line, so it is kept small.
struct LogBlock {
  int line = 0, last_line = 0;
  int heading = 0;    // In Log::headings.
  int frame = -1;     // As its own heading says.
  int numbers = 0;    // In all its rows.
  uint32_t text = 0;  // Where its checksum, and then its rows, start in Log::text.
  uint32_t row_bytes = 0;
  uint8_t crc_bytes = 0;
  bool on_heading = false;  // Its first row shares the heading's line.
  bool unclosed = false;    // A bracket, or a producer's list, is still open at its end.
};

// A line that tells of the run itself.
struct LogEvent {
  enum class Kind : uint8_t { kFrame, kWarmUp, kReset };
  Kind kind = Kind::kFrame;
  int line = 0;
  int frame = 0;
};

// A line that reports a crash or a failed call.
struct LogFailure {
  int line = 0;
  std::string text;
};

struct Log {
  std::vector<LogBlock> blocks;   // In order. Each has rows or a checksum.
  std::vector<Heading> headings;  // Blocks share them.
  std::vector<LogEvent> events;
  std::vector<LogFailure> failures;  // The first hundred.
  std::string text;
  int lines = 0;              // That are not empty.
  int text_lines = 0;         // That hold words, and belong to no block.
  int last_line = 0;          // That is not empty.
  bool unfinished = false;    // The text ends without ending that line.
  bool ends_in_word = false;  // And so its last number may be cut short.

  const Heading& HeadingOf(const LogBlock& block) const { return headings[block.heading]; }
  // As printed; empty without one.
  std::string_view ChecksumOf(const LogBlock& block) const {
    return std::string_view(text).substr(block.text, block.crc_bytes);
  }
  LogRows RowsOf(const LogBlock& block) const {
    return {std::string_view(text).substr(block.text + block.crc_bytes, block.row_bytes)};
  }
};

struct LogOptions {
  // Whether a word names one of the model's tensors or operators.
  std::function<bool(std::string_view word)> is_name;
  // Lines that match are headings too. The first group, if any, is an index or a name.
  std::string heading_pattern;
};

// A user's regular expression for headings.
struct PatternMatch {
  std::string subject;  // The first group that took part; empty without one.
  size_t end = 0;
};

using LineMatcher = std::function<std::optional<PatternMatch>(std::string_view line)>;

// Fails on a pattern that is not in RE2's syntax.
LineMatcher CompileHeadingPattern(const std::string& pattern);

Log ReadLog(std::string_view text, const LogOptions& options = {});

// Each line as the reader saw it, without its stamp.
void ForEachLogLine(std::string_view text, const LogOptions& options,
                    const std::function<void(int number, std::string_view line)>& visit);

}  // namespace bittrue
