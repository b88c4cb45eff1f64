// A text as a terminal or an editor saved it, brought back to what the program printed.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/bytes.h"

namespace bittrue {

struct LogLine {
  int number = 0;  // In the file, from 1.
  std::string_view text;
  std::string_view tag;   // The logging module that printed it, if the log names one.
  std::string_view next;  // The text of the next line that has any.
  bool stamped = false;   // It had a time, a level or a tag.
};

// True if nearly all of the file's start is printable, in UTF-8 or UTF-16.
bool LooksLikeText(ByteSpan file);

class CleanLines {
 public:
  // Removes colour codes, timestamps, levels and tags, and joins lines that were cut at a fixed
  // width. A word for which `means_something` holds is never taken for a tag.
  CleanLines(std::string_view text, const std::function<bool(std::string_view)>& means_something);

  void ForEach(const std::function<void(const LogLine&)>& visit) const;

 private:
  std::string text_;  // Line for line. A stamped one has its tag and a mark in front.
};

}  // namespace bittrue
