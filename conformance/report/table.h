// Plain-text layout for reports.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "conformance/differences/differences.h"

namespace bittrue {

enum class Tone { kPlain, kGood, kBad, kWarning, kFaint };

struct TextStyle {
  bool color = false;

  std::string Paint(Tone tone, std::string_view text) const;
};

class Table {
 public:
  // A heading that starts with '>' aligns its column to the right.
  explicit Table(std::vector<std::string> headings);

  // Cells are made printable.
  void Add(std::vector<std::string> cells, Tone tone = Tone::kPlain);
  std::string Render(const TextStyle& style) const;

 private:
  struct Row {
    std::vector<std::string> cells;
    Tone tone;
  };
  std::vector<bool> right_aligned_;
  std::vector<Row> rows_;
};

// Floats in the fewest digits that tell them apart.
std::string Format(const Number& number);
// Sorted indices as "0-3, 7".
std::string FormatRanges(const std::vector<int>& indices);
// The end of a long name, which is its telling part.
std::string Shorten(std::string_view name);

}  // namespace bittrue
