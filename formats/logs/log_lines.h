// A text as a terminal or an editor saved it, brought back to what the program printed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace bittrue {

struct LogLine {
  int64_t number = 0;  // In the file, from 1.
  std::string text;
  std::string tag;       // The logging module that printed it, if the log names one.
  bool stamped = false;  // It had a time, a level or a tag.
};

// True if nearly all of the file's start is printable, in UTF-8 or UTF-16.
bool LooksLikeText(ByteSpan file);

// Removes colour codes, timestamps, levels and tags, and joins lines that were cut at a fixed
// width.
std::vector<LogLine> CleanLines(std::string_view text);

}  // namespace bittrue
