// Lines of text as editors, spreadsheets and terminals save them.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace bittrue {

struct TextLine {
  int number = 0;              // From 1.
  std::string_view text;       // Trimmed.
  std::string_view untrimmed;  // With any carriage return that stood before the line feed.
};

// A line ends at LF, CR LF or CR, and what follows the last end is a line too. Byte order marks are
// left out, also where files were joined.
void ForEachLine(std::string_view text, const std::function<void(const TextLine&)>& visit);

// Without its byte order mark. Fails on UTF-16 and on binary data.
std::string_view PlainText(ByteSpan file);

// The lines of PlainText(file) that are not blank. They point into `file`.
std::vector<TextLine> ReadLines(ByteSpan file);

// Without the zero bytes that serial lines leave. UTF-16 that starts with its mark becomes UTF-8.
// Of any other, such as one that is damaged or mixed with 8-bit text, its ASCII is left.
std::string ConsoleText(std::string_view captured);

std::string_view Trimmed(std::string_view text, std::string_view characters = " \t\r\f\v");

// The start of a text, fit for a message, with what would be invisible spelled out.
std::string Snippet(std::string_view text);

}  // namespace bittrue
