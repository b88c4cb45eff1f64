// Plain-text layout for reports.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "conformance/differences/differences.h"

namespace bittrue {

enum class Tone { kPlain, kGood, kBad, kWarning, kFaint };

struct TextStyle {
  bool color = false;

  std::string Paint(Tone tone, std::string_view text) const;
};

class Table {
 public:
  // Text, or a whole number.
  struct Cell : std::string {
    Cell(std::string text = {}) : std::string(std::move(text)) {}
    Cell(std::string_view text) : std::string(text) {}
    Cell(const char* text) : std::string(text) {}
    Cell(std::integral auto number) : std::string(std::to_string(number)) {}
  };
  using Cells = std::vector<Cell>;

  // A heading that starts with '>' aligns its column to the right.
  explicit Table(Cells headings);

  // Cells are made printable.
  void Add(Cells cells, Tone tone = Tone::kPlain);
  std::string Render(const TextStyle& style) const;

 private:
  struct Row {
    Cells cells;
    Tone tone;
  };
  std::vector<bool> right_aligned_;
  std::vector<Row> rows_;
};

// Floats in the fewest digits that tell them apart.
std::string Format(const Number& number);
// The end of a long name, which is its telling part.
std::string Shorten(std::string_view name, size_t width = 40);

}  // namespace bittrue
