#include "formats/logs/rows.h"

#include <charconv>

#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

// A row is its marks, in this order, then its values and a line feed. No line holds these.
constexpr char kLineMark = '\x02', kAfterTextMark = '\x03', kRemarkMark = '\x04',
               kLabelMark = '\x05', kSplitMark = '\x06';

}  // namespace

std::optional<LogRow> LogRows::Take() {
  if (packed.empty()) return std::nullopt;
  std::string_view text = packed.substr(0, packed.find('\n'));
  packed.remove_prefix(text.size() + 1);
  const auto has = [&](char mark) {
    const bool found = text.starts_with(mark);
    text.remove_prefix(found ? 1 : 0);
    return found;
  };
  const auto enclosed = [&](char mark) {
    if (!has(mark)) return std::string_view();
    const std::string_view part = text.substr(0, text.find(mark));
    text.remove_prefix(part.size() + 1);
    return part;
  };
  LogRow row{++line};
  if (const std::string_view number = enclosed(kLineMark); !number.empty())
    std::from_chars(number.begin(), number.end(), row.line);
  line = row.line;
  row.after_text = has(kAfterTextMark);
  row.remark = has(kRemarkMark);
  row.split = has(kSplitMark);
  row.label = enclosed(kLabelMark);
  row.values = text;
  return row;
}

void RowWriter::Add(const LogRow& row) {
  if (row.line != line + 1) packed += kLineMark + std::to_string(row.line) + kLineMark;
  if (row.after_text) packed += kAfterTextMark;
  if (row.remark) packed += kRemarkMark;
  if (row.split) packed += kSplitMark;
  if (!row.label.empty()) (packed += kLabelMark).append(row.label) += kLabelMark;
  packed.append(row.values) += '\n';
  line = row.line;
  numbers += static_cast<int>(CountNumbers(row.values));
  ++count;
}

void RowWriter::Extend(std::string_view values) {
  packed.back() = ' ';
  packed.append(values) += '\n';
  numbers += static_cast<int>(CountNumbers(values));
}

}  // namespace bittrue
