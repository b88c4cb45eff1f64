// The syntax of numbers in a text file: lists in braces or brackets, as C, JSON and NumPy write
// them, and rows of cells. Which of them are a tensor's values is for text_array.h to say.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bittrue {

struct TextNumber {
  double real = 0;
  std::optional<int64_t> whole;  // If it is written as an integer.
  int hex_digits = 0;            // If it is written in hexadecimal, without a sign.
};

// Decimal, 0x, true and false, with C's suffixes. `octal` gives a leading zero its meaning in C.
std::optional<TextNumber> ParseTextNumber(std::string_view word, bool octal = false);

// Without comments and preprocessor lines. Every line keeps its number, and ends in a line feed.
std::string WithoutComments(std::string_view text);

struct TextList {
  enum class Element { kUnstated, kSignedByte, kByte, kFloat };

  std::string name;  // Empty if it has none.
  int line = 0;
  size_t start = 0, end = 0;             // Of what was read of it, in the text.
  Element element = Element::kUnstated;  // By its declaration.
  size_t word_bytes = 1;                 // Of an integer type that its declaration names.
  std::vector<TextNumber> numbers;
  std::vector<int64_t> shape;  // By its nesting.
  std::string fault;           // Why it could not be read to its end.
};

// Every list that starts with a number, in a text without comments.
std::vector<TextList> FindTextLists(std::string_view text);

// Every array of C that string literals fill, as a list of its bytes.
std::vector<TextList> FindStringLists(std::string_view text);

// The cells of a line, without their quotes. Commas, semicolons, bars and blanks separate them.
// Fails on an empty cell between two others.
std::vector<std::string_view> SplitCells(std::string_view line);

}  // namespace bittrue
