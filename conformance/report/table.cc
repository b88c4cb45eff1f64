#include "conformance/report/table.h"

#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "conformance/report/document.h"

namespace bittrue {

std::string TextStyle::Paint(Tone tone, std::string_view text) const {
  constexpr std::array<std::string_view, 5> kCodes = {"", "1;32", "1;31", "33", "2"};
  if (!color || tone == Tone::kPlain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<size_t>(tone)], text);
}

Table::Table(Cells headings) {
  for (std::string& heading : headings) {
    right_aligned_.push_back(heading.starts_with('>'));
    if (right_aligned_.back()) heading.erase(0, 1);
  }
  Add(std::move(headings), Tone::kFaint);
}

void Table::Add(Cells cells, Tone tone) {
  cells.resize(right_aligned_.size());
  for (std::string& cell : cells) cell = report::Legible(cell);
  rows_.push_back({std::move(cells), tone});
}

std::string Table::Render(const TextStyle& style) const {
  std::vector<size_t> widths(right_aligned_.size());
  for (const Row& row : rows_) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row.cells[i].size());
  }
  std::string text;
  for (const Row& row : rows_) {
    std::string line;
    for (size_t i = 0; i < widths.size(); ++i) {
      const std::string gap(widths[i] - row.cells[i].size(), ' ');
      line += "  " + (right_aligned_[i] ? gap + row.cells[i] : row.cells[i] + gap);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += style.Paint(row.tone, line) + "\n";
  }
  return text;
}

std::string Format(const Number& number) {
  return std::visit([](auto value) { return fmt::format("{}", value); }, number);
}

std::string Shorten(std::string_view name, size_t width) {
  if (name.size() <= width) return std::string(name);
  size_t start = name.size() - width + 3;
  while (start < name.size() && (name[start] & 0xC0) == 0x80)
    ++start;  // Not inside a UTF-8 character.
  return fmt::format("...{}", name.substr(start));
}

}  // namespace bittrue
