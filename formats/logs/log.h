// Finding blocks of values, and their headings, in a serial log, a C file, a table or a printout.
#pragma once

#include "formats/logs/log_heading.h"

namespace bittrue {

struct LogRow {
  int64_t line = 0;
  std::string values;  // Numbers, separators, brackets and "...", as printed.
  // The last numbers before the values, of which one may be an offset or an address.
  std::vector<std::string> labels;
  bool on_heading = false;  // It shares its line with the heading.
  bool may_be_cut = false;  // The text ends within it.
};

struct LogBlock {
  int64_t line = 0;
  std::string title;  // The heading as printed; empty if the rows have none.
  Heading heading;
  bool listed = false;   // One of the Ethos-U runner's list of tensors.
  bool guessed = false;  // Numbered with a word that only its counting marks as a heading.
  std::vector<LogRow> rows;
  std::string source;  // For the caller to fill in.
};

struct LogOptions {
  std::function<bool(std::string_view word)> is_name;  // See Vocabulary.
  // Lines that match are headings too. The first group, if any, is an index or a name.
  std::string heading_pattern;
};

struct Log {
  std::vector<LogBlock> blocks;  // Each has rows or a checksum.
  int64_t lines = 0;
  int64_t other_lines = 0;  // Those that hold words, but no values.
};

Log ReadLog(std::string_view text, const LogOptions& options = {});

}  // namespace bittrue
