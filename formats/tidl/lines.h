// What TIDL's three kinds of text file share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace bittrue::tidl {

struct Line {
  int number = 0;               // From 1.
  std::string_view text;        // Trimmed, and never empty.
  bool trailing_space = false;  // Blanks or a carriage return stood before the line feed.
};

// Of ASCII or UTF-8 text, without a byte order mark and blank lines.
std::vector<Line> ReadLines(ByteSpan file);

std::string_view Trim(std::string_view text, std::string_view characters = " \t\r\f\v");

// The start of a text, fit for a message.
std::string Excerpt(std::string_view text);

}  // namespace bittrue::tidl
